# RUN: %python %s sm_80 --decompose-reductions | filecheck %s
import numpy as np
from tracing import case, f32

import fuser


# CHECK-LABEL: func.func @welford
# CHECK-NOT:     "iterdomain.welford"
# CHECK:         "iterdomain.reduce"(%arg0) {axes = [1], kind = "sum"}
# CHECK:         %[[GAP:.*]] = arith.subf %arg0,
# CHECK:         %[[SQUARE:.*]] = arith.mulf %[[GAP]], %[[GAP]]
# CHECK:         "iterdomain.reduce"(%[[SQUARE]]) {axes = [1], kind = "sum"}
@case(f32(64, 512))
def welford(x):
    return fuser.ops.welford(x, axis=-1)[1]


# CHECK-LABEL: func.func @only_the_count
# CHECK-NOT:     {{"iterdomain.(reduce|welford)"}}
# CHECK:         dense<512> : tensor<i64>
@case(f32(64, 512))
def only_the_count(x):
    return fuser.ops.welford(x, axis=-1)[2]


# The least position that holds the maximum, or a NaN.
# CHECK-LABEL: func.func @argmax
# CHECK:         "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"}
# CHECK:         arith.cmpf uno, %arg0, %arg0
# CHECK:         "iterdomain.reduce"{{.*}}kind = "min"} : (tensor<64x512xi64>)
@case(f32(64, 512))
def argmax(x):
    return x.argmax(axis=-1)


# A piece is four whole rows, and only the best is searched.
# CHECK-LABEL: func.func @argmax_of_an_image
# CHECK:         "iterdomain.reduce"{{.*}}kind = "max"} : (tensor<250x4x300xf32>)
# CHECK:         "iterdomain.gather"{{.*}} -> tensor<4x300xf32>
@case(f32(1000, 300))
def argmax_of_an_image(x):
    return x.argmax()


# CHECK-LABEL: func.func @halves_accumulate_in_f32
# CHECK:         "iterdomain.reduce"{{.*}} -> tensor<64xf32>
# CHECK:         arith.truncf
@case(np.zeros((64, 512), np.float16))
def halves_accumulate_in_f32(x):
    return x.sum(axis=-1)


# CHECK-LABEL: func.func @few_long_rows
# CHECK:         %[[PARTS:.*]] = "iterdomain.reduce"{{.*}}axes = [2]
# CHECK-NEXT:    %[[KEPT:.*]] = "iterdomain.stage"(%[[PARTS]]) {memory = "global", reason = "too few rows
# CHECK-NEXT:    "iterdomain.reduce"(%[[KEPT]]) {axes = [1]
@case(f32(2, 1 << 20))
def few_long_rows(x):
    return x.sum(axis=-1)


# CHECK-LABEL: func.func @few_short_rows
# CHECK-NEXT:    "iterdomain.reduce"(%arg0)
# CHECK-NEXT:    return
@case(f32(2, 512))
def few_short_rows(x):
    return x.sum(axis=-1)


# CHECK-LABEL: func.func @columns_beside_a_result
# CHECK:         %[[PARTS:.*]] = "iterdomain.tally"{{.*}} -> tensor<512x4096xf32>
# CHECK-NEXT:    "iterdomain.reduce"(%[[PARTS]]) {axes = [0]
@case(f32(8192, 4096))
def columns_beside_a_result(x):
    return x * x, x.sum(axis=0)


# CHECK-LABEL: func.func @too_few_turns
# CHECK-NOT:     "iterdomain.tally"
# CHECK:         return
@case(f32(2048, 4096))
def too_few_turns(x):
    return x * x, x.sum(axis=0)


# The channels are last in memory, so these are few columns. Seven lines of an image divide it evenly.
# CHECK-LABEL: func.func @channels_last
# CHECK-NOT:     "iterdomain.pad"
# CHECK:         "iterdomain.reduce"{{.*}} (tensor<8x8x7x56x128xf32>) -> tensor<8x8x128xf32>
@case(f32(8, 56, 56, 128).transpose(0, 3, 1, 2))
def channels_last(x):
    return x.sum(axis=(0, 2, 3))


# These rows fill the machine. Each chunk takes exponentials about its own maximum, and they are rescaled.
# CHECK-LABEL: func.func @rows_longer_than_a_block
# CHECK:         "iterdomain.reduce"{{.*}}kind = "max"} : (tensor<512x16x8192xf32>)
# CHECK:         math.exp {{.*}}"summed_with_one"} : tensor<512x16x8192xf32>
# CHECK:         reason = "rows too long to stay on chip
# CHECK:         math.exp {{.*}} : tensor<512x16xf32>
@case(f32(512, 1 << 17))
def rows_longer_than_a_block(x):
    return np.exp(x - x.max(axis=-1, keepdims=True)).sum(axis=-1)


# CHECK-LABEL: func.func @rows_that_a_block_keeps
# CHECK-NOT:     "iterdomain.stage"
# CHECK:         return
@case(f32(512, 1 << 16))
def rows_that_a_block_keeps(x):
    return np.exp(x - x.max(axis=-1, keepdims=True)).sum(axis=-1)
