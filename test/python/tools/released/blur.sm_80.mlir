// NEXT: --concretize=args=3x300 --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
// NEXT: --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
// NEXT: --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
// NEXT: --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
// NEXT: --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
// NEXT: --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
    %16 = "iterdomain.merge"(%15#0, %15#1) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %17:2 = "iterdomain.split"(%16, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %17#0, %17#1) {bindings = ["serial", "thread"]} : (tensor<3x300xf32>, !id, !id) -> ()
    %18 = "iterdomain.merge"(%3#0, %3#1) : (!id, !id) -> !id
    %19:2 = "iterdomain.split"(%18, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%2, %19#0, %19#1) {bindings = ["serial", "thread"]} : (tensor<3x300xf32>, !id, !id) -> ()
    return %14 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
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
    %16 = "iterdomain.merge"(%15#0, %15#1) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %17:2 = "iterdomain.split"(%16, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %17#0, %17#1) {bindings = ["serial", "thread"]} : (tensor<3x300xf32>, !id, !id) -> ()
    %18 = "iterdomain.merge"(%3#0, %3#1) : (!id, !id) -> !id
    %19:2 = "iterdomain.split"(%18, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%2, %19#0, %19#1) {bindings = ["serial", "thread"]} : (tensor<3x300xf32>, !id, !id) -> ()
    %20:2 = "iterdomain.axes"(%13) : (tensor<3x300xf32>) -> (!id, !id)
    %21 = "iterdomain.merge"(%20#0, %20#1) : (!id, !id) -> !id
    %22:2 = "iterdomain.split"(%21, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%13, %22#0, %22#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x300xf32>, !id, !id) -> ()
    %23:2 = "iterdomain.axes"(%8) : (tensor<3x300xf32>) -> (!id, !id)
    %24 = "iterdomain.merge"(%23#0, %23#1) : (!id, !id) -> !id
    %25:2 = "iterdomain.split"(%24, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%8, %25#0, %25#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x300xf32>, !id, !id) -> ()
    %26:2 = "iterdomain.axes"(%12) : (tensor<3x300xf32>) -> (!id, !id)
    %27 = "iterdomain.merge"(%26#0, %26#1) : (!id, !id) -> !id
    %28:2 = "iterdomain.split"(%27, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%12, %28#0, %28#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x300xf32>, !id, !id) -> ()
    %29 = "iterdomain.merge"(%10#0, %10#1) : (!id, !id) -> !id
    %30:2 = "iterdomain.split"(%29, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%9, %30#0, %30#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x302xf32>, !id, !id) -> ()
    %31 = "iterdomain.merge"(%6#0, %6#1) : (!id, !id) -> !id
    %32:2 = "iterdomain.split"(%31, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%5, %32#0, %32#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x302xf32>, !id, !id) -> ()
    %33:2 = "iterdomain.axes"(%1) : (tensor<3x300xf32>) -> (!id, !id)
    %34 = "iterdomain.merge"(%33#0, %33#1) : (!id, !id) -> !id
    %35:2 = "iterdomain.split"(%34, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%1, %35#0, %35#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x300xf32>, !id, !id) -> ()
    %36:2 = "iterdomain.axes"(%0) : (tensor<3x300xf32>) -> (!id, !id)
    %37 = "iterdomain.merge"(%36#0, %36#1) : (!id, !id) -> !id
    %38:2 = "iterdomain.split"(%37, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %38#0, %38#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x300xf32>, !id, !id) -> ()
    %39:2 = "iterdomain.axes"(%arg0) : (tensor<3x300xf32>) -> (!id, !id)
    %40 = "iterdomain.merge"(%39#0, %39#1) : (!id, !id) -> !id
    %41:2 = "iterdomain.split"(%40, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %41#0, %41#1) {bindings = ["serial", "thread"], replayed} : (tensor<3x300xf32>, !id, !id) -> ()
    return %14 : tensor<3x300xf32>
  }
}
// -----
// NEXT: --expand-arithmetic=target=sm_80
module attributes {iterdomain.target = "sm_80"} {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.kernel, iterdomain.notes = ["reads 3,600 bytes and writes 3,600", "staged math.tanh [3x300] at released_programs.py:18: wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"], iterdomain.schedule = "resize"} {
    %c1 = arith.constant 1 : index
    %c3600 = arith.constant 3600 : index
    %c160 = arith.constant 160 : index
    "iterdomain.launch"(%c1, %c3600, %c160) {checks = [], code = "blur_kernel0", threads = 128 : i64} : (index, index, index) -> ()
    %0 = tensor.empty() : tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  gpu.module @blur_kernel0_code {
    llvm.mlir.global external @shared_memory() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
    gpu.func @blur_kernel0(%arg0: !llvm.ptr<1> {llvm.noalias, llvm.readonly}, %arg1: !llvm.ptr<1> {llvm.noalias}) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c128_i32 = arith.constant 128 : i32
      %c7_i32 = arith.constant 7 : i32
      %c131_i32 = arith.constant 131 : i32
      %c-1_i32 = arith.constant -1 : i32
      %c4_i32 = arith.constant 4 : i32
      %c512_i32 = arith.constant 512 : i32
      %0 = llvm.mlir.addressof @shared_memory : !llvm.ptr<3>
      %1 = llvm.inline_asm "mov.b64 $0, $1;", "=l,l" %0 : (!llvm.ptr<3>) -> !llvm.ptr<3>
      %false = arith.constant false
      %true = arith.constant true
      %c300_i32 = arith.constant 300 : i32
      %c298_i32 = arith.constant 298 : i32
      %c-4_i32 = arith.constant -4 : i32
      %cst = arith.constant 0.000000e+00 : f32
      %true_0 = arith.constant true
      %block_id_x = gpu.block_id  x
      %2 = arith.index_cast %block_id_x : index to i32
      %thread_id_x = gpu.thread_id  x
      %3 = arith.index_cast %thread_id_x : index to i32
      %4 = arith.subi %2, %c0_i32 : i32
      %5 = arith.remui %3, %c128_i32 : i32
      %6 = arith.muli %c-1_i32, %5 : i32
      %7 = arith.addi %c131_i32, %6 : i32
      %8 = arith.shrsi %7, %c7_i32 : i32
      %9 = arith.addi %c7_i32, %8 : i32
      scf.for %arg2 = %c0_i32 to %9 step %c1_i32  : i32 {
        %10 = arith.muli %c4_i32, %5 : i32
        %11 = arith.muli %c512_i32, %arg2 : i32
        %12 = arith.addi %10, %11 : i32
        %13 = llvm.getelementptr %arg0[%12] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
        %14 = llvm.load %13 {alignment = 4 : i64} : !llvm.ptr<1> -> f32
        %15 = math.exp %14 : f32
        %16 = math.tanh %15 : f32
        %17 = llvm.getelementptr %1[%12] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
        llvm.store %16, %17 {alignment = 4 : i64} : f32, !llvm.ptr<3>
      }
      gpu.barrier
      scf.for %arg2 = %c0_i32 to %9 step %c1_i32  : i32 {
        %10 = arith.muli %c128_i32, %arg2 : i32
        %11 = arith.addi %5, %10 : i32
        %12 = arith.divui %11, %c300_i32 : i32
        %13 = arith.muli %12, %c300_i32 : i32
        %14 = arith.subi %11, %13 : i32
        %15 = arith.cmpi sge, %14, %c1_i32 : i32
        %16 = arith.cmpi sge, %c298_i32, %14 : i32
        %17 = arith.andi %15, %16 : i1
        %18 = scf.if %17 -> (i1) {
          %20 = arith.muli %c4_i32, %5 : i32
          %21 = arith.muli %c512_i32, %arg2 : i32
          %22 = arith.addi %20, %21 : i32
          %23 = llvm.getelementptr %1[%22] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %24 = llvm.getelementptr %23[%c4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %25 = llvm.load %24 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %26 = llvm.getelementptr %1[%22] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %27 = llvm.getelementptr %26[%c-4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %28 = llvm.load %27 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %29 = arith.addf %25, %28 : f32
          %30 = llvm.getelementptr %1[%22] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %31 = llvm.load %30 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %32 = arith.addf %29, %31 : f32
          %33 = llvm.getelementptr %arg1[%22] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
          llvm.store %32, %33 {alignment = 4 : i64} : f32, !llvm.ptr<1>
          scf.yield %true : i1
        } else {
          scf.yield %false : i1
        }
        %19 = arith.cmpi eq, %18, %false : i1
        scf.if %19 {
          %20 = scf.if %16 -> (f32) {
            %32 = arith.muli %c4_i32, %5 : i32
            %33 = arith.muli %c512_i32, %arg2 : i32
            %34 = arith.addi %32, %33 : i32
            %35 = llvm.getelementptr %1[%34] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %36 = llvm.getelementptr %35[%c4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %37 = llvm.load %36 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
            scf.yield %37 : f32
          } else {
            scf.yield %cst : f32
          }
          %21 = arith.select %16, %20, %cst : f32
          %22 = scf.if %15 -> (f32) {
            %32 = arith.muli %c4_i32, %5 : i32
            %33 = arith.muli %c512_i32, %arg2 : i32
            %34 = arith.addi %32, %33 : i32
            %35 = llvm.getelementptr %1[%34] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %36 = llvm.getelementptr %35[%c-4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %37 = llvm.load %36 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
            scf.yield %37 : f32
          } else {
            scf.yield %cst : f32
          }
          %23 = arith.select %15, %22, %cst : f32
          %24 = arith.addf %21, %23 : f32
          %25 = arith.muli %c4_i32, %5 : i32
          %26 = arith.muli %c512_i32, %arg2 : i32
          %27 = arith.addi %25, %26 : i32
          %28 = llvm.getelementptr %1[%27] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %29 = llvm.load %28 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %30 = arith.addf %24, %29 : f32
          %31 = llvm.getelementptr %arg1[%27] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
          llvm.store %30, %31 {alignment = 4 : i64} : f32, !llvm.ptr<1>
        }
      }
      gpu.return
    }
  }
}
// -----
// NEXT:
module attributes {iterdomain.target = "sm_80"} {
  func.func @blur(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> {
    %0 = call @blur_0(%arg0) : (tensor<3x300xf32>) -> tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  func.func private @blur_0(%arg0: tensor<3x300xf32>) -> tensor<3x300xf32> attributes {iterdomain.kernel, iterdomain.notes = ["reads 3,600 bytes and writes 3,600", "staged math.tanh [3x300] at released_programs.py:18: wanted at [i0, i1] and [i0, i1 - 1] and [i0, i1 + 1], which differ on axis 1"], iterdomain.schedule = "resize"} {
    %c1 = arith.constant 1 : index
    %c3600 = arith.constant 3600 : index
    %c160 = arith.constant 160 : index
    "iterdomain.launch"(%c1, %c3600, %c160) {checks = [], code = "blur_kernel0", threads = 128 : i64} : (index, index, index) -> ()
    %0 = tensor.empty() : tensor<3x300xf32>
    return %0 : tensor<3x300xf32>
  }
  gpu.module @blur_kernel0_code {
    llvm.mlir.global external @shared_memory() {addr_space = 3 : i32, alignment = 16 : i64} : !llvm.array<0 x i8>
    gpu.func @blur_kernel0(%arg0: !llvm.ptr<1> {llvm.noalias, llvm.readonly}, %arg1: !llvm.ptr<1> {llvm.noalias}) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c128_i32 = arith.constant 128 : i32
      %c7_i32 = arith.constant 7 : i32
      %c131_i32 = arith.constant 131 : i32
      %c-1_i32 = arith.constant -1 : i32
      %c4_i32 = arith.constant 4 : i32
      %c512_i32 = arith.constant 512 : i32
      %0 = llvm.mlir.addressof @shared_memory : !llvm.ptr<3>
      %1 = llvm.inline_asm "mov.b64 $0, $1;", "=l,l" %0 : (!llvm.ptr<3>) -> !llvm.ptr<3>
      %false = arith.constant false
      %true = arith.constant true
      %c300_i32 = arith.constant 300 : i32
      %c298_i32 = arith.constant 298 : i32
      %c-4_i32 = arith.constant -4 : i32
      %cst = arith.constant 0.000000e+00 : f32
      %true_0 = arith.constant true
      %block_id_x = gpu.block_id  x
      %2 = arith.index_cast %block_id_x : index to i32
      %thread_id_x = gpu.thread_id  x
      %3 = arith.index_cast %thread_id_x : index to i32
      %4 = arith.subi %2, %c0_i32 : i32
      %5 = arith.remui %3, %c128_i32 : i32
      %6 = arith.muli %c-1_i32, %5 : i32
      %7 = arith.addi %c131_i32, %6 : i32
      %8 = arith.shrsi %7, %c7_i32 : i32
      %9 = arith.addi %c7_i32, %8 : i32
      scf.for %arg2 = %c0_i32 to %9 step %c1_i32  : i32 {
        %10 = arith.muli %c4_i32, %5 : i32
        %11 = arith.muli %c512_i32, %arg2 : i32
        %12 = arith.addi %10, %11 : i32
        %13 = llvm.getelementptr %arg0[%12] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
        %14 = llvm.load %13 {alignment = 4 : i64} : !llvm.ptr<1> -> f32
        %15 = func.call @fuser_exp_f32(%14) : (f32) -> f32
        %16 = func.call @fuser_tanh_f32(%15) : (f32) -> f32
        %17 = llvm.getelementptr %1[%12] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
        llvm.store %16, %17 {alignment = 4 : i64} : f32, !llvm.ptr<3>
      }
      gpu.barrier
      scf.for %arg2 = %c0_i32 to %9 step %c1_i32  : i32 {
        %10 = arith.muli %c128_i32, %arg2 : i32
        %11 = arith.addi %5, %10 : i32
        %12 = arith.divui %11, %c300_i32 : i32
        %13 = arith.muli %12, %c300_i32 : i32
        %14 = arith.subi %11, %13 : i32
        %15 = arith.cmpi sge, %14, %c1_i32 : i32
        %16 = arith.cmpi sge, %c298_i32, %14 : i32
        %17 = arith.andi %15, %16 : i1
        %18 = scf.if %17 -> (i1) {
          %20 = arith.muli %c4_i32, %5 : i32
          %21 = arith.muli %c512_i32, %arg2 : i32
          %22 = arith.addi %20, %21 : i32
          %23 = llvm.getelementptr %1[%22] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %24 = llvm.getelementptr %23[%c4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %25 = llvm.load %24 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %26 = llvm.getelementptr %1[%22] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %27 = llvm.getelementptr %26[%c-4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %28 = llvm.load %27 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %29 = arith.addf %25, %28 : f32
          %30 = llvm.getelementptr %1[%22] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %31 = llvm.load %30 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %32 = arith.addf %29, %31 : f32
          %33 = llvm.getelementptr %arg1[%22] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
          llvm.store %32, %33 {alignment = 4 : i64} : f32, !llvm.ptr<1>
          scf.yield %true : i1
        } else {
          scf.yield %false : i1
        }
        %19 = arith.cmpi eq, %18, %false : i1
        scf.if %19 {
          %20 = scf.if %16 -> (f32) {
            %32 = arith.muli %c4_i32, %5 : i32
            %33 = arith.muli %c512_i32, %arg2 : i32
            %34 = arith.addi %32, %33 : i32
            %35 = llvm.getelementptr %1[%34] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %36 = llvm.getelementptr %35[%c4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %37 = llvm.load %36 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
            scf.yield %37 : f32
          } else {
            scf.yield %cst : f32
          }
          %21 = arith.select %16, %20, %cst : f32
          %22 = scf.if %15 -> (f32) {
            %32 = arith.muli %c4_i32, %5 : i32
            %33 = arith.muli %c512_i32, %arg2 : i32
            %34 = arith.addi %32, %33 : i32
            %35 = llvm.getelementptr %1[%34] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %36 = llvm.getelementptr %35[%c-4_i32] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
            %37 = llvm.load %36 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
            scf.yield %37 : f32
          } else {
            scf.yield %cst : f32
          }
          %23 = arith.select %15, %22, %cst : f32
          %24 = arith.addf %21, %23 : f32
          %25 = arith.muli %c4_i32, %5 : i32
          %26 = arith.muli %c512_i32, %arg2 : i32
          %27 = arith.addi %25, %26 : i32
          %28 = llvm.getelementptr %1[%27] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
          %29 = llvm.load %28 {alignment = 4 : i64} : !llvm.ptr<3> -> f32
          %30 = arith.addf %24, %29 : f32
          %31 = llvm.getelementptr %arg1[%27] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
          llvm.store %30, %31 {alignment = 4 : i64} : f32, !llvm.ptr<1>
        }
      }
      gpu.return
    }
    func.func private @fuser_exp_f32(%arg0: f32) -> f32 attributes {fuser.routine, llvm.linkage = #llvm.linkage<internal>, passthrough = ["alwaysinline", "nounwind"]} {
      %0 = math.exp %arg0 : f32
      return %0 : f32
    }
    func.func private @fuser_tanh_f32(%arg0: f32) -> f32 attributes {fuser.routine, llvm.linkage = #llvm.linkage<internal>, passthrough = ["alwaysinline", "nounwind"]} {
      %0 = math.tanh %arg0 : f32
      return %0 : f32
    }
  }
}
