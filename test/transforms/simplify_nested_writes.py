# RUN: %python %s sm_80 --simplify | filecheck %s
import numpy as np
from tracing import case, f32, i64


# CHECK-LABEL: func.func @a_row_that_is_put_back(
# CHECK-NOT:     iterdomain.slice
# CHECK:         "iterdomain.update"(%arg0, {{.*}} (tensor<4x32xf32>, tensor<1x3xf32>, index, index)
# CHECK-NOT:     iterdomain.update
# CHECK:         return
@case(f32(4, 32), f32(3))
def a_row_that_is_put_back(x, token):
    row = x[2].copy()
    row[5:8] = token
    x[2] = row


# CHECK-LABEL: func.func @a_row_that_goes_elsewhere(
# CHECK-COUNT-2: iterdomain.update
# CHECK:         return
@case(f32(4, 32), f32(3))
def a_row_that_goes_elsewhere(x, token):
    row = x[2].copy()
    row[5:8] = token
    x[3] = row


# CHECK-LABEL: func.func @a_scatter_into_a_row(
# CHECK:         "iterdomain.scatter"(%arg0, {{.*}}target_axes = [-1, -1]
# CHECK-NOT:     iterdomain.update
# CHECK:         return
@case(f32(4, 32), i64(3))
def a_scatter_into_a_row(x, positions):
    row = x[2].copy()
    row[positions] = np.float32(1)
    x[2] = row
