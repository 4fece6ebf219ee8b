# RUN: %python %s cpu --bufferize | filecheck %s
import numpy as np
from tracing import case, f32, i64


# CHECK-LABEL: func.func @own_elements(
# CHECK-SAME:    iterdomain.written = [0]
# CHECK:         %[[VALUE:.*]] = call @own_elements_0(%arg0)
# CHECK-NOT:     call
# CHECK:         "iterdomain.update"(%arg0, %[[VALUE]], %c1) {in_place, steps = [1]}
# CHECK:       func.func private @own_elements_0(
# CHECK:         "iterdomain.store"(%arg0, %c1{{.*}}) {result = 0 : i64, steps = [1]}
@case(f32(64))
def own_elements(x):
    x[1:] = x[1:] * 2


# CHECK-LABEL: func.func @neighbours(
# CHECK:         %[[VALUE:.*]] = call @neighbours_0(%arg0)
# CHECK:         call @neighbours_1(%[[VALUE]], %arg0)
# CHECK:       func.func private @neighbours_1({{.*}}computed from other elements of the window
@case(f32(64))
def neighbours(x):
    x[1:] = x[:-1] * 2


# CHECK-LABEL: func.func @elements_outside_the_window(
# CHECK:         call @elements_outside_the_window_0(%arg0)
# CHECK-NOT:     call
# CHECK:         return
@case(f32(64))
def elements_outside_the_window(x):
    x[1::2] = x[:-1:2] * 2


# CHECK-LABEL: func.func @checked_indices(
# CHECK:       func.func private @checked_indices_1({{.*}}a bad index must not change the target
@case(f32(64), f32(9), i64(64))
def checked_indices(x, table, ids):
    x += table[ids]


# One kernel writes both, as each point reads only what it writes.
# CHECK-LABEL: func.func @two_targets(
# CHECK:         %{{.*}}:2 = call @two_targets_0(
# CHECK-NOT:     call
# CHECK:       func.func private @two_targets_0(
# CHECK-COUNT-2: "iterdomain.store"
@case(f32(64), f32(64))
def two_targets(x, v):
    v *= 0.9
    x += v


# Only the row that is needed later is kept.
# CHECK-LABEL: func.func @old_row(
# CHECK:       func.func private @old_row_0({{.*}}-> tensor<64xf32>{{.*}}overwritten before its users
@case(f32(64, 64))
def old_row(x):
    old = x[0].copy()
    x[0, 1:] = 0
    return old + x[0]


# The loop writes all of a new buffer instead, and the two alternate.
# CHECK-LABEL: func.func @neighbours_in_a_loop(
# CHECK:         scf.for
# CHECK:           %[[NEXT:.*]] = func.call @neighbours_in_a_loop_1(
# CHECK-NEXT:      scf.yield %[[NEXT]]
@case(f32(64))
def neighbours_in_a_loop(x):
    for _ in range(100):
        x[1:] = x[:-1] * 2


# CHECK-LABEL: func.func @costly_and_constant(
# CHECK:         call @costly_and_constant_0(%arg1)
# CHECK:         scf.for
# CHECK:       func.func private @costly_and_constant_0({{.*}}the same in each iteration of the loop
@case(f32(8, 64), f32(8, 64))
def costly_and_constant(x, y):
    for _ in range(100):
        x[1:] += np.exp(np.sin(y[1:]))
        x[0] = 0
