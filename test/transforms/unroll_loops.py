# RUN: %python %s x86-64-v3 --unroll-loops | filecheck %s
# RUN: %python %s x86-64-v3 --unroll-loops=factor=3 | filecheck %s --check-prefix=THREE
import numpy as np
from tracing import case, f32

import fuser


# CHECK-LABEL: func.func @cheap(
# CHECK:         scf.for
# CHECK-COUNT-5:   arith.mulf
# THREE-LABEL: func.func @cheap(
# THREE:         scf.for %{{.*}} = %c0 to %c33
# THREE-COUNT-3:   arith.mulf
# THREE-NOT:       arith.mulf
# THREE:         scf.for %{{.*}} = %c0 to %c1
@case(f32(64))
def cheap(x):
    return fuser.loop(100, lambda i, y: y * x, x)


# CHECK-LABEL: func.func @costly(
# CHECK:         scf.for %{{.*}} = %c0 to %c100
@case(f32(64))
def costly(x):
    return fuser.loop(100, lambda i, y: np.tanh(np.sin(np.exp(np.cos(y * x)))), x)


# CHECK-LABEL: func.func @stencil_in_cache(
# CHECK:         scf.for %{{.*}} = %c0 to %c100
@case(f32(64))
def stencil_in_cache(x):
    return fuser.loop(100, lambda i, y: np.pad(y[2:] + y[:-2], 1), x)


# CHECK-LABEL: func.func @stencil_in_memory(
# CHECK:         scf.for %{{.*}} = %c0 to %c50
@case(f32(1 << 25))
def stencil_in_memory(x):
    return fuser.loop(100, lambda i, y: np.pad(y[2:] + y[:-2], 1), x)
