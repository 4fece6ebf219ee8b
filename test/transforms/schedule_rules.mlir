// RUN: fuser-opt %s --split-input-file --verify-diagnostics --fuse=target=sm_80 --schedule \
// RUN:   --propagate-schedule | filecheck %s

!id = !iterdomain.id
// No scheduler would choose these loops. They are kept.
// CHECK-LABEL: func.func private @kept_0{{.*}}iterdomain.schedule = "pointwise"
// CHECK:         %[[AXES:.*]]:2 = "iterdomain.axes"
// CHECK:         %[[PARTS:.*]]:2 = "iterdomain.split"(%[[AXES]]#0, %c3)
// CHECK-NEXT:    "iterdomain.loops"(%{{.*}}, %[[AXES]]#1, %[[PARTS]]#1, %[[PARTS]]#0)
// CHECK-SAME:      {bindings = ["block", "unroll", "thread"]}
// CHECK-NEXT:    return
!t = tensor<64x100xf32>
func.func @kept(%x: !t) -> !t {
  %c3 = arith.constant 3 : index
  %y = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  %outer, %inner = "iterdomain.split"(%i, %c3) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%y, %j, %inner, %outer) {bindings = ["block", "unroll", "thread"]} : (!t, !id, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// The stage has no loops, so it gets those of the result, without the block.
// CHECK-LABEL: func.func private @completed_0
// CHECK:         %[[T:.*]] = "iterdomain.stage"
// CHECK:         "iterdomain.loops"{{.*}}{bindings = ["block", "thread"]}
// CHECK:         "iterdomain.loops"(%[[T]], {{.*}}) {bindings = ["serial", "thread"], compute_at = 0
!t = tensor<64x128xf32>
func.func @completed(%x: !t) -> !t {
  %t = "iterdomain.stage"(%x) {memory = "shared", reason = ""} : (!t) -> !t
  %y = math.sin %t : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<2x2048xf32>
func.func @too_many_threads(%x: !t) -> !t {
  %y = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  // expected-error @+1 {{loops: a block of 2048 threads is over the limit of 1024}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<64x3xf32>
func.func @odd_vector(%x: !t) -> !t {
  %y = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  // expected-error @+1 {{loops: a vector of 3 lanes is not a power of two}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "vector"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<2x4096xf32>
func.func @wide_vector(%x: !t) -> !t {
  %y = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  // expected-error @+1 {{loops: 'vector' has extent 4096, over the limit of}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "vector"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<128x128xf32>
func.func @long_unrolling(%x: !t) -> !t {
  %y = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  // expected-error @+1 {{loops: unrolling makes more than}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["unroll", "unroll"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<64x32xf32>
!s = tensor<32xf32>
func.func @racing_blocks(%x: !t) -> !s {
  %y = "iterdomain.reduce"(%x) {axes = [0], kind = "sum"} : (!t) -> !s
  %i, %j = "iterdomain.axes"(%x) : (!t) -> (!id, !id)
  // expected-error @+1 {{loops: a reduced axis is bound to 'block', so blocks would race}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!s, !id, !id) -> ()
  return %y : !s
}

// -----

!id = !iterdomain.id
!t = tensor<64x32xf32>
!s = tensor<32xf32>
func.func @mixed_sums(%x: !t) -> !s {
  %y = "iterdomain.reduce"(%x) {axes = [0], kind = "sum"} : (!t) -> !s
  %i, %j = "iterdomain.axes"(%x) : (!t) -> (!id, !id)
  %flat = "iterdomain.merge"(%i, %j) : (!id, !id) -> !id
  // expected-error @+1 {{loops: a reduced axis is merged with one that is kept, so sums would mix}}
  "iterdomain.loops"(%y, %flat) {bindings = ["serial"]} : (!s, !id) -> ()
  return %y : !s
}

// -----

!id = !iterdomain.id
!t = tensor<2x1000000xf32>
func.func @too_much_shared_memory(%x: !t) -> !t {
  // expected-error @+1 {{the tiles need 4000000 bytes of shared memory, but sm_80 has}}
  %t = "iterdomain.stage"(%x) {memory = "shared", reason = ""} : (!t) -> !t
  %y = math.sin %t : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "serial"]} : (!t, !id, !id) -> ()
  "iterdomain.loops"(%t, %i, %j) {bindings = ["serial", "serial"], compute_at = 0} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// With no position given, the same tile moves inside the serial loop.
// CHECK-LABEL: func.func private @moved_to_fit_0
// CHECK:         compute_at = 1
!t = tensor<2x1000000xf32>
func.func @moved_to_fit(%x: !t) -> !t {
  %t = "iterdomain.stage"(%x) {memory = "shared", reason = ""} : (!t) -> !t
  %y = math.sin %t : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "serial"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<2x?xf32>
func.func @run_time_threads(%x: !t, %n: index) -> !t {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %cols = "iterdomain.size"(%n) {name = "cols", least = [2], example = 32} : (index) -> index
  %v = "iterdomain.view"(%x, %c2, %cols, %c4, %c16) {alignment = 4} : (!t, index, index, index, index) -> !t
  %y = math.sin %v : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  // expected-error @+1 {{loops: an axis bound to 'thread' needs a static extent}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}
