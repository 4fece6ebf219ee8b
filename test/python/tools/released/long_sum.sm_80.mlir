// NEXT: --concretize=args=200000 --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
#loc = loc(unknown)
module {
  func.func @lambda(%arg0: tensor<200000xf32> loc(unknown)) -> tensor<f32> {
    %0 = "iterdomain.reduce"(%arg0) {axes = [0], kind = "max"} : (tensor<200000xf32>) -> tensor<f32> loc(#loc1)
    return %0 : tensor<f32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":33:0)
// -----
// NEXT: --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
module {
  func.func @lambda(%arg0: tensor<200000xf32>) -> tensor<f32> {
    %0 = "iterdomain.reduce"(%arg0) {axes = [0], kind = "max"} : (tensor<200000xf32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
}
// -----
// NEXT: --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<200000xf32>) -> tensor<f32> {
    %cst = arith.constant 0xFF800000 : f32
    %0 = "iterdomain.axes"(%arg0) : (tensor<200000xf32>) -> !id
    %c0 = arith.constant 0 : index
    %c4800 = arith.constant 4800 : index
    %1 = "iterdomain.resize"(%0, %c0, %c4800) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.pad"(%arg0, %cst, %1) : (tensor<200000xf32>, f32, !id) -> tensor<204800xf32>
    %3 = "iterdomain.axes"(%2) : (tensor<204800xf32>) -> !id
    %c8192 = arith.constant 8192 : index
    %4:2 = "iterdomain.split"(%3, %c8192) : (!id, index) -> (!id, !id)
    %5 = "iterdomain.reshape"(%2, %4#0, %4#1) : (tensor<204800xf32>, !id, !id) -> tensor<25x8192xf32>
    %6 = "iterdomain.reduce"(%5) {axes = [1], kind = "max"} : (tensor<25x8192xf32>) -> tensor<25xf32>
    %7 = "iterdomain.stage"(%6) {memory = "global", reason = "too few rows to fill the machine, so chunks of them are reduced first"} : (tensor<25xf32>) -> tensor<25xf32>
    %8 = "iterdomain.reduce"(%7) {axes = [0], kind = "max"} : (tensor<25xf32>) -> tensor<f32>
    return %8 : tensor<f32>
  }
}
// -----
// NEXT: --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<200000xf32>) -> tensor<f32> {
    %0 = call @lambda_0(%arg0) : (tensor<200000xf32>) -> tensor<25xf32>
    %1 = call @lambda_1(%0) : (tensor<25xf32>) -> tensor<f32>
    return %1 : tensor<f32>
  }
  func.func private @lambda_0(%arg0: tensor<200000xf32>) -> tensor<25xf32> attributes {iterdomain.frame_axes = [0], iterdomain.kernel, iterdomain.notes = ["cut after max [25] at released_programs.py:33: too few rows to fill the machine, so chunks of them are reduced first"]} {
    %cst = arith.constant 0xFF800000 : f32
    %0 = "iterdomain.axes"(%arg0) : (tensor<200000xf32>) -> !id
    %c0 = arith.constant 0 : index
    %c4800 = arith.constant 4800 : index
    %1 = "iterdomain.resize"(%0, %c0, %c4800) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.pad"(%arg0, %cst, %1) : (tensor<200000xf32>, f32, !id) -> tensor<204800xf32>
    %3 = "iterdomain.axes"(%2) : (tensor<204800xf32>) -> !id
    %c8192 = arith.constant 8192 : index
    %4:2 = "iterdomain.split"(%3, %c8192) : (!id, index) -> (!id, !id)
    %5 = "iterdomain.reshape"(%2, %4#0, %4#1) : (tensor<204800xf32>, !id, !id) -> tensor<25x8192xf32>
    %6 = "iterdomain.reduce"(%5) {axes = [1], kind = "max"} : (tensor<25x8192xf32>) -> tensor<25xf32>
    return %6 : tensor<25xf32>
  }
  func.func private @lambda_1(%arg0: tensor<25xf32>) -> tensor<f32> attributes {iterdomain.kernel} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [0], kind = "max"} : (tensor<25xf32>) -> tensor<f32>
    return %0 : tensor<f32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<200000xf32>) -> tensor<f32> {
    %0 = call @lambda_0(%arg0) : (tensor<200000xf32>) -> tensor<25xf32>
    %1 = call @lambda_1(%0) : (tensor<25xf32>) -> tensor<f32>
    return %1 : tensor<f32>
  }
  func.func private @lambda_0(%arg0: tensor<200000xf32>) -> tensor<25xf32> attributes {iterdomain.frame_axes = [0], iterdomain.kernel, iterdomain.notes = ["reads 800,000 bytes and writes 100", "cut after max [25] at released_programs.py:33: too few rows to fill the machine, so chunks of them are reduced first"], iterdomain.schedule = "reduction"} {
    %cst = arith.constant 0xFF800000 : f32
    %0 = "iterdomain.axes"(%arg0) : (tensor<200000xf32>) -> !id
    %c0 = arith.constant 0 : index
    %c4800 = arith.constant 4800 : index
    %1 = "iterdomain.resize"(%0, %c0, %c4800) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.pad"(%arg0, %cst, %1) : (tensor<200000xf32>, f32, !id) -> tensor<204800xf32>
    %3 = "iterdomain.axes"(%2) : (tensor<204800xf32>) -> !id
    %c8192 = arith.constant 8192 : index
    %4:2 = "iterdomain.split"(%3, %c8192) : (!id, index) -> (!id, !id)
    %5 = "iterdomain.reshape"(%2, %4#0, %4#1) : (tensor<204800xf32>, !id, !id) -> tensor<25x8192xf32>
    %6 = "iterdomain.reduce"(%5) {axes = [1], kind = "max"} : (tensor<25x8192xf32>) -> tensor<25xf32>
    %7 = "iterdomain.axes"(%6) : (tensor<25xf32>) -> !id
    %8 = "iterdomain.reshape"(%6, %7) : (tensor<25xf32>, !id) -> tensor<25xf32>
    %9 = "iterdomain.axes"(%8) : (tensor<25xf32>) -> !id
    "iterdomain.loops"(%8, %9) {bindings = ["block"]} : (tensor<25xf32>, !id) -> ()
    %10:2 = "iterdomain.axes"(%5) : (tensor<25x8192xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %11:2 = "iterdomain.split"(%10#1, %c4) : (!id, index) -> (!id, !id)
    %c512 = arith.constant 512 : index
    %12:2 = "iterdomain.split"(%11#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%6, %10#0, %12#0, %12#1, %11#1) {bindings = ["serial", "unroll", "thread", "vector"]} : (tensor<25xf32>, !id, !id, !id, !id) -> ()
    return %6 : tensor<25xf32>
  }
  func.func private @lambda_1(%arg0: tensor<25xf32>) -> tensor<f32> attributes {iterdomain.kernel, iterdomain.notes = ["reads 100 bytes and writes 4"], iterdomain.schedule = "reduction"} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [0], kind = "max"} : (tensor<25xf32>) -> tensor<f32>
    %1 = "iterdomain.reshape"(%0) : (tensor<f32>) -> tensor<f32>
    "iterdomain.loops"(%1) {bindings = []} : (tensor<f32>) -> ()
    %2 = "iterdomain.axes"(%arg0) : (tensor<25xf32>) -> !id
    %c8 = arith.constant 8 : index
    %3:2 = "iterdomain.split"(%2, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %3#0, %3#1) {bindings = ["unroll", "thread"]} : (tensor<f32>, !id, !id) -> ()
    return %0 : tensor<f32>
  }
}
// -----
// NEXT: --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<200000xf32>) -> tensor<f32> {
    %0 = call @lambda_0(%arg0) : (tensor<200000xf32>) -> tensor<25xf32>
    %1 = call @lambda_1(%0) : (tensor<25xf32>) -> tensor<f32>
    return %1 : tensor<f32>
  }
  func.func private @lambda_0(%arg0: tensor<200000xf32>) -> tensor<25xf32> attributes {iterdomain.frame_axes = [0], iterdomain.kernel, iterdomain.notes = ["reads 800,000 bytes and writes 100", "cut after max [25] at released_programs.py:33: too few rows to fill the machine, so chunks of them are reduced first"], iterdomain.schedule = "reduction"} {
    %cst = arith.constant 0xFF800000 : f32
    %0 = "iterdomain.axes"(%arg0) : (tensor<200000xf32>) -> !id
    %c0 = arith.constant 0 : index
    %c4800 = arith.constant 4800 : index
    %1 = "iterdomain.resize"(%0, %c0, %c4800) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.pad"(%arg0, %cst, %1) : (tensor<200000xf32>, f32, !id) -> tensor<204800xf32>
    %3 = "iterdomain.axes"(%2) : (tensor<204800xf32>) -> !id
    %c8192 = arith.constant 8192 : index
    %4:2 = "iterdomain.split"(%3, %c8192) : (!id, index) -> (!id, !id)
    %5 = "iterdomain.reshape"(%2, %4#0, %4#1) : (tensor<204800xf32>, !id, !id) -> tensor<25x8192xf32>
    %6 = "iterdomain.reduce"(%5) {axes = [1], kind = "max"} : (tensor<25x8192xf32>) -> tensor<25xf32>
    %7 = "iterdomain.axes"(%6) : (tensor<25xf32>) -> !id
    %8 = "iterdomain.reshape"(%6, %7) : (tensor<25xf32>, !id) -> tensor<25xf32>
    %9 = "iterdomain.axes"(%8) : (tensor<25xf32>) -> !id
    "iterdomain.loops"(%8, %9) {bindings = ["block"]} : (tensor<25xf32>, !id) -> ()
    %10:2 = "iterdomain.axes"(%5) : (tensor<25x8192xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %11:2 = "iterdomain.split"(%10#1, %c4) : (!id, index) -> (!id, !id)
    %c512 = arith.constant 512 : index
    %12:2 = "iterdomain.split"(%11#0, %c512) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%6, %10#0, %12#0, %12#1, %11#1) {bindings = ["serial", "unroll", "thread", "vector"]} : (tensor<25xf32>, !id, !id, !id, !id) -> ()
    "iterdomain.loops"(%5, %10#0, %12#0, %12#1, %11#1) {bindings = ["serial", "unroll", "thread", "vector"], replayed} : (tensor<25x8192xf32>, !id, !id, !id, !id) -> ()
    return %6 : tensor<25xf32>
  }
  func.func private @lambda_1(%arg0: tensor<25xf32>) -> tensor<f32> attributes {iterdomain.kernel, iterdomain.notes = ["reads 100 bytes and writes 4"], iterdomain.schedule = "reduction"} {
    %0 = "iterdomain.reduce"(%arg0) {axes = [0], kind = "max"} : (tensor<25xf32>) -> tensor<f32>
    %1 = "iterdomain.reshape"(%0) : (tensor<f32>) -> tensor<f32>
    "iterdomain.loops"(%1) {bindings = []} : (tensor<f32>) -> ()
    %2 = "iterdomain.axes"(%arg0) : (tensor<25xf32>) -> !id
    %c8 = arith.constant 8 : index
    %3:2 = "iterdomain.split"(%2, %c8) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %3#0, %3#1) {bindings = ["unroll", "thread"]} : (tensor<f32>, !id, !id) -> ()
    "iterdomain.loops"(%arg0, %3#0, %3#1) {bindings = ["unroll", "thread"], replayed} : (tensor<25xf32>, !id, !id) -> ()
    return %0 : tensor<f32>
  }
}
