# RUN: %python %s x86-64-v3 --cheapen-arithmetic | filecheck %s
import numpy as np
from tracing import case, f32

X = f32(4, 64)
HALF = X.astype(np.float16)


def softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


# CHECK-LABEL: func.func @rounded_softmax(
# CHECK:         math.exp {{.*}}iterdomain.shortcut = "close_not_positive"
# CHECK:         arith.divf {{.*}} : tensor<4x1xf32>
# CHECK:         arith.mulf {{.*}} : tensor<4x64xf32>
@case(X)
def rounded_softmax(x):
    return softmax(x).astype(np.float16)


# CHECK-LABEL: func.func @sum_that_may_be_tiny(
# CHECK:         arith.divf {{.*}}iterdomain.shortcut = "repeated_divisor"} : tensor<4x64xf32>
@case(X)
def sum_that_may_be_tiny(x):
    return (np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)).astype(np.float16)


# CHECK-LABEL: func.func @softmax_also_kept_whole(
# CHECK:         math.exp {{.*}}iterdomain.shortcut = "not_positive"
# CHECK-NOT:     iterdomain.shortcut
@case(X)
def softmax_also_kept_whole(x):
    return softmax(x).astype(np.float16), softmax(x)


# CHECK-LABEL: func.func @summed(
# CHECK:         math.exp {{.*}}iterdomain.shortcut = "summed_with_one"
@case(X)
def summed(x):
    return np.exp(x - x.max(axis=1, keepdims=True)).sum(axis=1)


# CHECK-LABEL: func.func @summed_across(
# CHECK:         math.exp {{.*}}iterdomain.shortcut = "not_positive"
@case(X)
def summed_across(x):
    return np.exp(x - x.max(axis=1, keepdims=True)).sum(axis=0)


# CHECK-LABEL: func.func @maximum_of_another_row(
# CHECK-NOT:     iterdomain.shortcut
@case(f32(4, 4))
def maximum_of_another_row(x):
    return np.exp(x - x.max(axis=1))


# CHECK-LABEL: func.func @silu(
# CHECK:         math.exp {{.*}}iterdomain.shortcut = "plus_one"
# CHECK:         arith.divf {{.*}}iterdomain.shortcut = "positive_divisor"
@case(X)
def silu(x):
    return (x / (np.exp(-x) + 1)).astype(np.float16)


# CHECK-LABEL: func.func @cancels(
# CHECK-NOT:     math.exp {{.*}}iterdomain.shortcut
# CHECK:         arith.divf {{.*}}iterdomain.shortcut = "close"
@case(X)
def cancels(x):
    return (x / (np.exp(-x) - 1)).astype(np.float16)


# CHECK-LABEL: func.func @cancels_after_rounding(
# CHECK-NOT:     iterdomain.shortcut
@case(X)
def cancels_after_rounding(x):
    return np.exp(x).astype(np.float16) - 1


# CHECK-LABEL: func.func @only_exact_ops(
# CHECK-NOT:     iterdomain.shortcut
@case(X)
def only_exact_ops(x):
    return (x / x[:, :1]).astype(np.float16)


# CHECK-LABEL: func.func @product_of_halves(
# CHECK-NOT:     arith.extf
# CHECK:         arith.mulf {{.*}}xf16>
# CHECK-NOT:     arith.truncf
@case(HALF)
def product_of_halves(x):
    return (x.astype(np.float32) * 0.75).astype(np.float16)


# CHECK-LABEL: func.func @factor_that_no_half_holds(
# CHECK:         arith.mulf {{.*}}xf32>
@case(HALF)
def factor_that_no_half_holds(x):
    return (x.astype(np.float32) * 0.7).astype(np.float16)


# CHECK-LABEL: func.func @largest_magnitude(
# CHECK:         "iterdomain.reduce"{{.*}} -> tensor<4xi16>
@case(HALF)
def largest_magnitude(x):
    return abs(x).max(axis=1)


# CHECK-LABEL: func.func @largest_value(
# CHECK:         "iterdomain.reduce"{{.*}} -> tensor<4xf32>
@case(HALF)
def largest_value(x):
    return x.max(axis=1)
