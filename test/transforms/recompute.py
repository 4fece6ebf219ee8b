# RUN: %python %s sm_80 --recompute | filecheck %s --check-prefixes=CHECK,ONE
# RUN: %python %s x86-64-v3 --recompute | filecheck %s --check-prefixes=CHECK,ONE
# RUN: %python %s sm_80 --recompute=strategy=recompute | filecheck %s --check-prefixes=CHECK,ONE,CLONE
# RUN: %python %s sm_80 --recompute=strategy=stage | filecheck %s --check-prefixes=CHECK,ONE,STAGE
# RUN: %python %s sm_80 --recompute=strategy=cut | filecheck %s --check-prefixes=CHECK,CUT
#
# Each program is one kernel unless a cut is forced. A strategy shows only where there is a conflict.
import numpy as np
from tracing import case, f32, rmsnorm, rot

import fuser

X = f32(256, 512)


# CHECK-LABEL: func.func @rotated(
# CHECK-NEXT:    call @rotated_0
# ONE-NEXT:      return
# CUT-NEXT:      call @rotated_1
# CLONE:         math.sin {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X)
def rotated(x):
    return rot(np.sin(x))


# CHECK-LABEL: func.func @rotated_and_plain(
# CHECK-NEXT:    call @rotated_and_plain_0
# ONE-NEXT:      return
# CUT-NEXT:      call @rotated_and_plain_1
# CLONE:         math.sin {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X)
def rotated_and_plain(x):
    t = np.sin(x)
    return rot(t) + t


# The rotations cancel, so nothing conflicts.
# CHECK-LABEL: func.func @rotated_twice(
# CHECK-NEXT:    call @rotated_twice_0
# CHECK-NOT:     call @
# CHECK:         return
# CHECK-NOT:     {{iterdomain.(copy|stage)}}
@case(X)
def rotated_twice(x):
    t = np.sin(x)
    return rot(rot(t)) + t


# CHECK-LABEL: func.func @two_pads(
# CHECK-NEXT:    call @two_pads_0
# ONE-NEXT:      return
# CUT-NEXT:      call @two_pads_1
# CLONE:         math.sin {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
# STAGE-SAME:      which differ on axis 1
@case(X)
def two_pads(x):
    t = np.sin(x)
    return np.pad(t, ((0, 0), (0, 1))) + np.pad(t, ((0, 0), (1, 0)))


# CHECK-LABEL: func.func @whole_and_part(
# CHECK-NEXT:    call @whole_and_part_0
# ONE-NEXT:      return
# CUT-NEXT:      call @whole_and_part_1
# CLONE:         math.sin {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X)
def whole_and_part(x):
    t = np.sin(x)
    return t, t[:, 1:]


# CHECK-LABEL: func.func @both_halves(
# CHECK-NEXT:    call @both_halves_0
# ONE-NEXT:      return
# CUT-NEXT:      call @both_halves_1
# CLONE:         math.sin {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X)
def both_halves(x):
    t = np.sin(x)
    return t[:, :256], t[:, 256:]


# CHECK-LABEL: func.func @two_offsets(
# CHECK-NEXT:    call @two_offsets_0
# ONE-NEXT:      return
# CUT-NEXT:      call @two_offsets_1
# CLONE:         math.sin {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X)
def two_offsets(x):
    t = np.sin(x)
    return t[:, 1:], np.cos(t)[:, 2:]


# CHECK-LABEL: func.func @last_column(
# CHECK-NEXT:    call @last_column_0
# CHECK-NOT:     call @
# CHECK:         return
# CHECK-NOT:     {{iterdomain.(copy|stage)}}
@case(X)
def last_column(x):
    return np.sin(x)[:, -1:]


# CHECK-LABEL: func.func @slice_of_a_broadcast(
# CHECK-NEXT:    call @slice_of_a_broadcast_0
# CHECK-NOT:     call @
# CHECK:         return
# CHECK-NOT:     {{iterdomain.(copy|stage)}}
@case(X, f32(256))
def slice_of_a_broadcast(x, b):
    return (x + b[:, None])[:, 1:]


# CHECK-LABEL: func.func @interleaved_rope(
# CHECK-NEXT:    call @interleaved_rope_0
# CHECK-NOT:     call @
# CHECK:         return
# CHECK-NOT:     {{iterdomain.(copy|stage)}}
@case(X, f32(256, 256), f32(256, 256))
def interleaved_rope(x, cos, sin):
    even, odd = x[..., ::2], x[..., 1::2]
    return np.stack([even * cos - odd * sin, even * sin + odd * cos], axis=-1).reshape(x.shape)


# CHECK-LABEL: func.func @grouped_query_rope(
# CHECK-NEXT:    call @grouped_query_rope_0
# ONE-NEXT:      return
@case(f32(32, 64, 128), f32(8, 64, 128), f32(64, 128), f32(64, 128))
def grouped_query_rope(q, k, cos, sin):
    return q * cos + rot(q) * sin, np.repeat(k * cos + rot(k) * sin, 4, axis=0)


# CHECK-LABEL: func.func @rope_of_a_norm(
# CHECK-NEXT:    call @rope_of_a_norm_0
# ONE-NEXT:      return
# CUT-NEXT:      call @rope_of_a_norm_1
# CLONE:         arith.mulf {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X, f32(512), f32(512))
def rope_of_a_norm(q, cos, sin):
    normed = rmsnorm(q)
    return normed * cos + rot(normed) * sin


# CHECK-LABEL: func.func @concat_of_norms(
# CHECK-NEXT:    call @concat_of_norms_0
# CHECK-NOT:     call @
# CHECK:         return
# CHECK-NOT:     {{iterdomain.(copy|stage)}}
@case(X, f32(256, 128))
def concat_of_norms(a, b):
    return np.concatenate([rmsnorm(a), rmsnorm(b)], axis=-1)


# CHECK-LABEL: func.func @slice_of_a_softmax(
# CHECK-NEXT:    call @slice_of_a_softmax_0
# ONE-NEXT:      return
# CUT-NEXT:      call @slice_of_a_softmax_1
# CLONE:         math.exp {{.*}}iterdomain.copy = 1
# STAGE:         "iterdomain.stage"{{.*}}memory = "any"
@case(X)
def slice_of_a_softmax(x):
    return fuser.ops.softmax(x)[:, 2:-2]


# CHECK-LABEL: func.func @sum_of_a_pad(
# CHECK-NEXT:    call @sum_of_a_pad_0
# CHECK-NOT:     call @
# CHECK:         return
# CHECK-NOT:     {{iterdomain.(copy|stage)}}
@case(X)
def sum_of_a_pad(x):
    return np.pad(np.exp(x), ((0, 0), (3, 3))).sum(axis=-1)
