// NEXT: --concretize=args=3x300 --simplify --decompose-reductions=target=x86-64 --fuse=target=x86-64 --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
#loc = loc(unknown)
module {
  func.func @blur(%arg0: tensor<3x300xf32> loc(unknown)) -> tensor<3x300xf32> {
    %0 = math.exp %arg0 : tensor<3x300xf32> loc(#loc1)
    %1 = math.tanh %0 : tensor<3x300xf32> loc(#loc1)
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %2:2 = "iterdomain.axes"(%1) : (tensor<3x300xf32>) -> (!iterdomain.id, !iterdomain.id) loc(#loc1)
    %c1 = arith.constant 1 : index loc(#loc1)
    %3 = "iterdomain.resize"(%2#1, %c1, %c1) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %4 = "iterdomain.pad"(%1, %cst, %2#0, %3) : (tensor<3x300xf32>, f32, !iterdomain.id, !iterdomain.id) -> tensor<3x302xf32> loc(#loc1)
    %5:2 = "iterdomain.axes"(%4) : (tensor<3x302xf32>) -> (!iterdomain.id, !iterdomain.id) loc(#loc2)
    %c-2 = arith.constant -2 : index loc(#loc2)
    %c0 = arith.constant 0 : index loc(#loc2)
    %6 = "iterdomain.resize"(%5#1, %c-2, %c0) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc2)
    %7 = "iterdomain.slice"(%4, %5#0, %6) : (tensor<3x302xf32>, !iterdomain.id, !iterdomain.id) -> tensor<3x300xf32> loc(#loc2)
    %8 = "iterdomain.resize"(%5#1, %c0, %c-2) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc2)
    %9 = "iterdomain.slice"(%4, %5#0, %8) : (tensor<3x302xf32>, !iterdomain.id, !iterdomain.id) -> tensor<3x300xf32> loc(#loc2)
    %10 = arith.addf %7, %9 : tensor<3x300xf32> loc(#loc2)
    %c-1 = arith.constant -1 : index loc(#loc2)
    %11 = "iterdomain.resize"(%5#1, %c-1, %c-1) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc2)
    %12 = "iterdomain.slice"(%4, %5#0, %11) : (tensor<3x302xf32>, !iterdomain.id, !iterdomain.id) -> tensor<3x300xf32> loc(#loc2)
    %13 = arith.addf %10, %12 : tensor<3x300xf32> loc(#loc2)
    return %13 : tensor<3x300xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":18:0)
#loc2 = loc("released_programs.py":19:0)
// -----
// NEXT: --simplify --decompose-reductions=target=x86-64 --fuse=target=x86-64 --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = math.exp %arg0 : tensor<3x300xf32>
    %1 = math.tanh %0 : tensor<3x300xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %2:2 = "iterdomain.axes"(%1) : (tensor<3x300xf32>) -> (!id, !id)
    %c1 = arith.constant 1 : index
    %3 = "iterdomain.resize"(%2#1, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    %4 = "iterdomain.pad"(%1, %cst, %2#0, %3) : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %5:2 = "iterdomain.axes"(%4) : (tensor<3x302xf32>) -> (!id, !id)
    %c-2 = arith.constant -2 : index
    %c0 = arith.constant 0 : index
    %6 = "iterdomain.resize"(%5#1, %c-2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %7 = "iterdomain.slice"(%4, %5#0, %6) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %8 = "iterdomain.resize"(%5#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %9 = "iterdomain.slice"(%4, %5#0, %8) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %10 = arith.addf %7, %9 : tensor<3x300xf32>
    %c-1 = arith.constant -1 : index
    %11 = "iterdomain.resize"(%5#1, %c-1, %c-1) {kind = "iteration"} : (!id, index, index) -> !id
    %12 = "iterdomain.slice"(%4, %5#0, %11) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %13 = arith.addf %10, %12 : tensor<3x300xf32>
    return %13 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --decompose-reductions=target=x86-64 --fuse=target=x86-64 --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = math.exp %arg0 : tensor<3x300xf32>
    %1 = math.tanh %0 : tensor<3x300xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %2:2 = "iterdomain.axes"(%1) : (tensor<3x300xf32>) -> (!id, !id)
    %c1 = arith.constant 1 : index
    %3 = "iterdomain.resize"(%2#1, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    %4 = "iterdomain.pad"(%1, %cst, %2#0, %3) : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %5:2 = "iterdomain.axes"(%4) : (tensor<3x302xf32>) -> (!id, !id)
    %c-2 = arith.constant -2 : index
    %c0 = arith.constant 0 : index
    %6 = "iterdomain.resize"(%5#1, %c-2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %7 = "iterdomain.slice"(%4, %5#0, %6) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %8 = "iterdomain.resize"(%5#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %9 = "iterdomain.slice"(%4, %5#0, %8) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %10 = arith.addf %7, %9 : tensor<3x300xf32>
    %11 = arith.addf %10, %1 : tensor<3x300xf32>
    return %11 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --recompute=target=x86-64 --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0 = math.exp %arg0 : tensor<3x300xf32>
    %1 = math.tanh %0 : tensor<3x300xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %2:2 = "iterdomain.axes"(%1) : (tensor<3x300xf32>) -> (!id, !id)
    %c1 = arith.constant 1 : index
    %3 = "iterdomain.resize"(%2#1, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    %4 = "iterdomain.pad"(%1, %cst, %2#0, %3) : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %5:2 = "iterdomain.axes"(%4) : (tensor<3x302xf32>) -> (!id, !id)
    %c-2 = arith.constant -2 : index
    %c0 = arith.constant 0 : index
    %6 = "iterdomain.resize"(%5#1, %c-2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %7 = "iterdomain.slice"(%4, %5#0, %6) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %8 = "iterdomain.resize"(%5#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %9 = "iterdomain.slice"(%4, %5#0, %8) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %10 = arith.addf %7, %9 : tensor<3x300xf32>
    %11 = arith.addf %10, %1 : tensor<3x300xf32>
    return %11 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --fuse-horizontal --schedule=target=x86-64 --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["staged math.tanh [3x300] at released_programs.py:18: wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"]} {
    %0 = math.exp %arg0 : tensor<3x300xf32>
    %1 = math.tanh %0 : tensor<3x300xf32>
    %2 = "iterdomain.stage"(%1) {memory = "shared", reason = "wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"} : (tensor<3x300xf32>) -> tensor<3x300xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3:2 = "iterdomain.axes"(%2) : (tensor<3x300xf32>) -> (!id, !id)
    %c1 = arith.constant 1 : index
    %4 = "iterdomain.resize"(%3#1, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.pad"(%2, %cst, %3#0, %4) {iterdomain.copy = 1 : i64} : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %6:2 = "iterdomain.axes"(%5) : (tensor<3x302xf32>) -> (!id, !id)
    %c-2 = arith.constant -2 : index
    %c0 = arith.constant 0 : index
    %7 = "iterdomain.resize"(%6#1, %c-2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %8 = "iterdomain.slice"(%5, %6#0, %7) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %9 = "iterdomain.pad"(%2, %cst, %3#0, %4) : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %10:2 = "iterdomain.axes"(%9) : (tensor<3x302xf32>) -> (!id, !id)
    %11 = "iterdomain.resize"(%10#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %12 = "iterdomain.slice"(%9, %10#0, %11) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %13 = arith.addf %8, %12 : tensor<3x300xf32>
    %14 = arith.addf %13, %2 : tensor<3x300xf32>
    return %14 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 3,600 bytes and writes 3,600", "staged math.tanh [3x300] at released_programs.py:18: wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"], iterdomain.schedule = "resize"} {
    %0 = math.exp %arg0 : tensor<3x300xf32>
    %1 = math.tanh %0 : tensor<3x300xf32>
    %2 = "iterdomain.stage"(%1) {memory = "shared", reason = "wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"} : (tensor<3x300xf32>) -> tensor<3x300xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3:2 = "iterdomain.axes"(%2) : (tensor<3x300xf32>) -> (!id, !id)
    %c1 = arith.constant 1 : index
    %4 = "iterdomain.resize"(%3#1, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.pad"(%2, %cst, %3#0, %4) {iterdomain.copy = 1 : i64} : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %6:2 = "iterdomain.axes"(%5) : (tensor<3x302xf32>) -> (!id, !id)
    %c-2 = arith.constant -2 : index
    %c0 = arith.constant 0 : index
    %7 = "iterdomain.resize"(%6#1, %c-2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %8 = "iterdomain.slice"(%5, %6#0, %7) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %9 = "iterdomain.pad"(%2, %cst, %3#0, %4) : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %10:2 = "iterdomain.axes"(%9) : (tensor<3x302xf32>) -> (!id, !id)
    %11 = "iterdomain.resize"(%10#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %12 = "iterdomain.slice"(%9, %10#0, %11) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %13 = arith.addf %8, %12 : tensor<3x300xf32>
    %14 = arith.addf %13, %2 : tensor<3x300xf32>
    %15:2 = "iterdomain.axes"(%14) : (tensor<3x300xf32>) -> (!id, !id)
    %c16 = arith.constant 16 : index
    %16:2 = "iterdomain.split"(%15#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %15#0, %16#0, %16#1) {bindings = ["serial", "serial", "vector"]} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %17:2 = "iterdomain.split"(%3#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%2, %3#0, %17#0, %17#1) {bindings = ["serial", "serial", "vector"]} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    return %14 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --lower-to-cpu=target=x86-64 --expand-arithmetic=target=x86-64
!id = !iterdomain.id
module {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 3,600 bytes and writes 3,600", "staged math.tanh [3x300] at released_programs.py:18: wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"], iterdomain.schedule = "resize"} {
    %0 = math.exp %arg0 : tensor<3x300xf32>
    %1 = math.tanh %0 : tensor<3x300xf32>
    %2 = "iterdomain.stage"(%1) {memory = "shared", reason = "wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"} : (tensor<3x300xf32>) -> tensor<3x300xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %3:2 = "iterdomain.axes"(%2) : (tensor<3x300xf32>) -> (!id, !id)
    %c1 = arith.constant 1 : index
    %4 = "iterdomain.resize"(%3#1, %c1, %c1) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.pad"(%2, %cst, %3#0, %4) {iterdomain.copy = 1 : i64} : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %6:2 = "iterdomain.axes"(%5) : (tensor<3x302xf32>) -> (!id, !id)
    %c-2 = arith.constant -2 : index
    %c0 = arith.constant 0 : index
    %7 = "iterdomain.resize"(%6#1, %c-2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %8 = "iterdomain.slice"(%5, %6#0, %7) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %9 = "iterdomain.pad"(%2, %cst, %3#0, %4) : (tensor<3x300xf32>, f32, !id, !id) -> tensor<3x302xf32>
    %10:2 = "iterdomain.axes"(%9) : (tensor<3x302xf32>) -> (!id, !id)
    %11 = "iterdomain.resize"(%10#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %12 = "iterdomain.slice"(%9, %10#0, %11) : (tensor<3x302xf32>, !id, !id) -> tensor<3x300xf32>
    %13 = arith.addf %8, %12 : tensor<3x300xf32>
    %14 = arith.addf %13, %2 : tensor<3x300xf32>
    %15:2 = "iterdomain.axes"(%14) : (tensor<3x300xf32>) -> (!id, !id)
    %c16 = arith.constant 16 : index
    %16:2 = "iterdomain.split"(%15#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %15#0, %16#0, %16#1) {bindings = ["serial", "serial", "vector"]} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %17:2 = "iterdomain.split"(%3#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%2, %3#0, %17#0, %17#1) {bindings = ["serial", "serial", "vector"]} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %18:2 = "iterdomain.axes"(%13) : (tensor<3x300xf32>) -> (!id, !id)
    %19:2 = "iterdomain.split"(%18#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%13, %18#0, %19#0, %19#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %20:2 = "iterdomain.axes"(%8) : (tensor<3x300xf32>) -> (!id, !id)
    %21:2 = "iterdomain.split"(%20#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%8, %20#0, %21#0, %21#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %22:2 = "iterdomain.axes"(%12) : (tensor<3x300xf32>) -> (!id, !id)
    %23:2 = "iterdomain.split"(%22#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%12, %22#0, %23#0, %23#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %24:2 = "iterdomain.split"(%10#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%9, %10#0, %24#0, %24#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x302xf32>, !id, !id, !id) -> ()
    %25:2 = "iterdomain.split"(%6#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%5, %6#0, %25#0, %25#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x302xf32>, !id, !id, !id) -> ()
    %26:2 = "iterdomain.axes"(%1) : (tensor<3x300xf32>) -> (!id, !id)
    %27:2 = "iterdomain.split"(%26#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%1, %26#0, %27#0, %27#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %28:2 = "iterdomain.axes"(%0) : (tensor<3x300xf32>) -> (!id, !id)
    %29:2 = "iterdomain.split"(%28#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %28#0, %29#0, %29#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    %30:2 = "iterdomain.axes"(%arg0) : (tensor<3x300xf32>) -> (!id, !id)
    %31:2 = "iterdomain.split"(%30#1, %c16) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %30#0, %31#0, %31#1) {bindings = ["serial", "serial", "vector"], replayed} : (tensor<3x300xf32>, !id, !id, !id) -> ()
    return %14 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --expand-arithmetic=target=x86-64
module attributes {iterdomain.target = "x86-64"} {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.kernel, iterdomain.notes = ["reads 3,600 bytes and writes 3,600", "staged math.tanh [3x300] at released_programs.py:18: wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"], iterdomain.schedule = "resize"} {
    %c1 = arith.constant 1 : index
    %c3648 = arith.constant 3648 : index
    %c34656 = arith.constant 34656 : index
    "iterdomain.launch"(%c1, %c3648, %c34656) {checks = [], code = "blur_kernel0", threads = 1 : i64} : (index, index, index) -> ()
    %0 = tensor.empty() : tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  module @cpu.kernels {
    func.func @blur_kernel0(%arg0: !llvm.ptr, %arg1: i64, %arg2: i64, %arg3: !llvm.ptr) {
      %c0_i64 = arith.constant 0 : i64
      %c1_i64 = arith.constant 1 : i64
      %c3_i64 = arith.constant 3 : i64
      %c19_i64 = arith.constant 19 : i64
      %c284_i64 = arith.constant 284 : i64
      %c16_i64 = arith.constant 16 : i64
      %c18_i64 = arith.constant 18 : i64
      %0 = llvm.getelementptr %arg0[%c0_i64] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      %1 = llvm.load %0 : !llvm.ptr -> !llvm.ptr
      %c1200_i64 = arith.constant 1200 : i64
      %c64_i64 = arith.constant 64 : i64
      %c299_i64 = arith.constant 299 : i64
      %c-16_i64 = arith.constant -16 : i64
      %c16777216_i64 = arith.constant 16777216 : i64
      %c-16777216_i64 = arith.constant -16777216 : i64
      %cst = arith.constant dense<[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]> : vector<16xi32>
      %cst_0 = arith.constant 0.000000e+00 : f32
      %c283_i64 = arith.constant 283 : i64
      %c4_i64 = arith.constant 4 : i64
      %c-4_i64 = arith.constant -4 : i64
      %2 = llvm.getelementptr %arg0[%c1_i64] : (!llvm.ptr, i64) -> !llvm.ptr, i64
      %3 = llvm.load %2 : !llvm.ptr -> !llvm.ptr
      %c298_i64 = arith.constant 298 : i64
      %c-1_i64 = arith.constant -1 : i64
      %cst_1 = arith.constant dense<[0, -1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11, -12, -13, -14, -15]> : vector<16xi32>
      %true = arith.constant true
      scf.for %arg4 = %arg1 to %arg2 step %c1_i64  : i64 {
        scf.for %arg5 = %c0_i64 to %c3_i64 step %c1_i64  : i64 {
          %4 = scf.while (%arg6 = %c0_i64) : (i64) -> i64 {
            %5 = arith.cmpi slt, %arg6, %c19_i64 : i64
            scf.condition(%5) %arg6 : i64
          } do {
          ^bb0(%arg6: i64):
            %5 = arith.muli %c16_i64, %arg6 : i64
            %6 = arith.cmpi sge, %c284_i64, %5 : i64
            %7 = scf.if %6 -> (i64) {
              scf.for %arg7 = %arg6 to %c18_i64 step %c1_i64  : i64 {
                %10 = arith.muli %c1200_i64, %arg5 : i64
                %11 = arith.muli %c64_i64, %arg7 : i64
                %12 = arith.addi %10, %11 : i64
                %13 = llvm.getelementptr %1[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                %14 = llvm.load %13 {alignment = 16 : i64} : !llvm.ptr -> vector<16xf32>
                %15 = math.exp %14 : vector<16xf32>
                %16 = math.tanh %15 : vector<16xf32>
                %17 = llvm.getelementptr %arg3[%12] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                llvm.store %16, %17 {alignment = 16 : i64} : vector<16xf32>, !llvm.ptr
              }
              scf.yield %c18_i64 : i64
            } else {
              scf.yield %arg6 : i64
            }
            %8 = arith.cmpi eq, %7, %arg6 : i64
            %9 = scf.if %8 -> (i64) {
              %10 = arith.muli %c-16_i64, %arg6 : i64
              %11 = arith.addi %c299_i64, %10 : i64
              %12 = arith.minsi %11, %c16777216_i64 : i64
              %13 = arith.maxsi %12, %c-16777216_i64 : i64
              %14 = arith.trunci %13 : i64 to i32
              %15 = vector.broadcast %14 : i32 to vector<16xi32>
              %16 = arith.cmpi sge, %15, %cst : vector<16xi32>
              %17 = arith.muli %c1200_i64, %arg5 : i64
              %18 = arith.muli %c64_i64, %arg6 : i64
              %19 = arith.addi %17, %18 : i64
              %20 = llvm.getelementptr %1[%19] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              %21 = vector.broadcast %cst_0 : f32 to vector<16xf32>
              %22 = llvm.intr.masked.load %20, %16, %21 {alignment = 4 : i32} : (!llvm.ptr, vector<16xi1>, vector<16xf32>) -> vector<16xf32>
              %23 = llvm.freeze %22 : vector<16xf32>
              %24 = math.exp %23 : vector<16xf32>
              %25 = math.tanh %24 : vector<16xf32>
              %26 = llvm.getelementptr %arg3[%19] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              llvm.intr.masked.store %25, %26, %16 {alignment = 4 : i32} : vector<16xf32>, vector<16xi1> into !llvm.ptr
              %27 = arith.addi %arg6, %c1_i64 : i64
              scf.yield %27 : i64
            } else {
              scf.yield %7 : i64
            }
            scf.yield %9 : i64
          }
        }
        scf.for %arg5 = %c0_i64 to %c3_i64 step %c1_i64  : i64 {
          %4 = scf.while (%arg6 = %c0_i64) : (i64) -> i64 {
            %5 = arith.cmpi slt, %arg6, %c19_i64 : i64
            scf.condition(%5) %arg6 : i64
          } do {
          ^bb0(%arg6: i64):
            %5 = arith.muli %c16_i64, %arg6 : i64
            %6 = arith.cmpi sge, %5, %c1_i64 : i64
            %7 = arith.cmpi sge, %c283_i64, %5 : i64
            %8 = arith.andi %6, %7 : i1
            %9 = scf.if %8 -> (i64) {
              scf.for %arg7 = %arg6 to %c18_i64 step %c1_i64  : i64 {
                %12 = arith.muli %c1200_i64, %arg5 : i64
                %13 = arith.muli %c64_i64, %arg7 : i64
                %14 = arith.addi %12, %13 : i64
                %15 = llvm.getelementptr %arg3[%14] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                %16 = llvm.getelementptr %15[%c4_i64] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                %17 = llvm.load %16 {alignment = 4 : i64} : !llvm.ptr -> vector<16xf32>
                %18 = llvm.getelementptr %arg3[%14] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                %19 = llvm.getelementptr %18[%c-4_i64] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                %20 = llvm.load %19 {alignment = 4 : i64} : !llvm.ptr -> vector<16xf32>
                %21 = arith.addf %17, %20 : vector<16xf32>
                %22 = llvm.getelementptr %arg3[%14] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                %23 = llvm.load %22 {alignment = 16 : i64} : !llvm.ptr -> vector<16xf32>
                %24 = arith.addf %21, %23 : vector<16xf32>
                %25 = llvm.getelementptr %3[%14] : (!llvm.ptr, i64) -> !llvm.ptr, i8
                llvm.store %24, %25 {alignment = 16 : i64} : vector<16xf32>, !llvm.ptr
              }
              scf.yield %c18_i64 : i64
            } else {
              scf.yield %arg6 : i64
            }
            %10 = arith.cmpi eq, %9, %arg6 : i64
            %11 = scf.if %10 -> (i64) {
              %12 = arith.muli %c-16_i64, %arg6 : i64
              %13 = arith.addi %c299_i64, %12 : i64
              %14 = arith.minsi %13, %c16777216_i64 : i64
              %15 = arith.maxsi %14, %c-16777216_i64 : i64
              %16 = arith.trunci %15 : i64 to i32
              %17 = vector.broadcast %16 : i32 to vector<16xi32>
              %18 = arith.cmpi sge, %17, %cst : vector<16xi32>
              %19 = arith.addi %c298_i64, %12 : i64
              %20 = arith.minsi %19, %c16777216_i64 : i64
              %21 = arith.maxsi %20, %c-16777216_i64 : i64
              %22 = arith.trunci %21 : i64 to i32
              %23 = vector.broadcast %22 : i32 to vector<16xi32>
              %24 = arith.cmpi sge, %23, %cst : vector<16xi32>
              %25 = arith.andi %18, %24 : vector<16xi1>
              %26 = arith.muli %c1200_i64, %arg5 : i64
              %27 = arith.muli %c64_i64, %arg6 : i64
              %28 = arith.addi %26, %27 : i64
              %29 = llvm.getelementptr %arg3[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              %30 = llvm.getelementptr %29[%c4_i64] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              %31 = vector.broadcast %cst_0 : f32 to vector<16xf32>
              %32 = llvm.intr.masked.load %30, %25, %31 {alignment = 4 : i32} : (!llvm.ptr, vector<16xi1>, vector<16xf32>) -> vector<16xf32>
              %33 = llvm.freeze %32 : vector<16xf32>
              %34 = arith.select %24, %33, %31 : vector<16xi1>, vector<16xf32>
              %35 = arith.addi %c-1_i64, %5 : i64
              %36 = arith.minsi %35, %c16777216_i64 : i64
              %37 = arith.maxsi %36, %c-16777216_i64 : i64
              %38 = arith.trunci %37 : i64 to i32
              %39 = vector.broadcast %38 : i32 to vector<16xi32>
              %40 = arith.cmpi sge, %39, %cst_1 : vector<16xi32>
              %41 = arith.andi %18, %40 : vector<16xi1>
              %42 = llvm.getelementptr %arg3[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              %43 = llvm.getelementptr %42[%c-4_i64] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              %44 = llvm.intr.masked.load %43, %41, %31 {alignment = 4 : i32} : (!llvm.ptr, vector<16xi1>, vector<16xf32>) -> vector<16xf32>
              %45 = llvm.freeze %44 : vector<16xf32>
              %46 = arith.select %40, %45, %31 : vector<16xi1>, vector<16xf32>
              %47 = arith.addf %34, %46 : vector<16xf32>
              %48 = llvm.getelementptr %arg3[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              %49 = llvm.intr.masked.load %48, %18, %31 {alignment = 4 : i32} : (!llvm.ptr, vector<16xi1>, vector<16xf32>) -> vector<16xf32>
              %50 = llvm.freeze %49 : vector<16xf32>
              %51 = arith.addf %47, %50 : vector<16xf32>
              %52 = llvm.getelementptr %3[%28] : (!llvm.ptr, i64) -> !llvm.ptr, i8
              llvm.intr.masked.store %51, %52, %18 {alignment = 4 : i32} : vector<16xf32>, vector<16xi1> into !llvm.ptr
              %53 = arith.addi %arg6, %c1_i64 : i64
              scf.yield %53 : i64
            } else {
              scf.yield %9 : i64
            }
            scf.yield %11 : i64
          }
        }
      }
      return
    }
  }
}
