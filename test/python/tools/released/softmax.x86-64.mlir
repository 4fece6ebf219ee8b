// NEXT: --concretize=args=2x300 --simplify --decompose-reductions=target=x86-64 --fuse=target=x86-64 --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
#loc = loc(unknown)
module {
  func.func @softmax(%arg0: tensor<2x300xf32> loc(unknown)) -> tensor<2x300xf32> {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x300xf32>) -> tensor<2xf32> loc(#loc1)
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !iterdomain.id loc(#loc1)
    %c1 = arith.constant 1 : index loc(#loc1)
    %2 = "iterdomain.make"(%c1) : (index) -> !iterdomain.id loc(#loc1)
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !iterdomain.id, !iterdomain.id) -> tensor<2x1xf32> loc(#loc1)
    %c2 = arith.constant 2 : index loc(#loc1)
    %4 = "iterdomain.make"(%c2) : (index) -> !iterdomain.id loc(#loc1)
    %c300 = arith.constant 300 : index loc(#loc1)
    %5 = "iterdomain.make"(%c300) : (index) -> !iterdomain.id loc(#loc1)
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !iterdomain.id, !iterdomain.id) -> tensor<2x300xf32> loc(#loc1)
    %7 = arith.subf %arg0, %6 : tensor<2x300xf32> loc(#loc1)
    %8 = math.exp %7 : tensor<2x300xf32> loc(#loc1)
    %9 = "iterdomain.reduce"(%8) {axes = [1], kind = "sum"} : (tensor<2x300xf32>) -> tensor<2xf32> loc(#loc1)
    %10 = "iterdomain.axes"(%9) : (tensor<2xf32>) -> !iterdomain.id loc(#loc1)
    %11 = "iterdomain.reshape"(%9, %10, %2) : (tensor<2xf32>, !iterdomain.id, !iterdomain.id) -> tensor<2x1xf32> loc(#loc1)
    %12 = "iterdomain.broadcast"(%11, %4, %5) : (tensor<2x1xf32>, !iterdomain.id, !iterdomain.id) -> tensor<2x300xf32> loc(#loc1)
    %13 = arith.divf %8, %12 : tensor<2x300xf32> loc(#loc1)
    return %13 : tensor<2x300xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":7:0)
// -----
// NEXT: --simplify --decompose-reductions=target=x86-64 --fuse=target=x86-64 --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @softmax(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c300 = arith.constant 300 : index
    %5 = "iterdomain.make"(%c300) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x300xf32>
    %8 = math.exp %7 : tensor<2x300xf32>
    %9 = "iterdomain.reduce"(%8) {axes = [1], kind = "sum"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %10 = "iterdomain.axes"(%9) : (tensor<2xf32>) -> !id
    %11 = "iterdomain.reshape"(%9, %10, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %12 = "iterdomain.broadcast"(%11, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %13 = arith.divf %8, %12 : tensor<2x300xf32>
    return %13 : tensor<2x300xf32>
  }
}
// -----
// NEXT: --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @softmax(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> {
    %0 = call @softmax_0(%arg0) : (tensor<2x300xf32>) -> tensor<2x300xf32>
    return %0 : tensor<2x300xf32>
  }
  func.func private @softmax_0(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c300 = arith.constant 300 : index
    %5 = "iterdomain.make"(%c300) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x300xf32>
    %8 = math.exp %7 : tensor<2x300xf32>
    %9 = "iterdomain.reduce"(%8) {axes = [1], kind = "sum"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %10 = "iterdomain.axes"(%9) : (tensor<2xf32>) -> !id
    %11 = "iterdomain.reshape"(%9, %10, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %12 = "iterdomain.broadcast"(%11, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %13 = arith.divf %8, %12 : tensor<2x300xf32>
    return %13 : tensor<2x300xf32>
  }
}
// -----
// NEXT: --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @softmax(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> {
    %0 = call @softmax_0(%arg0) : (tensor<2x300xf32>) -> tensor<2x300xf32>
    return %0 : tensor<2x300xf32>
  }
  func.func private @softmax_0(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["staged math.exp [2x300] at released_programs.py:7: wanted at [i0, i1] and [i0, (0:300)], which differ on axis 1"]} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c300 = arith.constant 300 : index
    %5 = "iterdomain.make"(%c300) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x300xf32>
    %8 = math.exp %7 : tensor<2x300xf32>
    %9 = "iterdomain.stage"(%8) {memory = "shared", reason = "wanted at [i0, i1] and [i0, (0:300)], which differ on axis 1"} : (tensor<2x300xf32>) -> tensor<2x300xf32>
    %10 = "iterdomain.reduce"(%9) {axes = [1], kind = "sum"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %11 = "iterdomain.axes"(%10) : (tensor<2xf32>) -> !id
    %12 = "iterdomain.reshape"(%10, %11, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %13 = "iterdomain.broadcast"(%12, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %14 = arith.divf %9, %13 : tensor<2x300xf32>
    return %14 : tensor<2x300xf32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @softmax(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> {
    %0 = call @softmax_0(%arg0) : (tensor<2x300xf32>) -> tensor<2x300xf32>
    return %0 : tensor<2x300xf32>
  }
  func.func private @softmax_0(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 2,400 bytes and writes 2,400", "staged math.exp [2x300] at released_programs.py:7: wanted at [i0, i1] and [i0, (0:300)], which differ on axis 1"], iterdomain.schedule = "normalization"} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c300 = arith.constant 300 : index
    %5 = "iterdomain.make"(%c300) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x300xf32>
    %8 = math.exp %7 : tensor<2x300xf32>
    %9 = "iterdomain.stage"(%8) {memory = "shared", reason = "wanted at [i0, i1] and [i0, (0:300)], which differ on axis 1"} : (tensor<2x300xf32>) -> tensor<2x300xf32>
    %10 = "iterdomain.reduce"(%9) {axes = [1], kind = "sum"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %11 = "iterdomain.axes"(%10) : (tensor<2xf32>) -> !id
    %12 = "iterdomain.reshape"(%10, %11, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %13 = "iterdomain.broadcast"(%12, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %14 = arith.divf %9, %13 : tensor<2x300xf32>
    %15:2 = "iterdomain.axes"(%14) : (tensor<2x300xf32>) -> (!id, !id)
    %c16 = arith.constant 16 : index
    %16:2 = "iterdomain.split"(%15#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %15#0, %16#0, %16#1) {bindings = ["block", "serial", "vector"]} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %17:2 = "iterdomain.axes"(%9) : (tensor<2x300xf32>) -> (!id, !id)
    %c32 = arith.constant 32 : index
    %18:2 = "iterdomain.split"(%17#1, %c32) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%10, %17#0, %18#0, %18#1) {bindings = ["serial", "serial", "vector"]} : (tensor<2xf32>, !id, !id, !id) -> ()
    %19:2 = "iterdomain.split"(%17#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%9, %17#0, %19#0, %19#1) {bindings = ["serial", "serial", "vector"]} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %20:2 = "iterdomain.axes"(%arg0) : (tensor<2x300xf32>) -> (!id, !id)
    %21:2 = "iterdomain.split"(%20#1, %c32) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %20#0, %21#0, %21#1) {bindings = ["serial", "serial", "vector"]} : (tensor<2xf32>, !id, !id, !id) -> ()
    return %14 : tensor<2x300xf32>
  }
}
// -----
// NEXT: --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @softmax(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> {
    %0 = call @softmax_0(%arg0) : (tensor<2x300xf32>) -> tensor<2x300xf32>
    return %0 : tensor<2x300xf32>
  }
  func.func private @softmax_0(%arg0: tensor<2x300xf32>) -> tensor<2x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 2,400 bytes and writes 2,400", "staged math.exp [2x300] at released_programs.py:7: wanted at [i0, i1] and [i0, (0:300)], which differ on axis 1"], iterdomain.schedule = "normalization"} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c300 = arith.constant 300 : index
    %5 = "iterdomain.make"(%c300) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x300xf32>
    %8 = math.exp %7 : tensor<2x300xf32>
    %9 = "iterdomain.stage"(%8) {memory = "shared", reason = "wanted at [i0, i1] and [i0, (0:300)], which differ on axis 1"} : (tensor<2x300xf32>) -> tensor<2x300xf32>
    %10 = "iterdomain.reduce"(%9) {axes = [1], kind = "sum"} : (tensor<2x300xf32>) -> tensor<2xf32>
    %11 = "iterdomain.axes"(%10) : (tensor<2xf32>) -> !id
    %12 = "iterdomain.reshape"(%10, %11, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %13 = "iterdomain.broadcast"(%12, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x300xf32>
    %14 = arith.divf %9, %13 : tensor<2x300xf32>
    %15:2 = "iterdomain.axes"(%14) : (tensor<2x300xf32>) -> (!id, !id)
    %c16 = arith.constant 16 : index
    %16:2 = "iterdomain.split"(%15#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %15#0, %16#0, %16#1) {bindings = ["block", "serial", "vector"]} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %17:2 = "iterdomain.axes"(%9) : (tensor<2x300xf32>) -> (!id, !id)
    %c32 = arith.constant 32 : index
    %18:2 = "iterdomain.split"(%17#1, %c32) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%10, %17#0, %18#0, %18#1) {bindings = ["serial", "serial", "vector"]} : (tensor<2xf32>, !id, !id, !id) -> ()
    %19:2 = "iterdomain.split"(%17#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%9, %17#0, %19#0, %19#1) {bindings = ["serial", "serial", "vector"]} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %20:2 = "iterdomain.axes"(%arg0) : (tensor<2x300xf32>) -> (!id, !id)
    %21:2 = "iterdomain.split"(%20#1, %c32) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %20#0, %21#0, %21#1) {bindings = ["serial", "serial", "vector"]} : (tensor<2xf32>, !id, !id, !id) -> ()
    %22:2 = "iterdomain.axes"(%13) : (tensor<2x300xf32>) -> (!id, !id)
    %23:2 = "iterdomain.split"(%22#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%13, %22#0, %23#0, %23#1) {bindings = ["block", "serial", "vector"], replayed} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %24:2 = "iterdomain.axes"(%12) : (tensor<2x1xf32>) -> (!id, !id)
    "iterdomain.loops"(%12, %24#1, %24#0) {bindings = ["serial", "block"], replayed} : (tensor<2x1xf32>, !id, !id) -> ()
    %25:2 = "iterdomain.axes"(%8) : (tensor<2x300xf32>) -> (!id, !id)
    %26:2 = "iterdomain.split"(%25#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%8, %25#0, %26#0, %26#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %27:2 = "iterdomain.axes"(%7) : (tensor<2x300xf32>) -> (!id, !id)
    %28:2 = "iterdomain.split"(%27#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%7, %27#0, %28#0, %28#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %29:2 = "iterdomain.split"(%20#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %20#0, %29#0, %29#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %30:2 = "iterdomain.axes"(%6) : (tensor<2x300xf32>) -> (!id, !id)
    %31:2 = "iterdomain.split"(%30#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%6, %30#0, %31#0, %31#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<2x300xf32>, !id, !id, !id) -> ()
    %32:2 = "iterdomain.axes"(%3) : (tensor<2x1xf32>) -> (!id, !id)
    "iterdomain.loops"(%3, %32#1, %32#0) {bindings = ["serial", "serial"], replayed} : (tensor<2x1xf32>, !id, !id) -> ()
    return %14 : tensor<2x300xf32>
  }
}
