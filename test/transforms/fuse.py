# RUN: %python %s sm_80 --fuse | filecheck %s
import numpy as np
from tracing import case, f32, rmsnorm

import fuser


# CHECK-LABEL: func.func @movement_and_maths(
# CHECK-NEXT:    call @movement_and_maths_0(%arg0, %arg1)
# CHECK-NEXT:    return
# CHECK:       func.func private @movement_and_maths_0{{.*}}iterdomain.kernel
# CHECK:         math.sin
# CHECK:         "iterdomain.concat"
# CHECK:         "iterdomain.permute"
@case(f32(64, 256), f32(64, 256))
def movement_and_maths(x, y):
    return np.concatenate([np.sin(x), y], axis=-1).T


# CHECK-LABEL: func.func @add_and_norm(
# CHECK-NEXT:    %{{.*}}:2 = call @add_and_norm_0
# CHECK-NEXT:    return
@case(f32(64, 512), f32(64, 512))
def add_and_norm(x, residual):
    total = x + residual
    return total, rmsnorm(total)


# CHECK-LABEL: func.func @results_of_close_sizes(
# CHECK-NEXT:    %{{.*}}:2 = call @results_of_close_sizes_0
# CHECK-NEXT:    return
@case(f32(512, 512))
def results_of_close_sizes(x):
    return x + 1, x[:, 1:] * 2


# CHECK-LABEL: func.func @results_of_distant_sizes(
# CHECK-COUNT-2: call @results_of_distant_sizes_
@case(f32(512, 512))
def results_of_distant_sizes(x):
    return x + 1, x[:, 510:] * 2


# CHECK-LABEL: func.func @two_row_reductions(
# CHECK-NEXT:    call @two_row_reductions_0
# CHECK-NEXT:    return
@case(f32(512, 256))
def two_row_reductions(x):
    return x - x.sum(axis=1, keepdims=True) - x.max(axis=1, keepdims=True)


# A block holds rows or columns, not both, so inlining would repeat one of the reductions.
# CHECK-LABEL: func.func @row_and_column_reductions(
# CHECK-NEXT:    %[[FIRST:.*]] = call @row_and_column_reductions_0(%arg0)
# CHECK:         call @row_and_column_reductions_{{.*}}%[[FIRST]]
# CHECK:       func.func private @row_and_column_reductions_0{{.*}}"cut after {{sum|max}}
@case(f32(512, 256))
def row_and_column_reductions(x):
    return x - x.sum(axis=1, keepdims=True) - x.max(axis=0, keepdims=True)


# The second kernel divides by the row's length, though it does not take the tensor that has it.
# CHECK-LABEL: func.func @extent_crosses_a_cut(
# CHECK:         %[[LENGTH:.*]] = "iterdomain.size"{{.*}}example = 1000003
# CHECK:         %[[X:.*]] = "iterdomain.view"(%arg0, %[[LENGTH]],
# CHECK:         %[[PARTS:.*]] = call @extent_crosses_a_cut_0(%[[X]], %[[LENGTH]])
# CHECK:         call @extent_crosses_a_cut_1(%[[PARTS]], %[[LENGTH]])
# CHECK:       func.func private @extent_crosses_a_cut_1(%arg0: tensor<?xf32>, %arg1: index)
# CHECK:         %[[N:.*]] = "iterdomain.size"(%arg1)
# CHECK:         arith.index_cast %[[N]]
# CHECK:         arith.divf
@case(f32(1_000_003), dynamic=True)
def extent_crosses_a_cut(x):
    return x.mean()


# CHECK-LABEL: func.func @group_norm(
# CHECK-NEXT:    call @group_norm_0
# CHECK-NOT:     call @
# CHECK:         return
@case(f32(16, 32, 64))
def group_norm(x):
    groups = x.reshape(16, 8, -1)
    variance, mean = fuser.ops.var_mean(groups, axis=-1, keepdims=True)
    return ((groups - mean) * fuser.ops.rsqrt(variance)).reshape(x.shape)


# CHECK-LABEL: func.func @empty_result(
# CHECK-NEXT:    tensor.empty
# CHECK-NEXT:    return
@case(f32(0, 8))
def empty_result(x):
    return np.sin(x)


# CHECK-LABEL: func.func @statistics_beside_their_rows(
# CHECK-NEXT:    call @statistics_beside_their_rows_0
# CHECK-NOT:     call @
# CHECK:         return
@case(f32(512, 256))
def statistics_beside_their_rows(x):
    variance, mean = fuser.ops.var_mean(x, axis=-1, keepdims=True)
    inverse = fuser.ops.rsqrt(variance)
    return (x - mean) * inverse, mean, inverse


# Any run of the result's elements may come from any row of the sums.
# CHECK-LABEL: func.func private @scattered_rows_0{{.*}}"cut after sum{{.*}}a division scatters its rows
@case(f32(301, 600, 6))
def scattered_rows(x):
    return x.sum(axis=2).reshape(600, 301) + 1
