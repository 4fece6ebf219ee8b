# RUN: %python %s cpu --sink-loops | filecheck %s
from tracing import case, f32


# CHECK-LABEL: func.func private @along_each_row_0(
# CHECK:         "iterdomain.sweep"(%{{.*}}, %c63)
@case(f32(32, 64))
def along_each_row(x):
    for j in range(1, 64):
        x[1:, j] += x[1:, j - 1]


# CHECK-LABEL: func.func private @from_the_row_above_0(
# CHECK-NOT:     iterdomain.sweep
@case(f32(32, 64))
def from_the_row_above(x):
    for j in range(1, 64):
        x[1:, j] += x[:-1, j - 1]
