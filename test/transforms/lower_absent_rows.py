# RUN: %python %s x86-64-v3 --lower-to-cpu | filecheck %s
"""A row past the end is skipped by a branch. A mask of no lanes would still ask for its page."""

from tracing import case, f32


# CHECK-LABEL: func @few_rows_kernel0
# CHECK:           llvm.intr.masked.load
# CHECK:           llvm.intr.masked.load
# CHECK-NEXT:      %[[ROW:.*]] = llvm.freeze
# CHECK-NEXT:      scf.yield %[[ROW]] : vector<16xf32>
# CHECK-NEXT:    } else {
@case(f32(3, 5001), dynamic=True)
def few_rows(x):
    return x.sum(axis=0)
