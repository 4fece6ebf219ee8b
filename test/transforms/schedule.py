# RUN: %python %s sm_80 --schedule | filecheck %s --check-prefixes=CHECK,GPU
# RUN: %python %s x86-64-v3 --schedule | filecheck %s --check-prefixes=CHECK,CPU
import numpy as np
from tracing import case, f32, rot

import fuser


# Axes that are contiguous in every array merge into one before they are split.
# CHECK-LABEL: func.func private @pointwise_0{{.*}}iterdomain.schedule = "pointwise"
# CHECK:         "iterdomain.merge"
# GPU:           "iterdomain.loops"{{.*}}bindings = ["block",{{.*}} "thread", "vector"]
# CPU:           "iterdomain.loops"{{.*}}bindings = ["block",{{.*}} "serial",{{.*}} "vector"]
@case(f32(2048, 512))
def pointwise(x):
    return np.exp(x) + 1


# CHECK-LABEL: func.func private @resize_0{{.*}}iterdomain.schedule = "resize"
# CHECK:         "iterdomain.loops"{{.*}}bindings = ["block",{{.*}} "vector"]
@case(f32(2048, 512))
def resize(x):
    return rot(x) + x


# CHECK-LABEL: func.func private @transpose_0{{.*}}iterdomain.schedule = "transpose"
# GPU:           %[[TILE:.*]] = "iterdomain.stage"{{.*}}memory = "shared"
# GPU:           "iterdomain.loops"(%[[TILE]],{{.*}} "vector"]
@case(f32(1024, 512))
def transpose(x):
    return x.T


# CHECK-LABEL: func.func private @transposed_by_strides_0{{.*}}iterdomain.schedule = "transpose"
@case(f32(1024, 512).T)
def transposed_by_strides(x):
    return x + 1


# CHECK-LABEL: func.func private @innermost_axis_stays_0{{.*}}iterdomain.schedule = "pointwise"
@case(f32(32, 32, 512))
def innermost_axis_stays(x):
    return x.transpose(1, 0, 2)


# CHECK-LABEL: func.func private @inner_reduction_0{{.*}}iterdomain.schedule = "reduction"
# CHECK:         %[[SUM:.*]] = "iterdomain.reduce"
# GPU:           "iterdomain.loops"(%[[SUM]],{{.*}} "thread", "vector"]
# CPU:           "iterdomain.loops"(%[[SUM]],{{.*}} "vector"]
@case(f32(2048, 1024))
def inner_reduction(x):
    return x.sum(axis=-1)


# Long rows that are read once go side by side, and share the loads of the vector.
# CHECK-LABEL: func.func private @matrix_vector_0{{.*}}iterdomain.schedule = "reduction"
# CPU:           "iterdomain.loops"{{.*}}bindings = ["serial", "unroll", "vector"]
@case(f32(2048, 1024), f32(1024))
def matrix_vector(matrix, vector):
    return matrix @ vector


# CHECK-LABEL: func.func private @outer_reduction_0{{.*}}iterdomain.schedule = "reduction"
# CHECK:         %[[SUM:.*]] = "iterdomain.reduce"
# CHECK:         "iterdomain.loops"(%[[SUM]],{{.*}} "vector"]
@case(f32(64, 65536))
def outer_reduction(x):
    return x.sum(axis=0)


# CHECK-LABEL: func.func private @normalization_0{{.*}}iterdomain.schedule = "normalization"
# CHECK:         %[[MAX:.*]] = "iterdomain.reduce"{{.*}}kind = "max"
# CHECK:         math.exp
# CHECK-NOT:     math.exp
# CHECK:         "iterdomain.loops"(%[[MAX]],
@case(f32(2048, 1024))
def normalization(x):
    return fuser.ops.softmax(x)


# Each member of a horizontal kernel has a schedule of its own.
# CHECK-LABEL: func.func private @horizontal_0({{.*}}iterdomain.schedule = "horizontal"
# CHECK:       func.func private @horizontal_0_0{{.*}}iterdomain.schedule = "pointwise"
# CHECK:       func.func private @horizontal_0_1{{.*}}iterdomain.schedule = "resize"
@case(f32(64), f32(3, 5))
def horizontal(x, y):
    return x + 1, np.pad(y, 1)


# Merged, the axes would leave a division for each element to find its row and column.
# CHECK-LABEL: func.func private @positions_keep_their_axes_0
# CPU-SAME:      extents={{[0-9]+x[0-9]+}}
@case(f32(500, 601), dynamic=True)
def positions_keep_their_axes(x):
    return np.tril(x)


# Neighbouring rows are tokens of one batch, so a block takes those, though batches are inner in the result.
# CHECK-LABEL: func.func private @rows_in_their_own_order_0
# CPU-SAME:      extents=1x16x0
@case(f32(16384, 64))
def rows_in_their_own_order(x):
    return fuser.ops.softmax(x).reshape(2, 8192, 64).transpose(1, 0, 2)


# A block clears and stores all of its tile, so a run of columns is little longer than the example's rows.
# CHECK-LABEL: func.func private @few_columns_at_run_time_0
# CPU-SAME:      extents=1x128
@case(f32(6000, 9, 96), dynamic=True)
def few_columns_at_run_time(x):
    return x.sum(axis=1)
