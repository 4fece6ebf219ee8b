// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

!id = !iterdomain.id
// CHECK-LABEL: func.func @stage_and_loops
// CHECK:         %[[T:.*]] = "iterdomain.stage"(%arg0) {memory = "shared", reason = "why not"}
// CHECK:         %[[AXES:.*]]:2 = "iterdomain.axes"(%[[T]])
// CHECK:         "iterdomain.loops"(%[[T]], %[[AXES]]#1, %[[AXES]]#0) {bindings = ["thread", "unroll"]}
func.func @stage_and_loops(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %t = "iterdomain.stage"(%x) {memory = "shared", reason = "why not"} : (tensor<2x8xf32>) -> tensor<2x8xf32>
  %i, %j = "iterdomain.axes"(%t) : (tensor<2x8xf32>) -> (!id, !id)
  "iterdomain.loops"(%t, %j, %i) {bindings = ["thread", "unroll"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return %t : tensor<2x8xf32>
}

// -----

// CHECK-LABEL: func.func @launch
// CHECK-NEXT:    "iterdomain.launch"(%arg0, %arg1, %arg0) {checks = ["bad index"], code = "f", threads = 32
func.func @launch(%blocks: index, %bytes: index) {
  "iterdomain.launch"(%blocks, %bytes, %blocks) {code = "f", threads = 32, checks = ["bad index"]}
      : (index, index, index) -> ()
  return
}

// -----

func.func @memory(%x: tensor<8xf32>) {
  // expected-error @+1 {{stage: memory 'local' is not one of any, registers, shared, global}}
  %t = "iterdomain.stage"(%x) {memory = "local", reason = ""} : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @binding_count(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{loops: got 1 bindings for 2 axes}}
  "iterdomain.loops"(%x, %i, %j) {bindings = ["block"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @unknown_binding(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{loops: 'warp' is not one of block, thread, thread_y, vector, serial, unroll}}
  "iterdomain.loops"(%x, %i, %j) {bindings = ["block", "warp"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @bound_twice(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{loops: 'thread' is bound twice; merge the axes instead}}
  "iterdomain.loops"(%x, %i, %j) {bindings = ["thread", "thread"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @resize_among_loops(%x: tensor<2x8xf32>) {
  %c1 = arith.constant 1 : index
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %k = "iterdomain.resize"(%j, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  // expected-error @+1 {{loops: only split, merge and align may shape loops, not resize}}
  "iterdomain.loops"(%x, %i, %k) {bindings = ["block", "thread"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @axis_twice(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %flat = "iterdomain.merge"(%i, %j) : (!id, !id) -> !id
  // expected-error @+1 {{loops: an axis is used twice, so blocks or threads would race}}
  "iterdomain.loops"(%x, %flat, %j) {bindings = ["block", "thread"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @axis_missing(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{loops: the axes do not cover the tensor}}
  "iterdomain.loops"(%x, %i) {bindings = ["block"]} : (tensor<2x8xf32>, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @half_a_split(%x: tensor<2x8xf32>) {
  %c4 = arith.constant 4 : index
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %outer, %inner = "iterdomain.split"(%j, %c4) : (!id, index) -> (!id, !id)
  // expected-error @+1 {{loops: the axes do not cover the tensor}}
  "iterdomain.loops"(%x, %i, %inner) {bindings = ["block", "thread"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @foreign_axes(%x: tensor<2x8xf32>, %y: tensor<2x9xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{loops: axis 1 has extent 8, not 9}}
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (tensor<2x9xf32>, !id, !id) -> ()
  return
}

// -----

!id = !iterdomain.id
func.func @two_schedules(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  "iterdomain.loops"(%x, %i, %j) {bindings = ["block", "thread"]} : (tensor<2x8xf32>, !id, !id) -> ()
  // expected-error @+1 {{loops: this tensor already has loops}}
  "iterdomain.loops"(%x, %i, %j) {bindings = ["block", "serial"]} : (tensor<2x8xf32>, !id, !id) -> ()
  return
}

// -----

func.func @launch_sizes(%n: index) {
  // expected-error @+1 {{launch: needs the number of blocks, the scratch bytes and the work}}
  "iterdomain.launch"(%n) {code = "f", threads = 1, checks = []} : (index) -> ()
  return
}
