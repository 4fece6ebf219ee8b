// RUN: fuser-opt %s --split-input-file --verify-diagnostics --propagate-schedule | filecheck %s

!id = !iterdomain.id
// y pads 1023 to 1025 and is scheduled as [block(257), 4], so t and x get [block(256), 4].
// CHECK-LABEL: func.func @through_a_resize
// CHECK:         %[[T:.*]] = math.sin %arg0
// CHECK:         %[[I:.*]] = "iterdomain.axes"(%[[T]])
// CHECK:         %[[Y:.*]] = "iterdomain.pad"
// CHECK:         "iterdomain.loops"(%[[Y]], {{.*}}) {bindings = ["block", "unroll"]}
// CHECK-NEXT:    %[[PARTS:.*]]:2 = "iterdomain.split"(%[[I]], %c4)
// CHECK-NEXT:    "iterdomain.loops"(%[[T]], %[[PARTS]]#0, %[[PARTS]]#1) {bindings = ["block", "unroll"], replayed}
// CHECK:         "iterdomain.loops"(%arg0, {{.*}}) {bindings = ["block", "unroll"], replayed}
func.func @through_a_resize(%x: tensor<1023xf32>, %fill: f32) -> tensor<1025xf32> {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %t = math.sin %x : tensor<1023xf32>
  %i = "iterdomain.axes"(%t) : (tensor<1023xf32>) -> !id
  %wide = "iterdomain.resize"(%i, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  %y = "iterdomain.pad"(%t, %fill, %wide) : (tensor<1023xf32>, f32, !id) -> tensor<1025xf32>
  %j = "iterdomain.axes"(%y) : (tensor<1025xf32>) -> !id
  %outer, %inner = "iterdomain.split"(%j, %c4) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%y, %outer, %inner) {bindings = ["block", "unroll"]} : (tensor<1025xf32>, !id, !id) -> ()
  return %y : tensor<1025xf32>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @through_a_permute
// CHECK:         %[[AXES:.*]]:2 = "iterdomain.axes"(%arg0)
// CHECK-NEXT:    "iterdomain.loops"(%arg0, %[[AXES]]#1, %[[AXES]]#0) {bindings = ["block", "thread"], replayed}
!t = tensor<8x2xf32>
func.func @through_a_permute(%x: tensor<2x8xf32>) -> !t {
  %y = "iterdomain.permute"(%x) {order = [1, 0]} : (tensor<2x8xf32>) -> !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @through_a_broadcast
// CHECK:         "iterdomain.loops"(%arg1, %{{.*}}) {bindings = ["thread"], replayed}
!t = tensor<2x8xf32>
func.func @through_a_broadcast(%like: !t, %bias: tensor<8xf32>) -> !t {
  %i, %j = "iterdomain.axes"(%like) : (!t) -> (!id, !id)
  %y = "iterdomain.broadcast"(%bias, %i, %j) : (tensor<8xf32>, !id, !id) -> !t
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @stops_at_a_reshape
// CHECK-NOT:     replayed
// CHECK:         return
!t = tensor<2x8xf32>
func.func @stops_at_a_reshape(%x: tensor<16xf32>) -> !t {
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %rows = "iterdomain.make"(%c2) : (index) -> !id
  %cols = "iterdomain.make"(%c8) : (index) -> !id
  %y = "iterdomain.reshape"(%x, %rows, %cols) : (tensor<16xf32>, !id, !id) -> !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @has_its_own_loops
// CHECK:         "iterdomain.loops"(%arg0, {{.*}}) {bindings = ["serial", "serial"]}
// CHECK-NOT:     replayed
// CHECK:         return
!t = tensor<2x8xf32>
func.func @has_its_own_loops(%x: !t) -> !t {
  %y = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  "iterdomain.loops"(%x, %i, %j) {bindings = ["serial", "serial"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

func.func @unscheduled(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{--propagate-schedule found math.sin outside a kernel; run --fuse first}}
  %y = math.sin %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
