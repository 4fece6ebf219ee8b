// RUN: fuser-opt %s --split-input-file --verify-diagnostics --propagate-schedule | filecheck %s
// How loops pass through each kind of op. These functions are not fused, so every tensor shows as inlined.

!id = !iterdomain.id
// CHECK-LABEL: func.func @through_a_permute
// CHECK:         %[[T:.*]] = math.sin
// CHECK:         %[[AXES:.*]]:2 = "iterdomain.axes"(%[[T]])
// CHECK-NEXT:    "iterdomain.loops"(%[[T]], %[[AXES]]#1, %[[AXES]]#0) {bindings = ["block", "thread"], compute_at = -1
!t = tensor<8x2xf32>
func.func @through_a_permute(%x: tensor<2x8xf32>) -> !t {
  %t = math.sin %x : tensor<2x8xf32>
  %y = "iterdomain.permute"(%t) {order = [1, 0]} : (tensor<2x8xf32>) -> !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @through_a_broadcast
// CHECK:         %[[T:.*]] = math.sin
// CHECK:         "iterdomain.loops"(%[[T]], %{{.*}}) {bindings = ["thread"], compute_at = -1
!t = tensor<2x8xf32>
func.func @through_a_broadcast(%like: !t, %bias: tensor<8xf32>) -> !t {
  %t = math.sin %bias : tensor<8xf32>
  %i, %j = "iterdomain.axes"(%like) : (!t) -> (!id, !id)
  %y = "iterdomain.broadcast"(%t, %i, %j) : (tensor<8xf32>, !id, !id) -> !t
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @back_through_a_reshape
// CHECK:         %[[T:.*]] = math.sin
// CHECK-NEXT:    %[[FLAT:.*]] = "iterdomain.axes"(%[[T]])
// CHECK:         %[[PARTS:.*]]:2 = "iterdomain.split"(%[[FLAT]], %c8)
// CHECK:         "iterdomain.loops"(%[[T]], %[[PARTS]]#0, %[[PARTS]]#1) {bindings = ["block", "thread"], compute_at = -1
!t = tensor<2x8xf32>
func.func @back_through_a_reshape(%x: tensor<16xf32>) -> !t {
  %c2 = arith.constant 2 : index
  %c8 = arith.constant 8 : index
  %t = math.sin %x : tensor<16xf32>
  %rows = "iterdomain.make"(%c2) : (index) -> !id
  %cols = "iterdomain.make"(%c8) : (index) -> !id
  %y = "iterdomain.reshape"(%t, %rows, %cols) : (tensor<16xf32>, !id, !id) -> !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @forwards_through_a_reshape
// CHECK:         %[[Y:.*]] = "iterdomain.reshape"
// CHECK:         %[[FLAT:.*]] = "iterdomain.axes"(%[[Y]])
// CHECK:         %[[PARTS:.*]]:2 = "iterdomain.split"(%[[FLAT]], %c8)
// CHECK-NEXT:    "iterdomain.loops"(%[[Y]], %[[PARTS]]#0, %[[PARTS]]#1) {bindings = ["block", "thread"], compute_at = -1
!t = tensor<2x8xf32>
func.func @forwards_through_a_reshape(%x: !t) -> tensor<16xf32> {
  %t = math.sin %x : !t
  %i, %j = "iterdomain.axes"(%t) : (!t) -> (!id, !id)
  %flat = "iterdomain.merge"(%i, %j) : (!id, !id) -> !id
  %y = "iterdomain.reshape"(%t, %flat) : (!t, !id) -> tensor<16xf32>
  "iterdomain.loops"(%t, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  return %y : tensor<16xf32>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @has_its_own_loops
// CHECK:         "iterdomain.loops"({{.*}}) {bindings = ["serial", "serial"]}
// CHECK-NOT:     compute_at
// CHECK:         return
!t = tensor<2x8xf32>
func.func @has_its_own_loops(%x: !t) -> !t {
  %t = math.cos %x : !t
  %y = math.sin %t : !t
  %i, %j = "iterdomain.axes"(%y) : (!t) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %j) {bindings = ["block", "thread"]} : (!t, !id, !id) -> ()
  "iterdomain.loops"(%t, %i, %j) {bindings = ["serial", "serial"]} : (!t, !id, !id) -> ()
  return %y : !t
}

// -----

func.func @unscheduled(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{--propagate-schedule found math.sin outside a kernel; run --fuse first}}
  %y = math.sin %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
