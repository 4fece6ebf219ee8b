# RUN: %python %s x86-64-v3 --lower-to-cpu | filecheck %s
"""A producer that is wanted at several shifts along the lanes is evaluated once in each iteration."""

from tracing import case, f32


# The first evaluation fills what the loop carries. Each iteration makes one more, and shuffles two from it.
# CHECK-LABEL: func @three_shifts_kernel0
# CHECK:         arith.mulf
# CHECK:         scf.for {{.*}}iter_args(%[[PREVIOUS:[a-z0-9_]*]] = {{.*}}vector<16xf32>
# CHECK:           %[[LEADING:.*]] = arith.mulf
# CHECK-NEXT:      vector.shuffle %[[PREVIOUS]], %[[LEADING]] [14, 15, 16,
# CHECK-NEXT:      vector.shuffle %[[PREVIOUS]], %[[LEADING]] [15, 16, 17,
# CHECK-NOT:       arith.mulf
# CHECK:           scf.yield %[[LEADING]]
@case(f32(8, 1026))
def three_shifts(x):
    squares = x * x
    return squares[:, :-2] + squares[:, 1:-1] + squares[:, 2:]
