// NEXT: --concretize=args=2x34816 --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
#loc = loc(unknown)
module {
  func.func @lambda(%arg0: tensor<2x34816xf32> loc(unknown)) -> tensor<2x34816xf32> {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x34816xf32>) -> tensor<2xf32> loc(#loc1)
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !iterdomain.id loc(#loc1)
    %c1 = arith.constant 1 : index loc(#loc1)
    %2 = "iterdomain.make"(%c1) : (index) -> !iterdomain.id loc(#loc1)
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !iterdomain.id, !iterdomain.id) -> tensor<2x1xf32> loc(#loc1)
    %c2 = arith.constant 2 : index loc(#loc1)
    %4 = "iterdomain.make"(%c2) : (index) -> !iterdomain.id loc(#loc1)
    %c34816 = arith.constant 34816 : index loc(#loc1)
    %5 = "iterdomain.make"(%c34816) : (index) -> !iterdomain.id loc(#loc1)
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !iterdomain.id, !iterdomain.id) -> tensor<2x34816xf32> loc(#loc1)
    %7 = arith.subf %arg0, %6 : tensor<2x34816xf32> loc(#loc1)
    return %7 : tensor<2x34816xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":32:0)
// -----
// NEXT: --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x34816xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c34816 = arith.constant 34816 : index
    %5 = "iterdomain.make"(%c34816) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x34816xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x34816xf32>
    return %7 : tensor<2x34816xf32>
  }
}
// -----
// NEXT: --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> {
    %0 = call @lambda_0(%arg0) : (tensor<2x34816xf32>) -> tensor<2x34816xf32>
    return %0 : tensor<2x34816xf32>
  }
  func.func private @lambda_0(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [1], kind = "max"} : (tensor<2x34816xf32>) -> tensor<2xf32>
    %1 = "iterdomain.axes"(%0) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %2 = "iterdomain.make"(%c1) : (index) -> !id
    %3 = "iterdomain.reshape"(%0, %1, %2) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %4 = "iterdomain.make"(%c2) : (index) -> !id
    %c34816 = arith.constant 34816 : index
    %5 = "iterdomain.make"(%c34816) : (index) -> !id
    %6 = "iterdomain.broadcast"(%3, %4, %5) : (tensor<2x1xf32>, !id, !id) -> tensor<2x34816xf32>
    %7 = arith.subf %arg0, %6 : tensor<2x34816xf32>
    return %7 : tensor<2x34816xf32>
  }
}
// -----
// NEXT: --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> {
    %0 = call @lambda_0(%arg0) : (tensor<2x34816xf32>) -> tensor<2x34816xf32>
    return %0 : tensor<2x34816xf32>
  }
  func.func private @lambda_0(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["staged all but the first 16384 elements of each row of argument [2x34816] at released_programs.py:32: the row is longer than the registers"]} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<2x34816xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-18432 = arith.constant -18432 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-18432) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<2x34816xf32>, !id, !id) -> tensor<2x16384xf32>
    %c-16384 = arith.constant -16384 : index
    %3 = "iterdomain.resize"(%0#1, %c-16384, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %4 = "iterdomain.slice"(%arg0, %0#0, %3) : (tensor<2x34816xf32>, !id, !id) -> tensor<2x18432xf32>
    %5 = "iterdomain.stage"(%4) {memory = "shared", reason = "the row is longer than the registers"} : (tensor<2x18432xf32>) -> tensor<2x18432xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %6:2 = "iterdomain.axes"(%2) : (tensor<2x16384xf32>) -> (!id, !id)
    %c18432 = arith.constant 18432 : index
    %7 = "iterdomain.resize"(%6#1, %c0, %c18432) {kind = "iteration"} : (!id, index, index) -> !id
    %8 = "iterdomain.pad"(%2, %cst, %6#0, %7) : (tensor<2x16384xf32>, f32, !id, !id) -> tensor<2x34816xf32>
    %9:2 = "iterdomain.axes"(%5) : (tensor<2x18432xf32>) -> (!id, !id)
    %c16384 = arith.constant 16384 : index
    %10 = "iterdomain.resize"(%9#1, %c16384, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %11 = "iterdomain.pad"(%5, %cst, %9#0, %10) : (tensor<2x18432xf32>, f32, !id, !id) -> tensor<2x34816xf32>
    %12 = "iterdomain.concat"(%8, %11) {axis = 1 : i64} : (tensor<2x34816xf32>, tensor<2x34816xf32>) -> tensor<2x34816xf32>
    %13 = "iterdomain.reduce"(%12) {axes = [1], kind = "max"} : (tensor<2x34816xf32>) -> tensor<2xf32>
    %14 = "iterdomain.axes"(%13) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %15 = "iterdomain.make"(%c1) : (index) -> !id
    %16 = "iterdomain.reshape"(%13, %14, %15) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %17 = "iterdomain.make"(%c2) : (index) -> !id
    %c34816 = arith.constant 34816 : index
    %18 = "iterdomain.make"(%c34816) : (index) -> !id
    %19 = "iterdomain.broadcast"(%16, %17, %18) : (tensor<2x1xf32>, !id, !id) -> tensor<2x34816xf32>
    %20 = arith.subf %12, %19 : tensor<2x34816xf32>
    return %20 : tensor<2x34816xf32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> {
    %0 = call @lambda_0(%arg0) : (tensor<2x34816xf32>) -> tensor<2x34816xf32>
    return %0 : tensor<2x34816xf32>
  }
  func.func private @lambda_0(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 278,528 bytes and writes 278,528", "staged all but the first 16384 elements of each row of argument [2x34816] at released_programs.py:32: the row is longer than the registers"], iterdomain.schedule = "normalization"} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<2x34816xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-18432 = arith.constant -18432 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-18432) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<2x34816xf32>, !id, !id) -> tensor<2x16384xf32>
    %c-16384 = arith.constant -16384 : index
    %3 = "iterdomain.resize"(%0#1, %c-16384, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %4 = "iterdomain.slice"(%arg0, %0#0, %3) : (tensor<2x34816xf32>, !id, !id) -> tensor<2x18432xf32>
    %5 = "iterdomain.stage"(%4) {memory = "shared", reason = "the row is longer than the registers"} : (tensor<2x18432xf32>) -> tensor<2x18432xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %6:2 = "iterdomain.axes"(%2) : (tensor<2x16384xf32>) -> (!id, !id)
    %c18432 = arith.constant 18432 : index
    %7 = "iterdomain.resize"(%6#1, %c0, %c18432) {kind = "iteration"} : (!id, index, index) -> !id
    %8 = "iterdomain.pad"(%2, %cst, %6#0, %7) : (tensor<2x16384xf32>, f32, !id, !id) -> tensor<2x34816xf32>
    %9:2 = "iterdomain.axes"(%5) : (tensor<2x18432xf32>) -> (!id, !id)
    %c16384 = arith.constant 16384 : index
    %10 = "iterdomain.resize"(%9#1, %c16384, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %11 = "iterdomain.pad"(%5, %cst, %9#0, %10) : (tensor<2x18432xf32>, f32, !id, !id) -> tensor<2x34816xf32>
    %12 = "iterdomain.concat"(%8, %11) {axis = 1 : i64} : (tensor<2x34816xf32>, tensor<2x34816xf32>) -> tensor<2x34816xf32>
    %13 = "iterdomain.reduce"(%12) {axes = [1], kind = "max"} : (tensor<2x34816xf32>) -> tensor<2xf32>
    %14 = "iterdomain.axes"(%13) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %15 = "iterdomain.make"(%c1) : (index) -> !id
    %16 = "iterdomain.reshape"(%13, %14, %15) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %17 = "iterdomain.make"(%c2) : (index) -> !id
    %c34816 = arith.constant 34816 : index
    %18 = "iterdomain.make"(%c34816) : (index) -> !id
    %19 = "iterdomain.broadcast"(%16, %17, %18) : (tensor<2x1xf32>, !id, !id) -> tensor<2x34816xf32>
    %20 = arith.subf %12, %19 : tensor<2x34816xf32>
    %21:2 = "iterdomain.axes"(%20) : (tensor<2x34816xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %22:2 = "iterdomain.split"(%21#1, %c4) : (!id, index) -> (!id, !id)
    %c512 = arith.constant 512 : index
    %23:2 = "iterdomain.split"(%22#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%20, %21#0, %23#0, %23#1, %22#1) {bindings = ["block", "unroll", "thread", "vector"]} : (tensor<2x34816xf32>, !id, !id, !id, !id) -> ()
    %24:2 = "iterdomain.axes"(%12) : (tensor<2x34816xf32>) -> (!id, !id)
    %25:2 = "iterdomain.split"(%24#1, %c4) : (!id, index) -> (!id, !id)
    %26:2 = "iterdomain.split"(%25#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%13, %24#0, %26#0, %26#1, %25#1) {bindings = ["serial", "unroll", "thread", "vector"]} : (tensor<2xf32>, !id, !id, !id, !id) -> ()
    %27:2 = "iterdomain.split"(%9#1, %c4) : (!id, index) -> (!id, !id)
    %28:2 = "iterdomain.split"(%27#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%5, %9#0, %28#0, %28#1, %27#1) {bindings = ["serial", "unroll", "thread", "vector"]} : (tensor<2x18432xf32>, !id, !id, !id, !id) -> ()
    return %20 : tensor<2x34816xf32>
  }
}
// -----
// NEXT: --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> {
    %0 = call @lambda_0(%arg0) : (tensor<2x34816xf32>) -> tensor<2x34816xf32>
    return %0 : tensor<2x34816xf32>
  }
  func.func private @lambda_0(%arg0: tensor<2x34816xf32>) -> tensor<2x34816xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 278,528 bytes and writes 278,528", "staged all but the first 16384 elements of each row of argument [2x34816] at released_programs.py:32: the row is longer than the registers"], iterdomain.schedule = "normalization"} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<2x34816xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-18432 = arith.constant -18432 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-18432) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<2x34816xf32>, !id, !id) -> tensor<2x16384xf32>
    %c-16384 = arith.constant -16384 : index
    %3 = "iterdomain.resize"(%0#1, %c-16384, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %4 = "iterdomain.slice"(%arg0, %0#0, %3) : (tensor<2x34816xf32>, !id, !id) -> tensor<2x18432xf32>
    %5 = "iterdomain.stage"(%4) {memory = "shared", reason = "the row is longer than the registers"} : (tensor<2x18432xf32>) -> tensor<2x18432xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %6:2 = "iterdomain.axes"(%2) : (tensor<2x16384xf32>) -> (!id, !id)
    %c18432 = arith.constant 18432 : index
    %7 = "iterdomain.resize"(%6#1, %c0, %c18432) {kind = "iteration"} : (!id, index, index) -> !id
    %8 = "iterdomain.pad"(%2, %cst, %6#0, %7) : (tensor<2x16384xf32>, f32, !id, !id) -> tensor<2x34816xf32>
    %9:2 = "iterdomain.axes"(%5) : (tensor<2x18432xf32>) -> (!id, !id)
    %c16384 = arith.constant 16384 : index
    %10 = "iterdomain.resize"(%9#1, %c16384, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %11 = "iterdomain.pad"(%5, %cst, %9#0, %10) : (tensor<2x18432xf32>, f32, !id, !id) -> tensor<2x34816xf32>
    %12 = "iterdomain.concat"(%8, %11) {axis = 1 : i64} : (tensor<2x34816xf32>, tensor<2x34816xf32>) -> tensor<2x34816xf32>
    %13 = "iterdomain.reduce"(%12) {axes = [1], kind = "max"} : (tensor<2x34816xf32>) -> tensor<2xf32>
    %14 = "iterdomain.axes"(%13) : (tensor<2xf32>) -> !id
    %c1 = arith.constant 1 : index
    %15 = "iterdomain.make"(%c1) : (index) -> !id
    %16 = "iterdomain.reshape"(%13, %14, %15) : (tensor<2xf32>, !id, !id) -> tensor<2x1xf32>
    %c2 = arith.constant 2 : index
    %17 = "iterdomain.make"(%c2) : (index) -> !id
    %c34816 = arith.constant 34816 : index
    %18 = "iterdomain.make"(%c34816) : (index) -> !id
    %19 = "iterdomain.broadcast"(%16, %17, %18) : (tensor<2x1xf32>, !id, !id) -> tensor<2x34816xf32>
    %20 = arith.subf %12, %19 : tensor<2x34816xf32>
    %21:2 = "iterdomain.axes"(%20) : (tensor<2x34816xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %22:2 = "iterdomain.split"(%21#1, %c4) : (!id, index) -> (!id, !id)
    %c512 = arith.constant 512 : index
    %23:2 = "iterdomain.split"(%22#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%20, %21#0, %23#0, %23#1, %22#1) {bindings = ["block", "unroll", "thread", "vector"]} : (tensor<2x34816xf32>, !id, !id, !id, !id) -> ()
    %24:2 = "iterdomain.axes"(%12) : (tensor<2x34816xf32>) -> (!id, !id)
    %25:2 = "iterdomain.split"(%24#1, %c4) : (!id, index) -> (!id, !id)
    %26:2 = "iterdomain.split"(%25#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%13, %24#0, %26#0, %26#1, %25#1) {bindings = ["serial", "unroll", "thread", "vector"]} : (tensor<2xf32>, !id, !id, !id, !id) -> ()
    %27:2 = "iterdomain.split"(%9#1, %c4) : (!id, index) -> (!id, !id)
    %28:2 = "iterdomain.split"(%27#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%5, %9#0, %28#0, %28#1, %27#1) {bindings = ["serial", "unroll", "thread", "vector"]} : (tensor<2x18432xf32>, !id, !id, !id, !id) -> ()
    "iterdomain.loops"(%12, %24#0, %26#0, %26#1, %25#1) {bindings = ["block", "unroll", "thread", "vector"], replayed} : (tensor<2x34816xf32>, !id, !id, !id, !id) -> ()
    %29:2 = "iterdomain.axes"(%19) : (tensor<2x34816xf32>) -> (!id, !id)
    %30:2 = "iterdomain.split"(%29#1, %c4) : (!id, index) -> (!id, !id)
    %31:2 = "iterdomain.split"(%30#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%19, %29#0, %31#0, %31#1, %30#1) {bindings = ["block", "unroll", "thread", "vector"], replayed} : (tensor<2x34816xf32>, !id, !id, !id, !id) -> ()
    %32:2 = "iterdomain.axes"(%16) : (tensor<2x1xf32>) -> (!id, !id)
    "iterdomain.loops"(%16, %32#1, %32#0) {bindings = ["serial", "block"], replayed} : (tensor<2x1xf32>, !id, !id) -> ()
    %33:2 = "iterdomain.split"(%6#1, %c4) : (!id, index) -> (!id, !id)
    %34:2 = "iterdomain.split"(%33#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%2, %6#0, %34#0, %34#1, %33#1) {bindings = ["block", "unroll", "thread", "vector"], replayed} : (tensor<2x16384xf32>, !id, !id, !id, !id) -> ()
    %35:2 = "iterdomain.axes"(%4) : (tensor<2x18432xf32>) -> (!id, !id)
    %36:2 = "iterdomain.split"(%35#1, %c4) : (!id, index) -> (!id, !id)
    %37:2 = "iterdomain.split"(%36#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%4, %35#0, %37#0, %37#1, %36#1) {bindings = ["serial", "unroll", "thread", "vector"], replayed} : (tensor<2x18432xf32>, !id, !id, !id, !id) -> ()
    %38:2 = "iterdomain.split"(%0#1, %c4) : (!id, index) -> (!id, !id)
    %39:2 = "iterdomain.split"(%38#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %0#0, %39#0, %39#1, %38#1) {bindings = ["serial", "unroll", "thread", "vector"], replayed} : (tensor<2x34816xf32>, !id, !id, !id, !id) -> ()
    return %20 : tensor<2x34816xf32>
  }
}
