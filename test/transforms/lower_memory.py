# RUN: %python %s x86-64-v3 --lower-to-cpu | filecheck %s
# RUN: %python %s x86-64-v3 --schedule | filecheck %s --check-prefix=LOOPS
"""How a CPU's kernels treat memory. The baseline has 512 KiB of cache to a core, and streams from 4 MiB."""

import numpy as np
from tracing import case, f32, i64


# CHECK-LABEL: func @in_cache_kernel0
# CHECK-NOT:     llvm.intr.prefetch
# CHECK-NOT:     nontemporal
@case(f32(64, 1024))
def in_cache(x):
    return -x


# CHECK-LABEL: func @beyond_cache_kernel0
# CHECK:         llvm.intr.prefetch
# CHECK:         llvm.store {{.*}}nontemporal
@case(f32(2048, 1024))
def beyond_cache(x):
    return -x


# CHECK-LABEL: func @odd_rows_kernel0
# CHECK:         llvm.store {{.*}}alignment = 64{{.*}}nontemporal
@case(f32(2048, 1024))
def odd_rows(x):
    return -x[:, 1:]


# CHECK-LABEL: func @odd_transpose_kernel0
# CHECK:         llvm.intr.prefetch
# CHECK:         llvm.store {{.*}}alignment = 64{{.*}}nontemporal
@case(f32(1501, 1024))
def odd_transpose(x):
    return x.T


def side_by_side(ids, *tables):
    return np.concatenate([table[ids] for table in tables], axis=1)


# A block takes whole rows of the result, and each table's part of one in a single step.
# LOOPS-LABEL: func.func private @small_tables_0
# LOOPS-NOT:     "iterdomain.merge"
# LOOPS:         "iterdomain.split"(%{{.*}}#1, %c64)
# LOOPS-NEXT:    bindings = ["block", "serial", "serial", "vector"]
@case(i64(4096), *[f32(1000, 64)] * 5)
def small_tables(*arguments):
    return side_by_side(*arguments)


# A block takes one table's columns, and the next block goes on down them.
# LOOPS-LABEL: func.func private @large_tables_0
# LOOPS:         %[[ROWS:.*]]:2 = "iterdomain.split"(%{{.*}}#0, %c128)
# LOOPS:         "iterdomain.merge"(%{{.*}}#0, %[[ROWS]]#0)
@case(i64(4096), *[f32(100_000, 64)] * 5)
def large_tables(*arguments):
    return side_by_side(*arguments)


# The second pass over a long row fetches the next block's, into the second cache.
# CHECK-LABEL: func @long_rows_kernel0
# CHECK:         llvm.intr.prefetch{{.*}}hint = 3
# CHECK:         llvm.intr.prefetch{{.*}}hint = 2
@case(f32(32, 65536))
def long_rows(x):
    return x - x.max(axis=-1, keepdims=True)
