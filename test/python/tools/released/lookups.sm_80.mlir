// NEXT: --concretize=args=50x8,20x4,7 --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
#loc = loc(unknown)
module {
  func.func @lambda(%arg0: tensor<50x8xf32> loc(unknown), %arg1: tensor<20x4xf32> loc(unknown), %arg2: tensor<7xi64> loc(unknown)) -> (tensor<7x8xf32>, tensor<7x2xf32>) {
    %0 = "iterdomain.gather"(%arg0, %arg2) {index_axes = [0], table_axes = [-1, 1]} : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32> loc(#loc1)
    %1:2 = "iterdomain.axes"(%arg1) : (tensor<20x4xf32>) -> (!iterdomain.id, !iterdomain.id) loc(#loc1)
    %c0 = arith.constant 0 : index loc(#loc1)
    %c-2 = arith.constant -2 : index loc(#loc1)
    %2 = "iterdomain.resize"(%1#1, %c0, %c-2) {kind = "iteration"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %3 = "iterdomain.slice"(%arg1, %1#0, %2) : (tensor<20x4xf32>, !iterdomain.id, !iterdomain.id) -> tensor<20x2xf32> loc(#loc1)
    %4 = "iterdomain.gather"(%3, %arg2) {index_axes = [0], table_axes = [-1, 1]} : (tensor<20x2xf32>, tensor<7xi64>) -> tensor<7x2xf32> loc(#loc1)
    return %0, %4 : tensor<7x8xf32>, tensor<7x2xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":34:0)
// -----
// NEXT: --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<50x8xf32>, %arg1: tensor<20x4xf32>, %arg2: tensor<7xi64>) -> (tensor<7x8xf32>, tensor<7x2xf32>) {
    %0 = "iterdomain.gather"(%arg0, %arg2) {index_axes = [0], table_axes = [-1, 1]} : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1:2 = "iterdomain.axes"(%arg1) : (tensor<20x4xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-2 = arith.constant -2 : index
    %2 = "iterdomain.resize"(%1#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %3 = "iterdomain.slice"(%arg1, %1#0, %2) : (tensor<20x4xf32>, !id, !id) -> tensor<20x2xf32>
    %4 = "iterdomain.gather"(%3, %arg2) {index_axes = [0], table_axes = [-1, 1]} : (tensor<20x2xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %0, %4 : tensor<7x8xf32>, tensor<7x2xf32>
  }
}
// -----
// NEXT: --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<50x8xf32>, %arg1: tensor<20x4xf32>, %arg2: tensor<7xi64>) -> (tensor<7x8xf32>, tensor<7x2xf32>) {
    %0 = call @lambda_0(%arg0, %arg2) : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1 = call @lambda_1(%arg1, %arg2) : (tensor<20x4xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %0, %1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>) -> tensor<7x8xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0 = "iterdomain.gather"(%arg0, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    return %0 : tensor<7x8xf32>
  }
  func.func private @lambda_1(%arg0: tensor<20x4xf32>, %arg1: tensor<7xi64>) -> tensor<7x2xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<20x4xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-2 = arith.constant -2 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<20x4xf32>, !id, !id) -> tensor<20x2xf32>
    %3 = "iterdomain.gather"(%2, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<20x2xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %3 : tensor<7x2xf32>
  }
}
// -----
// NEXT: --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<50x8xf32>, %arg1: tensor<20x4xf32>, %arg2: tensor<7xi64>) -> (tensor<7x8xf32>, tensor<7x2xf32>) {
    %0:2 = call @lambda_0(%arg0, %arg2, %arg1) : (tensor<50x8xf32>, tensor<7xi64>, tensor<20x4xf32>) -> (tensor<7x8xf32>, tensor<7x2xf32>)
    return %0#0, %0#1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>, %arg2: tensor<20x4xf32>) -> (tensor<7x8xf32>, tensor<7x2xf32>) attributes {iterdomain.kernel, iterdomain.notes = ["joins 2 independent gathers"], iterdomain.schedule = "horizontal"} {
    %0 = call @lambda_0_0(%arg0, %arg1) : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1 = call @lambda_0_1(%arg2, %arg1) : (tensor<20x4xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %0, %1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>) -> tensor<7x8xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0 = "iterdomain.gather"(%arg0, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    return %0 : tensor<7x8xf32>
  }
  func.func private @lambda_0_1(%arg0: tensor<20x4xf32>, %arg1: tensor<7xi64>) -> tensor<7x2xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<20x4xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-2 = arith.constant -2 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<20x4xf32>, !id, !id) -> tensor<20x2xf32>
    %3 = "iterdomain.gather"(%2, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<20x2xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %3 : tensor<7x2xf32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<50x8xf32>, %arg1: tensor<20x4xf32>, %arg2: tensor<7xi64>) -> (tensor<7x8xf32>, tensor<7x2xf32>) {
    %0:2 = call @lambda_0(%arg0, %arg2, %arg1) : (tensor<50x8xf32>, tensor<7xi64>, tensor<20x4xf32>) -> (tensor<7x8xf32>, tensor<7x2xf32>)
    return %0#0, %0#1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>, %arg2: tensor<20x4xf32>) -> (tensor<7x8xf32>, tensor<7x2xf32>) attributes {iterdomain.kernel, iterdomain.notes = ["joins 2 independent gathers"], iterdomain.schedule = "horizontal"} {
    %0 = call @lambda_0_0(%arg0, %arg1) : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1 = call @lambda_0_1(%arg2, %arg1) : (tensor<20x4xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %0, %1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>) -> tensor<7x8xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 280 bytes and writes 224"], iterdomain.schedule = "pointwise"} {
    %0 = "iterdomain.gather"(%arg0, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1:2 = "iterdomain.axes"(%0) : (tensor<7x8xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %2:2 = "iterdomain.split"(%1#1, %c4) : (!id, index) -> (!id, !id)
    %3 = "iterdomain.merge"(%1#0, %2#0) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %4:2 = "iterdomain.split"(%3, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %4#0, %4#1, %2#1) {bindings = ["block", "thread", "vector"]} : (tensor<7x8xf32>, !id, !id, !id) -> ()
    return %0 : tensor<7x8xf32>
  }
  func.func private @lambda_0_1(%arg0: tensor<20x4xf32>, %arg1: tensor<7xi64>) -> tensor<7x2xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 112 bytes and writes 56"], iterdomain.schedule = "resize"} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<20x4xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-2 = arith.constant -2 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<20x4xf32>, !id, !id) -> tensor<20x2xf32>
    %3 = "iterdomain.gather"(%2, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<20x2xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    %4:2 = "iterdomain.axes"(%3) : (tensor<7x2xf32>) -> (!id, !id)
    %c128 = arith.constant 128 : index
    %5:2 = "iterdomain.split"(%4#0, %c128) : (!id, index) -> (!id, !id)
    %c2 = arith.constant 2 : index
    %6:2 = "iterdomain.split"(%5#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%3, %6#0, %6#1, %4#1, %5#1) {bindings = ["block", "unroll", "unroll", "thread"]} : (tensor<7x2xf32>, !id, !id, !id, !id) -> ()
    return %3 : tensor<7x2xf32>
  }
}
// -----
// NEXT: --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @lambda(%arg0: tensor<50x8xf32>, %arg1: tensor<20x4xf32>, %arg2: tensor<7xi64>) -> (tensor<7x8xf32>, tensor<7x2xf32>) {
    %0:2 = call @lambda_0(%arg0, %arg2, %arg1) : (tensor<50x8xf32>, tensor<7xi64>, tensor<20x4xf32>) -> (tensor<7x8xf32>, tensor<7x2xf32>)
    return %0#0, %0#1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>, %arg2: tensor<20x4xf32>) -> (tensor<7x8xf32>, tensor<7x2xf32>) attributes {iterdomain.kernel, iterdomain.notes = ["joins 2 independent gathers"], iterdomain.schedule = "horizontal"} {
    %0 = call @lambda_0_0(%arg0, %arg1) : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1 = call @lambda_0_1(%arg2, %arg1) : (tensor<20x4xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    return %0, %1 : tensor<7x8xf32>, tensor<7x2xf32>
  }
  func.func private @lambda_0_0(%arg0: tensor<50x8xf32>, %arg1: tensor<7xi64>) -> tensor<7x8xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 280 bytes and writes 224"], iterdomain.schedule = "pointwise"} {
    %0 = "iterdomain.gather"(%arg0, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<50x8xf32>, tensor<7xi64>) -> tensor<7x8xf32>
    %1:2 = "iterdomain.axes"(%0) : (tensor<7x8xf32>) -> (!id, !id)
    %c4 = arith.constant 4 : index
    %2:2 = "iterdomain.split"(%1#1, %c4) : (!id, index) -> (!id, !id)
    %3 = "iterdomain.merge"(%1#0, %2#0) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %4:2 = "iterdomain.split"(%3, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%0, %4#0, %4#1, %2#1) {bindings = ["block", "thread", "vector"]} : (tensor<7x8xf32>, !id, !id, !id) -> ()
    %5:2 = "iterdomain.axes"(%arg0) : (tensor<50x8xf32>) -> (!id, !id)
    %6:2 = "iterdomain.split"(%5#1, %c4) : (!id, index) -> (!id, !id)
    %7:2 = "iterdomain.split"(%6#0, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %5#0, %7#0, %7#1, %6#1) {bindings = ["serial", "block", "thread", "vector"], replayed} : (tensor<50x8xf32>, !id, !id, !id, !id) -> ()
    %8 = "iterdomain.axes"(%arg1) : (tensor<7xi64>) -> !id
    %9:2 = "iterdomain.split"(%8, %c128) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg1, %9#0, %9#1) {bindings = ["block", "thread"], replayed} : (tensor<7xi64>, !id, !id) -> ()
    return %0 : tensor<7x8xf32>
  }
  func.func private @lambda_0_1(%arg0: tensor<20x4xf32>, %arg1: tensor<7xi64>) -> tensor<7x2xf32> attributes {iterdomain.frame_axes = [0, 1], iterdomain.kernel, iterdomain.notes = ["reads 112 bytes and writes 56"], iterdomain.schedule = "resize"} {
    %0:2 = "iterdomain.axes"(%arg0) : (tensor<20x4xf32>) -> (!id, !id)
    %c0 = arith.constant 0 : index
    %c-2 = arith.constant -2 : index
    %1 = "iterdomain.resize"(%0#1, %c0, %c-2) {kind = "iteration"} : (!id, index, index) -> !id
    %2 = "iterdomain.slice"(%arg0, %0#0, %1) : (tensor<20x4xf32>, !id, !id) -> tensor<20x2xf32>
    %3 = "iterdomain.gather"(%2, %arg1) {index_axes = [0], table_axes = [-1, 1]} : (tensor<20x2xf32>, tensor<7xi64>) -> tensor<7x2xf32>
    %4:2 = "iterdomain.axes"(%3) : (tensor<7x2xf32>) -> (!id, !id)
    %c128 = arith.constant 128 : index
    %5:2 = "iterdomain.split"(%4#0, %c128) : (!id, index) -> (!id, !id)
    %c2 = arith.constant 2 : index
    %6:2 = "iterdomain.split"(%5#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%3, %6#0, %6#1, %4#1, %5#1) {bindings = ["block", "unroll", "unroll", "thread"]} : (tensor<7x2xf32>, !id, !id, !id, !id) -> ()
    %7:2 = "iterdomain.axes"(%2) : (tensor<20x2xf32>) -> (!id, !id)
    "iterdomain.loops"(%2, %7#0, %7#1) {bindings = ["serial", "unroll"], replayed} : (tensor<20x2xf32>, !id, !id) -> ()
    %8 = "iterdomain.axes"(%arg1) : (tensor<7xi64>) -> !id
    %9:2 = "iterdomain.split"(%8, %c128) : (!id, index) -> (!id, !id)
    %10:2 = "iterdomain.split"(%9#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg1, %10#0, %10#1, %9#1) {bindings = ["block", "unroll", "thread"], replayed} : (tensor<7xi64>, !id, !id, !id) -> ()
    "iterdomain.loops"(%arg0, %0#0, %0#1) {bindings = ["serial", "unroll"], replayed} : (tensor<20x4xf32>, !id, !id) -> ()
    return %3 : tensor<7x2xf32>
  }
}
