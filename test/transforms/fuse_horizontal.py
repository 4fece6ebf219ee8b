# RUN: %python %s sm_80 --fuse-horizontal | filecheck %s
import numpy as np
from tracing import case, f32, i64

SHORT, LONG = f32(50, 16), np.zeros((90, 24), np.float16)


# The tables stay as they are: separate arguments, each with its own length, width and dtype.
# CHECK-LABEL: func.func @mixed_tables(
# CHECK-NEXT:    %{{.*}}:2 = call @mixed_tables_0(%arg0, %arg2, %arg1, %arg3)
# CHECK-NEXT:    return
# CHECK:       func.func private @mixed_tables_0({{.*}}"joins 2 independent gathers"{{.*}}"horizontal"
# CHECK-NEXT:    call @mixed_tables_0_0
# CHECK-NEXT:    call @mixed_tables_0_1
@case(SHORT, LONG, i64(32), i64(7))
def mixed_tables(a, b, i, j):
    return a[i], b[j]


# CHECK-LABEL: func.func @one_table_twice(
# CHECK-NEXT:    %{{.*}}:2 = call @one_table_twice_0(%arg0, %arg1, %arg2)
# CHECK-NEXT:    return
@case(SHORT, i64(32), i64(7))
def one_table_twice(a, i, j):
    return a[i], a[j]


# CHECK-LABEL: func.func @used_before_the_next_gather(
# CHECK-NEXT:    %{{.*}}:2 = call @used_before_the_next_gather_0
# CHECK-NEXT:    return
@case(SHORT, LONG, i64(32), i64(7))
def used_before_the_next_gather(a, b, i, j):
    first = np.tanh(a[i])
    return first, b[j]


# CHECK-LABEL: func.func @sums_of_bags(
# CHECK-NEXT:    %{{.*}}:2 = call @sums_of_bags_0
# CHECK-NEXT:    return
@case(SHORT, f32(90, 24), i64(32, 5), i64(7, 9))
def sums_of_bags(a, b, i, j):
    return a[i].sum(axis=1), b[j].sum(axis=1)


# The last gather is independent of the first, but takes its indices from the second, so it must wait.
# CHECK-LABEL: func.func @feeds_anothers_indices(
# CHECK-NEXT:    %[[BOTH:.*]]:2 = call @feeds_anothers_indices_0
# CHECK-NEXT:    call @feeds_anothers_indices_1(%arg2, %[[BOTH]]#1,
# CHECK-NEXT:    return
@case(SHORT, i64(50), f32(90, 24), i64(7), i64(32), i64(4096, 8))
def feeds_anothers_indices(a, ids, b, i, j, k):
    chosen = ids[j]
    return a[i], chosen, b[chosen[k]]


# CHECK-LABEL: func.func @optimizer_step(
# CHECK-NEXT:    %{{.*}}:3 = call @optimizer_step_0
# CHECK-NEXT:    return
# CHECK:       func.func private @optimizer_step_0({{.*}}"joins 3 independent elementwise kernels"
@case([f32(8), f32(3, 5), f32(700)], [f32(8), f32(3, 5), f32(700)], 0.1)
def optimizer_step(weights, gradients, rate):
    return [w - rate * g for w, g in zip(weights, gradients)]


# CHECK-LABEL: func.func @too_large_to_matter(
# CHECK-NEXT:    call @too_large_to_matter_0
# CHECK-NEXT:    call @too_large_to_matter_1
@case([f32(8), f32(1 << 24)], [f32(8), f32(1 << 24)], 0.1)
def too_large_to_matter(weights, gradients, rate):
    return [w - rate * g for w, g in zip(weights, gradients)]


# CHECK-LABEL: func.func @different_rules(
# CHECK-NEXT:    call @different_rules_0
# CHECK-NEXT:    call @different_rules_1
@case(SHORT, LONG, i64(32))
def different_rules(a, b, i):
    return a[i], -b
