// RUN: fuser-opt %s --split-input-file --fuse --propagate-schedule | filecheck %s
// RUN: fuser-opt %s --split-input-file --fuse --schedule=target=sm_80 --propagate-schedule --lower-to-gpu \
// RUN:   | filecheck %s --check-prefix=CODE
// Three schedules of y = pad(sin(x)). test_propagation.py runs each, and compares it with NumPy.

!id = !iterdomain.id
!t = tensor<64x96xf32>
!y = tensor<64x98xf32>
// The split and the binding reach the sine on its resized axis. Each thread computes what it needs itself.
// CHECK-LABEL: func.func private @from_the_consumer_0
// CHECK:         %[[T:.*]] = math.sin
// CHECK:         %[[AXES:.*]]:2 = "iterdomain.axes"(%[[T]])
// CHECK:         %[[WIDE:.*]] = "iterdomain.resize"(%[[AXES]]#1, %c1, %c1)
// CHECK:         "iterdomain.loops"
// CHECK-NEXT:    %[[PARTS:.*]]:2 = "iterdomain.split"(%[[WIDE]], %c32)
// CHECK-NEXT:    "iterdomain.loops"(%[[T]], %[[AXES]]#0, %[[PARTS]]#0, %[[PARTS]]#1)
// CHECK-SAME:      {bindings = ["block", "serial", "thread"], compute_at = -1 : i64}
// CODE-LABEL:  gpu.func @from_the_consumer_kernel0
// CODE-NOT:      gpu.barrier
// CODE:          gpu.return
func.func @from_the_consumer(%x: !t) -> !y {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0.0 : f32
  %t = math.sin %x : !t
  %rows, %cols = "iterdomain.axes"(%t) : (!t) -> (!id, !id)
  %wide = "iterdomain.resize"(%cols, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  %y = "iterdomain.pad"(%t, %zero, %rows, %wide) : (!t, f32, !id, !id) -> !y
  %i, %j = "iterdomain.axes"(%y) : (!y) -> (!id, !id)
  %outer, %inner = "iterdomain.split"(%j, %c32) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%y, %i, %outer, %inner) {bindings = ["block", "serial", "thread"]} : (!y, !id, !id, !id) -> ()
  return %y : !y
}

// -----

!id = !iterdomain.id
!t = tensor<64x96xf32>
!y = tensor<64x98xf32>
// The split and the binding reach the pad. Its thread j needs the sine of thread j - 1.
// CHECK-LABEL: func.func private @threads_along_the_pad_0
// CHECK:         %[[T:.*]] = "iterdomain.stage"(%{{.*}}) {memory = "shared"
// CHECK:         %[[Y:.*]] = "iterdomain.pad"(%[[T]],
// CHECK-NEXT:    %[[AXES:.*]]:2 = "iterdomain.axes"(%[[Y]])
// CHECK:         %[[PARTS:.*]]:2 = "iterdomain.split"(%[[AXES]]#1, %c32)
// CHECK-NEXT:    "iterdomain.loops"(%[[Y]], %[[AXES]]#0, %[[PARTS]]#0, %[[PARTS]]#1)
// CHECK-SAME:      {bindings = ["block", "serial", "thread"]}
// CHECK:         "iterdomain.loops"(%[[T]], {{.*}}) {bindings = ["serial", "serial", "thread"], compute_at = 0 : i64}
// CODE-LABEL:  gpu.func @threads_along_the_pad_kernel0
// CODE:          math.sin
// CODE:          llvm.store {{.*}} !llvm.ptr<3>
// CODE:          gpu.barrier
// CODE:          llvm.load {{.*}} !llvm.ptr<3>
func.func @threads_along_the_pad(%x: !t) -> !y {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0.0 : f32
  %t = math.sin %x : !t
  %rows, %cols = "iterdomain.axes"(%t) : (!t) -> (!id, !id)
  %wide = "iterdomain.resize"(%cols, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  %y = "iterdomain.pad"(%t, %zero, %rows, %wide) : (!t, f32, !id, !id) -> !y
  %outer, %inner = "iterdomain.split"(%cols, %c32) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%t, %rows, %outer, %inner) {bindings = ["block", "serial", "thread"]} : (!t, !id, !id, !id) -> ()
  return %y : !y
}

// -----

!id = !iterdomain.id
!t = tensor<64x96xf32>
!y = tensor<64x98xf32>
// Here the threads take rows, which the pad leaves alone, so each keeps its own sines.
// CHECK-LABEL: func.func private @threads_across_the_pad_0
// CHECK:         %[[T:.*]] = "iterdomain.stage"(%{{.*}}) {memory = "registers"
// CHECK:         %[[Y:.*]] = "iterdomain.pad"(%[[T]],
// CHECK-NEXT:    %[[AXES:.*]]:2 = "iterdomain.axes"(%[[Y]])
// CHECK:         %[[PARTS:.*]]:2 = "iterdomain.split"(%[[AXES]]#0, %c32)
// CHECK-NEXT:    "iterdomain.loops"(%[[Y]], %[[PARTS]]#0, %[[AXES]]#1, %[[PARTS]]#1)
// CHECK-SAME:      {bindings = ["block", "serial", "thread"]}
// CHECK:         "iterdomain.loops"({{.*}}) {bindings = ["block", "serial", "thread"], compute_at = -1 : i64}
// CODE-LABEL:  gpu.func @threads_across_the_pad_kernel0
// CODE-NOT:      {{gpu.barrier|ptr<3>}}
// CODE:          gpu.return
func.func @threads_across_the_pad(%x: !t) -> !y {
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  %zero = arith.constant 0.0 : f32
  %t = math.sin %x : !t
  %rows, %cols = "iterdomain.axes"(%t) : (!t) -> (!id, !id)
  %wide = "iterdomain.resize"(%cols, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  %y = "iterdomain.pad"(%t, %zero, %rows, %wide) : (!t, f32, !id, !id) -> !y
  %outer, %inner = "iterdomain.split"(%rows, %c32) : (!id, index) -> (!id, !id)
  "iterdomain.loops"(%t, %outer, %cols, %inner) {bindings = ["block", "serial", "thread"]} : (!t, !id, !id, !id) -> ()
  return %y : !y
}
