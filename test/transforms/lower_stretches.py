# RUN: %python %s x86-64-v3 --lower-to-cpu | filecheck %s
"""A short row's borders have code of their own, with constant masks, and the loop between them has none."""

import numpy as np
from tracing import case, f32


# CHECK-LABEL: func @wrapped_kernel0
# CHECK:         arith.select
# CHECK:         scf.for
# CHECK-NOT:       {{arith.select|scf.if|masked}}
# CHECK:           llvm.store {{.*}}vector<16xf32>
# CHECK-NEXT:    }
# CHECK:         arith.select
@case(f32(8, 154))
def wrapped(x):
    return np.pad(x, [(0, 0), (3, 3)], "wrap")
