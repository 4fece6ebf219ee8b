# RUN: %python %s sm_80 --lower-to-gpu | filecheck %s --check-prefixes=CHECK,GPU
# RUN: %python %s x86-64-v3 --lower-to-cpu | filecheck %s --check-prefixes=CHECK,CPU
import numpy as np
from tracing import case, f32, i64, rot


# CHECK-LABEL: func.func private @vectors_0
# CHECK:         "iterdomain.launch"{{.*}}code = "vectors_kernel0"
# GPU:         gpu.func @vectors_kernel0(%arg0: !llvm.ptr<1> {llvm.noalias, llvm.readonly},
# GPU:           gpu.block_id
# GPU:           llvm.load {{.*}}alignment = 16{{.*}} -> vector<4xf32>
# GPU:           math.sin {{.*}} : vector<4xf32>
# CPU:         func.func @vectors_kernel0
# CPU:           math.sin {{.*}} : vector<{{8|16|32}}xf32>
@case(f32(2048, 512))
def vectors(x):
    return np.sin(x)


# An odd offset does not make the loop scalar.
# CHECK-LABEL: func @odd_offset_kernel0
# CPU:           arith.addf {{.*}} : vector<{{8|16|32}}xf32>
@case(f32(2048, 512))
def odd_offset(x):
    return np.pad(x, ((0, 0), (3, 0)))[:, :-3] + x


# One iteration makes both halves, from two loads and two sines.
# CHECK-LABEL: func @paired_kernel0
# GPU-COUNT-2:   math.sin
# GPU-NOT:       math.sin
# GPU:           gpu.return
@case(f32(1, 1024))
def paired(x):
    t = np.sin(x)
    return rot(t) + t


# CHECK-LABEL: func @tile_kernel0
# GPU:           llvm.store {{.*}} !llvm.ptr<3>
# GPU:           gpu.barrier
# GPU:           llvm.load {{.*}} !llvm.ptr<3>
# CPU:           vector.shuffle
@case(f32(1024, 512))
def tile(x):
    return x.T


# CHECK-LABEL: func @row_sums_kernel0
# GPU:           gpu.shuffle
# CHECK-NOT:     atomic
@case(f32(2048, 512))
def row_sums(x):
    return x.sum(axis=-1)


# CHECK-LABEL: func.func private @lookup_0
# CHECK:         "iterdomain.launch"{{.*}}checks = ["{{.*}}out of {{.*}}"]
@case(f32(50, 64), i64(32))
def lookup(table, ids):
    return table[ids]


# CHECK-LABEL: func.func private @clamped_lookup_0
# CHECK:         "iterdomain.launch"{{.*}}checks = []
@case(f32(50, 64), i64(32), check_indices=False)
def clamped_lookup(table, ids):
    return table[ids]


# CHECK-LABEL: func.func @twins(
# CHECK-COUNT-2: code = "twins_kernel0"
# CHECK-NOT:     twins_kernel1
@case(f32(1 << 22), f32(1 << 22))
def twins(x, y):
    return -x, -y
