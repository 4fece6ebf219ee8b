// NEXT: --concretize=args=64x32 --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
#loc = loc(unknown)
module {
  func.func @two_transposes(%arg0: tensor<64x32xf32> loc(unknown)) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<64x32xf32>) -> (!iterdomain.id, !iterdomain.id) loc(#loc1)
    %c0 = arith.constant 0 : index loc(#loc1)
    %c-32 = arith.constant -32 : index loc(#loc1)
    %1 = "iterdomain.resize"(%0#0, %c0, %c-32) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %2 = "iterdomain.slice"(%arg0, %1, %0#1) : (tensor<64x32xf32>, !iterdomain.id, !iterdomain.id) -> tensor<32x32xf32> loc(#loc1)
    %3 = "iterdomain.permute"(%2) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32> loc(#loc1)
    %4 = "iterdomain.resize"(%0#0, %c-32, %c0) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %5 = "iterdomain.slice"(%arg0, %4, %0#1) : (tensor<64x32xf32>, !iterdomain.id, !iterdomain.id) -> tensor<32x32xf32> loc(#loc1)
    %6 = "iterdomain.permute"(%5) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32> loc(#loc1)
    %7 = arith.addf %3, %6 : tensor<32x32xf32> loc(#loc1)
    %cst = arith.constant dense<2.000000e+00> : tensor<f32> loc(#loc2)
    %c32 = arith.constant 32 : index loc(#loc2)
    %8 = "iterdomain.make"(%c32) : (index) -> !iterdomain.id loc(#loc2)
    %9 = "iterdomain.broadcast"(%cst, %8, %8) : (tensor<f32>, !iterdomain.id, !iterdomain.id) -> tensor<32x32xf32> loc(#loc2)
    %10 = arith.mulf %7, %9 : tensor<32x32xf32> loc(#loc2)
    %11 = "iterdomain.permute"(%10) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32> loc(#loc2)
    return %7, %11 : tensor<32x32xf32>, tensor<32x32xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":23:0)
#loc2 = loc("released_programs.py":24:0)
// -----
// NEXT: --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @two_transposes(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<64x32xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-32 = arith.constant -32 : index
    %1 = "iterdomain.resize"(%0#0, %c0, %c-32) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %1, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %3 = "iterdomain.permute"(%2) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %4 = "iterdomain.resize"(%0#0, %c-32, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.slice"(%arg0, %4, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %6 = "iterdomain.permute"(%5) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %7 = arith.addf %3, %6 : tensor<32x32xf32>
    %cst = arith.constant dense<2.000000e+00> : tensor<f32>
    %c32 = arith.constant 32 : index
    %8 = "iterdomain.make"(%c32) : (index) -> !id
    %9 = "iterdomain.broadcast"(%cst, %8, %8) : (tensor<f32>, !id, !id) -> tensor<32x32xf32>
    %10 = arith.mulf %7, %9 : tensor<32x32xf32>
    %11 = "iterdomain.permute"(%10) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    return %7, %11 : tensor<32x32xf32>, tensor<32x32xf32>
  }
}
// -----
// NEXT: --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @two_transposes(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
    %0:2 = call @two_transposes_0(%arg0) : (tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>)
    return %0#1, %0#0 : tensor<32x32xf32>, tensor<32x32xf32>
  }
  func.func private @two_transposes_0(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) attributes {iterdomain.frame_axes = [0, 1, 1, 0], iterdomain.kernel} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<64x32xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-32 = arith.constant -32 : index
    %1 = "iterdomain.resize"(%0#0, %c0, %c-32) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %1, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %3 = "iterdomain.permute"(%2) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %4 = "iterdomain.resize"(%0#0, %c-32, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.slice"(%arg0, %4, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %6 = "iterdomain.permute"(%5) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %7 = arith.addf %3, %6 : tensor<32x32xf32>
    %cst = arith.constant dense<2.000000e+00> : tensor<f32>
    %c32 = arith.constant 32 : index
    %8 = "iterdomain.make"(%c32) : (index) -> !id
    %9 = "iterdomain.broadcast"(%cst, %8, %8) : (tensor<f32>, !id, !id) -> tensor<32x32xf32>
    %10 = arith.mulf %7, %9 : tensor<32x32xf32>
    %11 = "iterdomain.permute"(%10) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    return %11, %7 : tensor<32x32xf32>, tensor<32x32xf32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @two_transposes(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
    %0:2 = call @two_transposes_0(%arg0) : (tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>)
    return %0#1, %0#0 : tensor<32x32xf32>, tensor<32x32xf32>
  }
  func.func private @two_transposes_0(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) attributes {iterdomain.frame_axes = [0, 1, 1, 0], iterdomain.kernel, iterdomain.notes = ["reads 8,192 bytes and writes 8,192"], iterdomain.schedule = "transpose"} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<64x32xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-32 = arith.constant -32 : index
    %1 = "iterdomain.resize"(%0#0, %c0, %c-32) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %1, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %3 = "iterdomain.permute"(%2) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %4 = "iterdomain.resize"(%0#0, %c-32, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.slice"(%arg0, %4, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %6 = "iterdomain.permute"(%5) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %7 = arith.addf %3, %6 : tensor<32x32xf32>
    %cst = arith.constant dense<2.000000e+00> : tensor<f32>
    %c32 = arith.constant 32 : index
    %8 = "iterdomain.make"(%c32) : (index) -> !id
    %9 = "iterdomain.broadcast"(%cst, %8, %8) : (tensor<f32>, !id, !id) -> tensor<32x32xf32>
    %10 = arith.mulf %7, %9 : tensor<32x32xf32>
    %11 = "iterdomain.permute"(%10) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %12 = "iterdomain.stage"(%7) {memory = "shared", reason = "its innermost axis is not the result's"} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %13:2 = "iterdomain.axes"(%12) : (tensor<32x32xf32>) -> (!id, !id)
    %14 = "iterdomain.reshape"(%12, %13#0, %13#1) : (tensor<32x32xf32>, !id, !id) -> tensor<32x32xf32>
    %15:2 = "iterdomain.axes"(%11) : (tensor<32x32xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %16:2 = "iterdomain.split"(%15#1, %c4) : (!id, index) -> (!id, !id)
    %17 = "iterdomain.merge"(%15#0, %16#0) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %18:2 = "iterdomain.split"(%17, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%11, %18#0, %18#1, %16#1) {bindings = ["unroll", "thread", "vector"]} : (tensor<32x32xf32>, !id, !id, !id) -> ()
    %19:2 = "iterdomain.axes"(%14) : (tensor<32x32xf32>) -> (!id, !id)
    %20:2 = "iterdomain.split"(%19#1, %c4) : (!id, index) -> (!id, !id)
    %21 = "iterdomain.merge"(%19#0, %20#0) : (!id, !id) -> !id
    %22:2 = "iterdomain.split"(%21, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %22#0, %22#1, %20#1) {bindings = ["serial", "thread", "vector"]} : (tensor<32x32xf32>, !id, !id, !id) -> ()
    %23:2 = "iterdomain.split"(%13#1, %c4) : (!id, index) -> (!id, !id)
    %c16 = arith.constant 16 : index
    %24:2 = "iterdomain.split"(%23#0, %c16) : (!id, index) -> (!id, !id)
    %25:2 = "iterdomain.split"(%13#0, %c4) : (!id, index) -> (!id, !id)
    %c8 = arith.constant 8 : index
    %26:2 = "iterdomain.split"(%25#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%12, %24#0, %26#0, %23#1, %24#1, %26#1, %25#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"]} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    return %11, %14 : tensor<32x32xf32>, tensor<32x32xf32>
  }
}
// -----
// NEXT: --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @two_transposes(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) {
    %0:2 = call @two_transposes_0(%arg0) : (tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>)
    return %0#1, %0#0 : tensor<32x32xf32>, tensor<32x32xf32>
  }
  func.func private @two_transposes_0(%arg0: tensor<64x32xf32>) -> (tensor<32x32xf32>, tensor<32x32xf32>) attributes {iterdomain.frame_axes = [0, 1, 1, 0], iterdomain.kernel, iterdomain.notes = ["reads 8,192 bytes and writes 8,192"], iterdomain.schedule = "transpose"} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<64x32xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-32 = arith.constant -32 : index
    %1 = "iterdomain.resize"(%0#0, %c0, %c-32) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %1, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %3 = "iterdomain.permute"(%2) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %4 = "iterdomain.resize"(%0#0, %c-32, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %5 = "iterdomain.slice"(%arg0, %4, %0#1) : (tensor<64x32xf32>, !id, !id) -> tensor<32x32xf32>
    %6 = "iterdomain.permute"(%5) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %7 = arith.addf %3, %6 : tensor<32x32xf32>
    %cst = arith.constant dense<2.000000e+00> : tensor<f32>
    %c32 = arith.constant 32 : index
    %8 = "iterdomain.make"(%c32) : (index) -> !id
    %9 = "iterdomain.broadcast"(%cst, %8, %8) : (tensor<f32>, !id, !id) -> tensor<32x32xf32>
    %10 = arith.mulf %7, %9 : tensor<32x32xf32>
    %11 = "iterdomain.permute"(%10) {order = [1, 0]} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %12 = "iterdomain.stage"(%7) {memory = "shared", reason = "its innermost axis is not the result's"} : (tensor<32x32xf32>) -> tensor<32x32xf32>
    %13:2 = "iterdomain.axes"(%12) : (tensor<32x32xf32>) -> (!id, !id)
    %14 = "iterdomain.reshape"(%12, %13#0, %13#1) : (tensor<32x32xf32>, !id, !id) -> tensor<32x32xf32>
    %15:2 = "iterdomain.axes"(%11) : (tensor<32x32xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %16:2 = "iterdomain.split"(%15#1, %c4) : (!id, index) -> (!id, !id)
    %17 = "iterdomain.merge"(%15#0, %16#0) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %18:2 = "iterdomain.split"(%17, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%11, %18#0, %18#1, %16#1) {bindings = ["unroll", "thread", "vector"]} : (tensor<32x32xf32>, !id, !id, !id) -> ()
    %19:2 = "iterdomain.axes"(%14) : (tensor<32x32xf32>) -> (!id, !id)
    %20:2 = "iterdomain.split"(%19#1, %c4) : (!id, index) -> (!id, !id)
    %21 = "iterdomain.merge"(%19#0, %20#0) : (!id, !id) -> !id
    %22:2 = "iterdomain.split"(%21, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%14, %22#0, %22#1, %20#1) {bindings = ["serial", "thread", "vector"]} : (tensor<32x32xf32>, !id, !id, !id) -> ()
    %23:2 = "iterdomain.split"(%13#1, %c4) : (!id, index) -> (!id, !id)
    %c16 = arith.constant 16 : index
    %24:2 = "iterdomain.split"(%23#0, %c16) : (!id, index) -> (!id, !id)
    %25:2 = "iterdomain.split"(%13#0, %c4) : (!id, index) -> (!id, !id)
    %c8 = arith.constant 8 : index
    %26:2 = "iterdomain.split"(%25#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%12, %24#0, %26#0, %23#1, %24#1, %26#1, %25#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"]} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    %27:2 = "iterdomain.axes"(%7) : (tensor<32x32xf32>) -> (!id, !id)
    %28:2 = "iterdomain.split"(%27#1, %c4) : (!id, index) -> (!id, !id)
    %29:2 = "iterdomain.split"(%28#0, %c16) : (!id, index) -> (!id, !id)
    %30:2 = "iterdomain.split"(%27#0, %c4) : (!id, index) -> (!id, !id)
    %31:2 = "iterdomain.split"(%30#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%7, %29#0, %31#0, %28#1, %29#1, %31#1, %30#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"], replayed} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    %32:2 = "iterdomain.axes"(%10) : (tensor<32x32xf32>) -> (!id, !id)
    %33:2 = "iterdomain.split"(%32#0, %c4) : (!id, index) -> (!id, !id)
    %34 = "iterdomain.merge"(%32#1, %33#0) : (!id, !id) -> !id
    %35:2 = "iterdomain.split"(%34, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%10, %35#0, %35#1, %33#1) {bindings = ["unroll", "thread", "vector"], replayed} : (tensor<32x32xf32>, !id, !id, !id) -> ()
    %36:2 = "iterdomain.axes"(%3) : (tensor<32x32xf32>) -> (!id, !id)
    %37:2 = "iterdomain.split"(%36#1, %c4) : (!id, index) -> (!id, !id)
    %38:2 = "iterdomain.split"(%37#0, %c16) : (!id, index) -> (!id, !id)
    %39:2 = "iterdomain.split"(%36#0, %c4) : (!id, index) -> (!id, !id)
    %40:2 = "iterdomain.split"(%39#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%3, %38#0, %40#0, %37#1, %38#1, %40#1, %39#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"], replayed} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    %41:2 = "iterdomain.axes"(%6) : (tensor<32x32xf32>) -> (!id, !id)
    %42:2 = "iterdomain.split"(%41#1, %c4) : (!id, index) -> (!id, !id)
    %43:2 = "iterdomain.split"(%42#0, %c16) : (!id, index) -> (!id, !id)
    %44:2 = "iterdomain.split"(%41#0, %c4) : (!id, index) -> (!id, !id)
    %45:2 = "iterdomain.split"(%44#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%6, %43#0, %45#0, %42#1, %43#1, %45#1, %44#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"], replayed} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    %46:2 = "iterdomain.axes"(%5) : (tensor<32x32xf32>) -> (!id, !id)
    %47:2 = "iterdomain.split"(%46#0, %c4) : (!id, index) -> (!id, !id)
    %48:2 = "iterdomain.split"(%47#0, %c16) : (!id, index) -> (!id, !id)
    %49:2 = "iterdomain.split"(%46#1, %c4) : (!id, index) -> (!id, !id)
    %50:2 = "iterdomain.split"(%49#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%5, %48#0, %50#0, %47#1, %48#1, %50#1, %49#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"], replayed} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    %51:2 = "iterdomain.split"(%0#0, %c4) : (!id, index) -> (!id, !id)
    %52:2 = "iterdomain.split"(%51#0, %c16) : (!id, index) -> (!id, !id)
    %53:2 = "iterdomain.split"(%0#1, %c4) : (!id, index) -> (!id, !id)
    %54:2 = "iterdomain.split"(%53#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %52#0, %54#0, %51#1, %52#1, %54#1, %53#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"], replayed} : (tensor<64x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    %55:2 = "iterdomain.axes"(%2) : (tensor<32x32xf32>) -> (!id, !id)
    %56:2 = "iterdomain.split"(%55#0, %c4) : (!id, index) -> (!id, !id)
    %57:2 = "iterdomain.split"(%56#0, %c16) : (!id, index) -> (!id, !id)
    %58:2 = "iterdomain.split"(%55#1, %c4) : (!id, index) -> (!id, !id)
    %59:2 = "iterdomain.split"(%58#0, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%2, %57#0, %59#0, %56#1, %57#1, %59#1, %58#1) {bindings = ["serial", "serial", "unroll", "thread_y", "thread", "vector"], replayed} : (tensor<32x32xf32>, !id, !id, !id, !id, !id, !id) -> ()
    return %11, %14 : tensor<32x32xf32>, tensor<32x32xf32>
  }
}
