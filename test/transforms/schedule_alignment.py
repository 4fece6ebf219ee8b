# RUN: %python %s x86-64-v3 --schedule | filecheck %s
import numpy as np
from tracing import case, f32


# The result bypasses the cache, so each row starts early enough to fill whole lines.
# CHECK-LABEL: func.func private @odd_rows_0
# CHECK:         %[[EARLY:.*]] = "iterdomain.align"(%{{.*}}) {lanes = 16 : i64}
# CHECK:         "iterdomain.split"(%[[EARLY]], %c16)
@case(f32(2048, 1025))
def odd_rows(x):
    return np.flip(x, 0)


# CHECK-LABEL: func.func private @round_rows_0
# CHECK-NOT:     iterdomain.align
@case(f32(2048, 1024))
def round_rows(x):
    return np.flip(x, 0)


# CHECK-LABEL: func.func private @stays_in_cache_0
# CHECK-NOT:     iterdomain.align
@case(f32(20, 1025))
def stays_in_cache(x):
    return np.flip(x, 0)
