# RUN: %python %s sm_80 --concretize | filecheck %s
import numpy as np
from tracing import case, f32

import fuser


# Extents that must agree become one symbol, and a guard says so.
# CHECK-LABEL: func.func @equal_extents
# CHECK:         %[[N:.*]] = "iterdomain.size"{{.*}}example = 9{{.*}}least = [2]
# CHECK-NOT:     "iterdomain.size"
# CHECK:         "iterdomain.require"{{.*}}predicate = "eq"
# CHECK-NOT:     "iterdomain.size"
# CHECK:         "iterdomain.view"(%arg0, %[[N]],
# CHECK:         "iterdomain.view"(%arg1, %[[N]],
@case(f32(9), f32(9), dynamic=True)
def equal_extents(x, y):
    return x + y


# A concat's extent is the sum of two symbols, not a third.
# CHECK-LABEL: func.func @concat
# CHECK-COUNT-2: "iterdomain.size"
# CHECK-NOT:     {{"iterdomain.size"|symbolic}}
# CHECK:         return
@case(f32(9), f32(5), dynamic=True)
def concat(x, y):
    return np.concatenate([x, y])


# The count is unused, and still ends up with a concrete type: one group, so an extent of 1.
# CHECK-LABEL: func.func @unused_welford_count
# CHECK:         "iterdomain.welford"{{.*}} -> (tensor<?x1xf32>, tensor<?x1xf32>, tensor<?x1xi64>)
@case(f32(4, 12), 1, dynamic=True)
def unused_welford_count(x, groups):
    return fuser.ops.welford(x.reshape(x.shape[0], groups, -1), axis=-1)[1]


# With more groups, the reshape is a split whose factor stays a run-time value.
# CHECK-LABEL: func.func @run_time_split
# CHECK:         %[[FACTOR:.*]] = "iterdomain.size"{{.*}}example = 4
# CHECK:         %[[AXES:.*]]:2 = "iterdomain.split"(%{{.*}}, %[[FACTOR]])
# CHECK:         %[[R:.*]] = "iterdomain.reshape"(%{{.*}}, %[[AXES]]#0, %[[AXES]]#1)
# CHECK:         "iterdomain.welford"(%[[R]]){{.*}} -> (tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xi64>)
@case(f32(5, 12), 3, dynamic=True)
def run_time_split(x, groups):
    return fuser.ops.welford(x.reshape(x.shape[0], groups, -1), axis=-1)[1]


# CHECK-LABEL: func.func @column_major
# CHECK:         "iterdomain.view"(%arg0, %c4, %c8, %c4, %c16) {alignment = 16
@case(f32(8, 4).T)
def column_major(x):
    return -x


# CHECK-LABEL: func.func @misaligned
# CHECK:         "iterdomain.view"(%arg0, %c8, %c4) {alignment = 4
@case(f32(9)[1:])
def misaligned(x):
    return -x


# CHECK-LABEL: func.func @nothing_to_decide
# CHECK-NEXT:    arith.negf %arg0
# CHECK-NEXT:    return
@case(f32(4, 8))
def nothing_to_decide(x):
    return -x
