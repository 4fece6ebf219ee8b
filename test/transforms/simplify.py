# RUN: %python %s sm_80 --simplify | filecheck %s
import numpy as np
from tracing import case, f32

import fuser


# CHECK-LABEL: func.func @nested_slices
# CHECK-NOT:     "iterdomain.slice"
# CHECK:         "iterdomain.stride"{{.*}}step = 6
# CHECK-NEXT:    "iterdomain.slice"(%arg0, {{.*}} -> tensor<5xf32>
# CHECK-NEXT:    return
@case(f32(32))
def nested_slices(x):
    return x[1::2][1::3]


# CHECK-LABEL: func.func @movement_that_cancels
# CHECK-NEXT:    math.sin %arg0
# CHECK-NEXT:    return
@case(f32(4, 8))
def movement_that_cancels(x):
    return np.sin(np.pad(x.T.T.reshape(32).reshape(4, 8), 1)[1:-1, 1:-1][::-1][::-1])


# CHECK-LABEL: func.func @slice_inside_one_piece
# CHECK-NOT:     "iterdomain.concat"
# CHECK:         "iterdomain.slice"(%arg1,
@case(f32(8), f32(8))
def slice_inside_one_piece(x, y):
    return np.concatenate([x, y])[8:12]


# CHECK-LABEL: func.func @slice_across_the_seam
# CHECK:         %[[BOTH:.*]] = "iterdomain.concat"
# CHECK:         "iterdomain.slice"(%[[BOTH]],
@case(f32(8), f32(8))
def slice_across_the_seam(x, y):
    return np.concatenate([x, y])[7:12]


# CHECK-LABEL: func.func @nested_concats
# CHECK:         "iterdomain.concat"
# CHECK-SAME:      : (tensor<9xf32>, tensor<9xf32>, tensor<9xf32>)
@case(f32(2), f32(3), f32(4))
def nested_concats(x, y, z):
    return np.concatenate([np.concatenate([x, y]), z])


# CHECK-LABEL: func.func @empty_piece
# CHECK-NEXT:    math.cos %arg1
# CHECK-NEXT:    return
@case(f32(0), f32(8))
def empty_piece(x, y):
    return np.concatenate([np.sin(x), np.cos(y)])


# CHECK-LABEL: func.func @pad_of_nothing
# CHECK-NOT:     "iterdomain.pad"
# CHECK:         "iterdomain.broadcast"{{.*}} -> tensor<4xf32>
@case(f32(0))
def pad_of_nothing(x):
    return np.pad(x, 2)


# CHECK-LABEL: func.func @equal_ops
# CHECK-NEXT:    %[[T:.*]] = math.sin %arg0
# CHECK-NEXT:    arith.addf %[[T]], %[[T]]
@case(f32(8))
def equal_ops(x):
    return np.sin(x) + np.sin(x)


# x + 0 turns -0.0 into 0.0, and a round trip through float16 rounds.
# CHECK-LABEL: func.func @arithmetic_stays
# CHECK:         arith.addf
# CHECK:         arith.truncf
# CHECK:         arith.extf
@case(f32(8))
def arithmetic_stays(x):
    return (x + 0).astype(np.float16).astype(np.float32)


# CHECK-LABEL: func.func @state_that_nothing_needs(
# CHECK:         scf.for {{.*}} -> (tensor<8xf32>) {
# CHECK-NOT:     math.sin
# CHECK:         return
@case(f32(8))
def state_that_nothing_needs(x):
    return fuser.loop(9, lambda i, state: (state[0] * 2, np.sin(state[1])), (x, x))[0]


# CHECK-LABEL: func.func @one_window_twice(
# CHECK:         iterdomain.update
# CHECK-NOT:     iterdomain.update
# CHECK:         return
@case(f32(8))
def one_window_twice(x):
    x[1:] += 1
    x[1:] *= 2
