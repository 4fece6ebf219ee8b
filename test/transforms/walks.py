# RUN: %python %s cpu --schedule | filecheck %s --check-prefixes=CHECK,CPU
# RUN: %python %s sm_90 --schedule | filecheck %s --check-prefixes=CHECK,GPU
import numpy as np
from tracing import case, f32, i64


# CHECK-LABEL: func.func @fused_scan(
# CHECK:         call @fused_scan_0
# CHECK-NOT:     call
# CHECK:       func.func private @fused_scan_0({{.*}}iterdomain.schedule = "scan"
# CHECK:         math.exp
# CHECK:         "iterdomain.scan"
# CHECK:         arith.subf
@case(f32(300, 64))
def fused_scan(x):
    return np.cumsum(np.exp(x), 1) - x


# CHECK-LABEL: func.func @one_long_row(
# CHECK:       func.func private @one_long_row_0({{.*}}iterdomain.schedule = "reduction"
# CHECK:       func.func private @one_long_row_1({{.*}}iterdomain.schedule = "scan"
# CHECK:       func.func private @one_long_row_2({{.*}}iterdomain.schedule = "scan"
# CHECK:         "iterdomain.scan"{{.*}}span =
@case(f32(1 << 20))
def one_long_row(x):
    return np.cumsum(x)


# CHECK-LABEL: func.func @into_an_argument(
# CHECK:         "iterdomain.settle"(%arg0,
# CHECK:       func.func private @into_an_argument_0({{.*}}a bad index must not change the target
# CHECK:       func.func private @into_an_argument_1({{.*}}iterdomain.schedule = "scatter"
# CPU:           "iterdomain.deposit"{{.*}}kind = "sum", target_axes = [-1]}
# GPU:           "iterdomain.deposit"{{.*}}kind = "sum", target_axes = [-1], unordered}
@case(f32(5000), i64(900), f32(900))
def into_an_argument(total, cells, weights):
    np.add.at(total, cells, weights)


# CHECK-LABEL: func.func @private_copies(
# CHECK:         "iterdomain.settle"{{.*}} -> tensor<8x10xi64>
@case(i64(100_000))
def private_copies(cells):
    return np.bincount(cells, minlength=10)


# CHECK-LABEL: func.func @library_step(
# CHECK:       func.func private @library_step_0(
# CHECK:         math.exp
# CHECK:       func.func private @library_step_1(
# CHECK-NOT:     iterdomain.schedule
# CHECK:         "iterdomain.permute"
# CHECK:         "iterdomain.library"
# CHECK-NEXT:    return
@case(f32(30, 40))
def library_step(x):
    return np.sort(np.exp(x).T)
