# RUN: %python %s sm_80 --fuse --print-conflicts 2>&1 | filecheck %s
import numpy as np
from tracing import case, f32


# CHECK: @one_resize_0: no conflicts
@case(f32(8, 8))
def one_resize(x):
    return np.sin(x)[:, 1:]


# CHECK: @two_resizes_0: math.sin [8x8] at {{.*}}print_conflicts.py:{{[0-9]+}} is wanted at
# CHECK-SAME: [i0, i1] and [i0, i1 + 1], which differ on axis 1
@case(f32(8, 8))
def two_resizes(x):
    t = np.sin(x)
    return t[:, 1:] + t[:, :-1]


# An input is in memory already, so it can be read anywhere.
# CHECK: @two_resizes_of_an_input_0: no conflicts
@case(f32(8, 8))
def two_resizes_of_an_input(x):
    return x[:, 1:] + x[:, :-1]


# CHECK: @transposed_0: math.sin [8x8] at {{.*}} [i0, i1] and [i1, i0], which differ on axis 0, 1
@case(f32(8, 8))
def transposed(x):
    t = np.sin(x)
    return t + t.T
