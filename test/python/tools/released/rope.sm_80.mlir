// NEXT: --concretize=args=3x9x16,9x16 --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
#loc = loc(unknown)
module {
  func.func @rope(%arg0: tensor<?x?x?xf32> loc(unknown), %arg1: tensor<?x?xf32> loc(unknown)) -> tensor<?x?x?xf32> {
    %0:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!iterdomain.id, !iterdomain.id, !iterdomain.id) loc(#loc1)
    %1 = "iterdomain.extent"(%0#0) : (!iterdomain.id) -> index loc(#loc1)
    %2 = "iterdomain.make"(%1) : (index) -> !iterdomain.id loc(#loc1)
    %3 = "iterdomain.extent"(%0#1) : (!iterdomain.id) -> index loc(#loc1)
    %c1 = arith.constant 1 : index loc(#loc1)
    %4:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!iterdomain.id, !iterdomain.id) loc(#loc1)
    %5 = "iterdomain.extent"(%4#0) : (!iterdomain.id) -> index loc(#loc1)
    %6 = arith.cmpi eq, %3, %c1 : index loc(#loc1)
    %7 = arith.select %6, %5, %3 : index loc(#loc1)
    %8 = "iterdomain.make"(%7) : (index) -> !iterdomain.id loc(#loc1)
    %9 = "iterdomain.extent"(%0#2) : (!iterdomain.id) -> index loc(#loc1)
    %10 = "iterdomain.extent"(%4#1) : (!iterdomain.id) -> index loc(#loc1)
    %11 = arith.cmpi eq, %9, %c1 : index loc(#loc1)
    %12 = arith.select %11, %10, %9 : index loc(#loc1)
    %13 = "iterdomain.make"(%12) : (index) -> !iterdomain.id loc(#loc1)
    %14 = "iterdomain.broadcast"(%arg0, %2, %8, %13) : (tensor<?x?x?xf32>, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %15 = "iterdomain.broadcast"(%arg1, %2, %8, %13) : (tensor<?x?xf32>, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %16 = arith.mulf %14, %15 : tensor<?x?x?xf32> loc(#loc1)
    %c-1 = arith.constant -1 : index loc(#loc1)
    %c2 = arith.constant 2 : index loc(#loc1)
    %17 = arith.floordivsi %9, %c2 : index loc(#loc1)
    %18 = arith.muli %c-1, %17 : index loc(#loc1)
    %c0 = arith.constant 0 : index loc(#loc1)
    %19 = "iterdomain.resize"(%0#2, %18, %c0) {kind = "symbolic"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %20 = "iterdomain.slice"(%arg0, %0#0, %0#1, %19) : (tensor<?x?x?xf32>, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %21 = arith.negf %20 : tensor<?x?x?xf32> loc(#loc1)
    %22 = arith.subi %17, %9 : index loc(#loc1)
    %23 = "iterdomain.resize"(%0#2, %c0, %22) {kind = "symbolic"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %24 = "iterdomain.slice"(%arg0, %0#0, %0#1, %23) : (tensor<?x?x?xf32>, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %cst = arith.constant 0.000000e+00 : f32 loc(#loc1)
    %25:3 = "iterdomain.axes"(%21) : (tensor<?x?x?xf32>) -> (!iterdomain.id, !iterdomain.id, !iterdomain.id) loc(#loc1)
    %26 = "iterdomain.resize"(%25#2, %c0, %17) {kind = "symbolic"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %27 = "iterdomain.pad"(%21, %cst, %25#0, %25#1, %26) : (tensor<?x?x?xf32>, f32, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %28:3 = "iterdomain.axes"(%24) : (tensor<?x?x?xf32>) -> (!iterdomain.id, !iterdomain.id, !iterdomain.id) loc(#loc1)
    %29 = arith.addi %18, %9 : index loc(#loc1)
    %30 = "iterdomain.resize"(%28#2, %29, %c0) {kind = "symbolic"} : (!iterdomain.id, index, index) -> !iterdomain.id loc(#loc1)
    %31 = "iterdomain.pad"(%24, %cst, %28#0, %28#1, %30) : (tensor<?x?x?xf32>, f32, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %32 = "iterdomain.concat"(%27, %31) {axis = 2 : i64} : (tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32> loc(#loc1)
    %33 = "iterdomain.broadcast"(%32, %2, %8, %13) : (tensor<?x?x?xf32>, !iterdomain.id, !iterdomain.id, !iterdomain.id) -> tensor<?x?x?xf32> loc(#loc1)
    %34 = arith.addf %16, %33 : tensor<?x?x?xf32> loc(#loc1)
    return %34 : tensor<?x?x?xf32> loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("released_programs.py":14:0)
// -----
// NEXT: --simplify --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @rope(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>) -> tensor<?x?x?xf32> {
    %0:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %1 = "iterdomain.extent"(%0#2) : (!id) -> index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %2 = arith.remui %1, %c32 : index
    %c1 = arith.constant 1 : index
    %3 = arith.cmpi sge, %1, %c64 : index
    %4 = arith.select %3, %2, %c1 : index
    %c0 = arith.constant 0 : index
    "iterdomain.require"(%4, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %5:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!id, !id)
    %6 = "iterdomain.extent"(%5#1) : (!id) -> index
    %7 = arith.remui %6, %c32 : index
    %8 = arith.cmpi sge, %6, %c64 : index
    %9 = arith.select %8, %7, %c1 : index
    "iterdomain.require"(%9, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %10 = "iterdomain.extent"(%5#0) : (!id) -> index
    %11 = "iterdomain.extent"(%0#1) : (!id) -> index
    %12 = arith.cmpi eq, %11, %c1 : index
    %13 = arith.select %12, %10, %11 : index
    %14 = arith.cmpi eq, %10, %c1 : index
    %15 = arith.select %14, %13, %10 : index
    "iterdomain.require"(%15, %13) {error = "value", message = "broadcast: on axis 1, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %16 = arith.cmpi eq, %1, %c1 : index
    %17 = arith.select %16, %6, %1 : index
    %18 = arith.cmpi eq, %6, %c1 : index
    %19 = arith.select %18, %17, %6 : index
    "iterdomain.require"(%19, %17) {error = "value", message = "broadcast: on axis 2, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %c-1 = arith.constant -1 : index
    %c2 = arith.constant 2 : index
    %20 = arith.floordivsi %1, %c2 : index
    %21 = arith.muli %c-1, %20 : index
    %22 = arith.addi %21, %1 : index
    "iterdomain.require"(%22, %c0) {error = "value", message = "slice: axis 2 would have a negative extent, {lhs}", predicate = "ge"} : (index, index) -> ()
    %23 = arith.maxsi %c0, %22 : index
    %24 = arith.minsi %23, %c1 : index
    %25 = arith.muli %24, %1 : index
    "iterdomain.require"(%25, %1) {error = "value", message = "slice: axis 2 would end at {lhs}, past its {rhs}", predicate = "le"} : (index, index) -> ()
    %26 = arith.remui %1, %c2 : index
    "iterdomain.require"(%26, %c0) {error = "value", message = "the remainder of arg0.shape[2] is {lhs}, but the program was compiled for == {rhs}", predicate = "eq"} : (index, index) -> ()
    "iterdomain.require"(%22, %c2) {error = "value", message = "an extent of slice is {lhs}, but the program was compiled for >= {rhs}", predicate = "ge"} : (index, index) -> ()
    %27 = "iterdomain.size"(%20) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %28 = "iterdomain.extent"(%0#0) : (!id) -> index
    %29 = "iterdomain.size"(%28) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %30 = "iterdomain.size"(%11) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %31 = arith.muli %c2, %27 : index
    %c8 = arith.constant 8 : index
    %32 = arith.muli %c8, %27 : index
    %33 = arith.muli %32, %30 : index
    %c4 = arith.constant 4 : index
    %34 = "iterdomain.view"(%arg0, %29, %30, %31, %33, %32, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %35 = "iterdomain.view"(%arg1, %30, %31, %32, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %36 = "iterdomain.make"(%29) : (index) -> !id
    %37 = "iterdomain.make"(%30) : (index) -> !id
    %38 = "iterdomain.make"(%31) : (index) -> !id
    %39 = "iterdomain.broadcast"(%34, %36, %37, %38) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %40 = "iterdomain.broadcast"(%35, %36, %37, %38) : (tensor<?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %41 = arith.mulf %39, %40 : tensor<?x?x?xf32>
    %42:3 = "iterdomain.axes"(%34) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %43 = arith.muli %c-1, %27 : index
    %44 = "iterdomain.resize"(%42#2, %43, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %45 = "iterdomain.slice"(%34, %42#0, %42#1, %44) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %46 = arith.negf %45 : tensor<?x?x?xf32>
    %47 = "iterdomain.resize"(%42#2, %c0, %43) {kind = "iteration"} : (!id, index, index) -> !id
    %48 = "iterdomain.slice"(%34, %42#0, %42#1, %47) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %49:3 = "iterdomain.axes"(%46) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %50 = "iterdomain.resize"(%49#2, %c0, %27) {kind = "iteration"} : (!id, index, index) -> !id
    %51 = "iterdomain.pad"(%46, %cst, %49#0, %49#1, %50) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %52:3 = "iterdomain.axes"(%48) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %53 = "iterdomain.resize"(%52#2, %27, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %54 = "iterdomain.pad"(%48, %cst, %52#0, %52#1, %53) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %55 = "iterdomain.concat"(%51, %54) {axis = 2 : i64} : (tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %56 = "iterdomain.broadcast"(%55, %36, %37, %38) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %57 = arith.addf %41, %56 : tensor<?x?x?xf32>
    return %57 : tensor<?x?x?xf32>
  }
}
// -----
// NEXT: --decompose-reductions=target=sm_80 --fuse=target=sm_80 --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @rope(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>) -> tensor<?x?x?xf32> {
    %0:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %1 = "iterdomain.extent"(%0#2) : (!id) -> index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %2 = arith.remui %1, %c32 : index
    %c1 = arith.constant 1 : index
    %3 = arith.cmpi sge, %1, %c64 : index
    %4 = arith.select %3, %2, %c1 : index
    %c0 = arith.constant 0 : index
    "iterdomain.require"(%4, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %5:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!id, !id)
    %6 = "iterdomain.extent"(%5#1) : (!id) -> index
    %7 = arith.remui %6, %c32 : index
    %8 = arith.cmpi sge, %6, %c64 : index
    %9 = arith.select %8, %7, %c1 : index
    "iterdomain.require"(%9, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %10 = "iterdomain.extent"(%5#0) : (!id) -> index
    %11 = "iterdomain.extent"(%0#1) : (!id) -> index
    %12 = arith.cmpi eq, %11, %c1 : index
    %13 = arith.select %12, %10, %11 : index
    %14 = arith.cmpi eq, %10, %c1 : index
    %15 = arith.select %14, %13, %10 : index
    "iterdomain.require"(%15, %13) {error = "value", message = "broadcast: on axis 1, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %16 = arith.cmpi eq, %1, %c1 : index
    %17 = arith.select %16, %6, %1 : index
    %18 = arith.cmpi eq, %6, %c1 : index
    %19 = arith.select %18, %17, %6 : index
    "iterdomain.require"(%19, %17) {error = "value", message = "broadcast: on axis 2, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %c-1 = arith.constant -1 : index
    %c2 = arith.constant 2 : index
    %20 = arith.floordivsi %1, %c2 : index
    %21 = arith.muli %c-1, %20 : index
    %22 = arith.addi %21, %1 : index
    "iterdomain.require"(%22, %c0) {error = "value", message = "slice: axis 2 would have a negative extent, {lhs}", predicate = "ge"} : (index, index) -> ()
    %23 = arith.maxsi %c0, %22 : index
    %24 = arith.minsi %23, %c1 : index
    %25 = arith.muli %24, %1 : index
    "iterdomain.require"(%25, %1) {error = "value", message = "slice: axis 2 would end at {lhs}, past its {rhs}", predicate = "le"} : (index, index) -> ()
    %26 = arith.remui %1, %c2 : index
    "iterdomain.require"(%26, %c0) {error = "value", message = "the remainder of arg0.shape[2] is {lhs}, but the program was compiled for == {rhs}", predicate = "eq"} : (index, index) -> ()
    "iterdomain.require"(%22, %c2) {error = "value", message = "an extent of slice is {lhs}, but the program was compiled for >= {rhs}", predicate = "ge"} : (index, index) -> ()
    %27 = "iterdomain.size"(%20) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %28 = "iterdomain.extent"(%0#0) : (!id) -> index
    %29 = "iterdomain.size"(%28) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %30 = "iterdomain.size"(%11) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %31 = arith.muli %c2, %27 : index
    %c8 = arith.constant 8 : index
    %32 = arith.muli %c8, %27 : index
    %33 = arith.muli %32, %30 : index
    %c4 = arith.constant 4 : index
    %34 = "iterdomain.view"(%arg0, %29, %30, %31, %33, %32, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %35 = "iterdomain.view"(%arg1, %30, %31, %32, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %36 = "iterdomain.make"(%29) : (index) -> !id
    %37 = "iterdomain.make"(%30) : (index) -> !id
    %38 = "iterdomain.make"(%31) : (index) -> !id
    %39 = "iterdomain.broadcast"(%35, %36, %37, %38) : (tensor<?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %40 = arith.mulf %34, %39 : tensor<?x?x?xf32>
    %41:3 = "iterdomain.axes"(%34) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %42 = arith.muli %c-1, %27 : index
    %43 = "iterdomain.resize"(%41#2, %42, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %44 = "iterdomain.slice"(%34, %41#0, %41#1, %43) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %45 = arith.negf %44 : tensor<?x?x?xf32>
    %46 = "iterdomain.resize"(%41#2, %c0, %42) {kind = "iteration"} : (!id, index, index) -> !id
    %47 = "iterdomain.slice"(%34, %41#0, %41#1, %46) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %48:3 = "iterdomain.axes"(%45) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %49 = "iterdomain.resize"(%48#2, %c0, %27) {kind = "iteration"} : (!id, index, index) -> !id
    %50 = "iterdomain.pad"(%45, %cst, %48#0, %48#1, %49) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %51:3 = "iterdomain.axes"(%47) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %52 = "iterdomain.resize"(%51#2, %27, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %53 = "iterdomain.pad"(%47, %cst, %51#0, %51#1, %52) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %54 = "iterdomain.concat"(%50, %53) {axis = 2 : i64} : (tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %55 = arith.addf %40, %54 : tensor<?x?x?xf32>
    return %55 : tensor<?x?x?xf32>
  }
}
// -----
// NEXT: --recompute=target=sm_80 --fuse-horizontal --schedule=target=sm_80 --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @rope(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>) -> tensor<?x?x?xf32> {
    %0:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %1 = "iterdomain.extent"(%0#2) : (!id) -> index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %2 = arith.remui %1, %c32 : index
    %c1 = arith.constant 1 : index
    %3 = arith.cmpi sge, %1, %c64 : index
    %4 = arith.select %3, %2, %c1 : index
    %c0 = arith.constant 0 : index
    "iterdomain.require"(%4, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %5:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!id, !id)
    %6 = "iterdomain.extent"(%5#1) : (!id) -> index
    %7 = arith.remui %6, %c32 : index
    %8 = arith.cmpi sge, %6, %c64 : index
    %9 = arith.select %8, %7, %c1 : index
    "iterdomain.require"(%9, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %10 = "iterdomain.extent"(%5#0) : (!id) -> index
    %11 = "iterdomain.extent"(%0#1) : (!id) -> index
    %12 = arith.cmpi eq, %11, %c1 : index
    %13 = arith.select %12, %10, %11 : index
    %14 = arith.cmpi eq, %10, %c1 : index
    %15 = arith.select %14, %13, %10 : index
    "iterdomain.require"(%15, %13) {error = "value", message = "broadcast: on axis 1, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %16 = arith.cmpi eq, %1, %c1 : index
    %17 = arith.select %16, %6, %1 : index
    %18 = arith.cmpi eq, %6, %c1 : index
    %19 = arith.select %18, %17, %6 : index
    "iterdomain.require"(%19, %17) {error = "value", message = "broadcast: on axis 2, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %c-1 = arith.constant -1 : index
    %c2 = arith.constant 2 : index
    %20 = arith.floordivsi %1, %c2 : index
    %21 = arith.muli %c-1, %20 : index
    %22 = arith.addi %21, %1 : index
    "iterdomain.require"(%22, %c0) {error = "value", message = "slice: axis 2 would have a negative extent, {lhs}", predicate = "ge"} : (index, index) -> ()
    %23 = arith.maxsi %c0, %22 : index
    %24 = arith.minsi %23, %c1 : index
    %25 = arith.muli %24, %1 : index
    "iterdomain.require"(%25, %1) {error = "value", message = "slice: axis 2 would end at {lhs}, past its {rhs}", predicate = "le"} : (index, index) -> ()
    %26 = arith.remui %1, %c2 : index
    "iterdomain.require"(%26, %c0) {error = "value", message = "the remainder of arg0.shape[2] is {lhs}, but the program was compiled for == {rhs}", predicate = "eq"} : (index, index) -> ()
    "iterdomain.require"(%22, %c2) {error = "value", message = "an extent of slice is {lhs}, but the program was compiled for >= {rhs}", predicate = "ge"} : (index, index) -> ()
    %27 = "iterdomain.size"(%20) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %28 = "iterdomain.extent"(%0#0) : (!id) -> index
    %29 = "iterdomain.size"(%28) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %30 = "iterdomain.size"(%11) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %31 = arith.muli %c2, %27 : index
    %c8 = arith.constant 8 : index
    %32 = arith.muli %c8, %27 : index
    %33 = arith.muli %32, %30 : index
    %c4 = arith.constant 4 : index
    %34 = "iterdomain.view"(%arg0, %29, %30, %31, %33, %32, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %35 = "iterdomain.view"(%arg1, %30, %31, %32, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %36 = call @rope_0(%34, %35, %27, %29, %30) : (tensor<?x?x?xf32>, tensor<?x?xf32>, index, index, index) -> tensor<?x?x?xf32>
    return %36 : tensor<?x?x?xf32>
  }
  func.func private @rope_0(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>, %arg2: index, %arg3: index, %arg4: index) -> tensor<?x?x?xf32> attributes {iterdomain.frame_axes = [0, 1, 2], iterdomain.kernel} {
    %0 = "iterdomain.size"(%arg2) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %1 = "iterdomain.size"(%arg3) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %2 = "iterdomain.size"(%arg4) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %c2 = arith.constant 2 : index
    %3 = arith.muli %c2, %0 : index
    %c8 = arith.constant 8 : index
    %4 = arith.muli %c8, %0 : index
    %5 = arith.muli %4, %2 : index
    %c4 = arith.constant 4 : index
    %6 = "iterdomain.view"(%arg0, %1, %2, %3, %5, %4, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %7 = "iterdomain.view"(%arg1, %2, %3, %4, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %8 = "iterdomain.make"(%1) : (index) -> !id
    %9 = "iterdomain.make"(%2) : (index) -> !id
    %10 = "iterdomain.make"(%3) : (index) -> !id
    %11 = "iterdomain.broadcast"(%7, %8, %9, %10) : (tensor<?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %12 = arith.mulf %6, %11 : tensor<?x?x?xf32>
    %13:3 = "iterdomain.axes"(%6) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %c-1 = arith.constant -1 : index
    %14 = arith.muli %c-1, %0 : index
    %c0 = arith.constant 0 : index
    %15 = "iterdomain.resize"(%13#2, %14, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %16 = "iterdomain.slice"(%6, %13#0, %13#1, %15) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %17 = arith.negf %16 : tensor<?x?x?xf32>
    %18 = "iterdomain.resize"(%13#2, %c0, %14) {kind = "iteration"} : (!id, index, index) -> !id
    %19 = "iterdomain.slice"(%6, %13#0, %13#1, %18) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %20:3 = "iterdomain.axes"(%17) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %21 = "iterdomain.resize"(%20#2, %c0, %0) {kind = "iteration"} : (!id, index, index) -> !id
    %22 = "iterdomain.pad"(%17, %cst, %20#0, %20#1, %21) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %23:3 = "iterdomain.axes"(%19) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %24 = "iterdomain.resize"(%23#2, %0, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %25 = "iterdomain.pad"(%19, %cst, %23#0, %23#1, %24) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %26 = "iterdomain.concat"(%22, %25) {axis = 2 : i64} : (tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %27 = arith.addf %12, %26 : tensor<?x?x?xf32>
    return %27 : tensor<?x?x?xf32>
  }
}
// -----
// NEXT: --propagate-schedule --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @rope(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>) -> tensor<?x?x?xf32> {
    %0:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %1 = "iterdomain.extent"(%0#2) : (!id) -> index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %2 = arith.remui %1, %c32 : index
    %c1 = arith.constant 1 : index
    %3 = arith.cmpi sge, %1, %c64 : index
    %4 = arith.select %3, %2, %c1 : index
    %c0 = arith.constant 0 : index
    "iterdomain.require"(%4, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %5:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!id, !id)
    %6 = "iterdomain.extent"(%5#1) : (!id) -> index
    %7 = arith.remui %6, %c32 : index
    %8 = arith.cmpi sge, %6, %c64 : index
    %9 = arith.select %8, %7, %c1 : index
    "iterdomain.require"(%9, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %10 = "iterdomain.extent"(%5#0) : (!id) -> index
    %11 = "iterdomain.extent"(%0#1) : (!id) -> index
    %12 = arith.cmpi eq, %11, %c1 : index
    %13 = arith.select %12, %10, %11 : index
    %14 = arith.cmpi eq, %10, %c1 : index
    %15 = arith.select %14, %13, %10 : index
    "iterdomain.require"(%15, %13) {error = "value", message = "broadcast: on axis 1, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %16 = arith.cmpi eq, %1, %c1 : index
    %17 = arith.select %16, %6, %1 : index
    %18 = arith.cmpi eq, %6, %c1 : index
    %19 = arith.select %18, %17, %6 : index
    "iterdomain.require"(%19, %17) {error = "value", message = "broadcast: on axis 2, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %c-1 = arith.constant -1 : index
    %c2 = arith.constant 2 : index
    %20 = arith.floordivsi %1, %c2 : index
    %21 = arith.muli %c-1, %20 : index
    %22 = arith.addi %21, %1 : index
    "iterdomain.require"(%22, %c0) {error = "value", message = "slice: axis 2 would have a negative extent, {lhs}", predicate = "ge"} : (index, index) -> ()
    %23 = arith.maxsi %c0, %22 : index
    %24 = arith.minsi %23, %c1 : index
    %25 = arith.muli %24, %1 : index
    "iterdomain.require"(%25, %1) {error = "value", message = "slice: axis 2 would end at {lhs}, past its {rhs}", predicate = "le"} : (index, index) -> ()
    %26 = arith.remui %1, %c2 : index
    "iterdomain.require"(%26, %c0) {error = "value", message = "the remainder of arg0.shape[2] is {lhs}, but the program was compiled for == {rhs}", predicate = "eq"} : (index, index) -> ()
    "iterdomain.require"(%22, %c2) {error = "value", message = "an extent of slice is {lhs}, but the program was compiled for >= {rhs}", predicate = "ge"} : (index, index) -> ()
    %27 = "iterdomain.size"(%20) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %28 = "iterdomain.extent"(%0#0) : (!id) -> index
    %29 = "iterdomain.size"(%28) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %30 = "iterdomain.size"(%11) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %31 = arith.muli %c2, %27 : index
    %c8 = arith.constant 8 : index
    %32 = arith.muli %c8, %27 : index
    %33 = arith.muli %32, %30 : index
    %c4 = arith.constant 4 : index
    %34 = "iterdomain.view"(%arg0, %29, %30, %31, %33, %32, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %35 = "iterdomain.view"(%arg1, %30, %31, %32, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %36 = call @rope_0(%34, %35, %27, %29, %30) : (tensor<?x?x?xf32>, tensor<?x?xf32>, index, index, index) -> tensor<?x?x?xf32>
    return %36 : tensor<?x?x?xf32>
  }
  func.func private @rope_0(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>, %arg2: index, %arg3: index, %arg4: index) -> tensor<?x?x?xf32> attributes {iterdomain.frame_axes = [0, 1, 2], iterdomain.kernel, iterdomain.notes = ["reads 2,304 bytes and writes 1,728"], iterdomain.schedule = "resize"} {
    %0 = "iterdomain.size"(%arg2) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %1 = "iterdomain.size"(%arg3) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %2 = "iterdomain.size"(%arg4) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %c2 = arith.constant 2 : index
    %3 = arith.muli %c2, %0 : index
    %c8 = arith.constant 8 : index
    %4 = arith.muli %c8, %0 : index
    %5 = arith.muli %4, %2 : index
    %c4 = arith.constant 4 : index
    %6 = "iterdomain.view"(%arg0, %1, %2, %3, %5, %4, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %7 = "iterdomain.view"(%arg1, %2, %3, %4, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %8 = "iterdomain.make"(%1) : (index) -> !id
    %9 = "iterdomain.make"(%2) : (index) -> !id
    %10 = "iterdomain.make"(%3) : (index) -> !id
    %11 = "iterdomain.broadcast"(%7, %8, %9, %10) : (tensor<?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %12 = arith.mulf %6, %11 : tensor<?x?x?xf32>
    %13:3 = "iterdomain.axes"(%6) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %c-1 = arith.constant -1 : index
    %14 = arith.muli %c-1, %0 : index
    %c0 = arith.constant 0 : index
    %15 = "iterdomain.resize"(%13#2, %14, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %16 = "iterdomain.slice"(%6, %13#0, %13#1, %15) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %17 = arith.negf %16 : tensor<?x?x?xf32>
    %18 = "iterdomain.resize"(%13#2, %c0, %14) {kind = "iteration"} : (!id, index, index) -> !id
    %19 = "iterdomain.slice"(%6, %13#0, %13#1, %18) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %20:3 = "iterdomain.axes"(%17) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %21 = "iterdomain.resize"(%20#2, %c0, %0) {kind = "iteration"} : (!id, index, index) -> !id
    %22 = "iterdomain.pad"(%17, %cst, %20#0, %20#1, %21) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %23:3 = "iterdomain.axes"(%19) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %24 = "iterdomain.resize"(%23#2, %0, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %25 = "iterdomain.pad"(%19, %cst, %23#0, %23#1, %24) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %26 = "iterdomain.concat"(%22, %25) {axis = 2 : i64} : (tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %27 = arith.addf %12, %26 : tensor<?x?x?xf32>
    %28:3 = "iterdomain.axes"(%27) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %29 = "iterdomain.merge"(%28#0, %28#1) : (!id, !id) -> !id
    %30:2 = "iterdomain.split"(%28#2, %0) : (!id, index) -> (!id, !id)
    %31 = "iterdomain.merge"(%29, %30#1) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %32:2 = "iterdomain.split"(%31, %c128) : (!id, index) -> (!id, !id)
    %33:2 = "iterdomain.split"(%32#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%27, %33#0, %33#1, %30#0, %32#1) {bindings = ["block", "unroll", "unroll", "thread"]} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    return %27 : tensor<?x?x?xf32>
  }
}
// -----
// NEXT: --lower-to-gpu=target=sm_80 --expand-arithmetic=target=sm_80
!id = !iterdomain.id
module {
  func.func @rope(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>) -> tensor<?x?x?xf32> {
    %0:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %1 = "iterdomain.extent"(%0#2) : (!id) -> index
    %c64 = arith.constant 64 : index
    %c32 = arith.constant 32 : index
    %2 = arith.remui %1, %c32 : index
    %c1 = arith.constant 1 : index
    %3 = arith.cmpi sge, %1, %c64 : index
    %4 = arith.select %3, %2, %c1 : index
    %c0 = arith.constant 0 : index
    "iterdomain.require"(%4, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %5:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!id, !id)
    %6 = "iterdomain.extent"(%5#1) : (!id) -> index
    %7 = arith.remui %6, %c32 : index
    %8 = arith.cmpi sge, %6, %c64 : index
    %9 = arith.select %8, %7, %c1 : index
    "iterdomain.require"(%9, %c0) {error = "value", message = "a row's length modulo 32 is {lhs}, but the program was compiled for != {rhs}", predicate = "ne"} : (index, index) -> ()
    %10 = "iterdomain.extent"(%5#0) : (!id) -> index
    %11 = "iterdomain.extent"(%0#1) : (!id) -> index
    %12 = arith.cmpi eq, %11, %c1 : index
    %13 = arith.select %12, %10, %11 : index
    %14 = arith.cmpi eq, %10, %c1 : index
    %15 = arith.select %14, %13, %10 : index
    "iterdomain.require"(%15, %13) {error = "value", message = "broadcast: on axis 1, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %16 = arith.cmpi eq, %1, %c1 : index
    %17 = arith.select %16, %6, %1 : index
    %18 = arith.cmpi eq, %6, %c1 : index
    %19 = arith.select %18, %17, %6 : index
    "iterdomain.require"(%19, %17) {error = "value", message = "broadcast: on axis 2, an extent of {lhs} cannot be broadcast to {rhs}", predicate = "eq"} : (index, index) -> ()
    %c-1 = arith.constant -1 : index
    %c2 = arith.constant 2 : index
    %20 = arith.floordivsi %1, %c2 : index
    %21 = arith.muli %c-1, %20 : index
    %22 = arith.addi %21, %1 : index
    "iterdomain.require"(%22, %c0) {error = "value", message = "slice: axis 2 would have a negative extent, {lhs}", predicate = "ge"} : (index, index) -> ()
    %23 = arith.maxsi %c0, %22 : index
    %24 = arith.minsi %23, %c1 : index
    %25 = arith.muli %24, %1 : index
    "iterdomain.require"(%25, %1) {error = "value", message = "slice: axis 2 would end at {lhs}, past its {rhs}", predicate = "le"} : (index, index) -> ()
    %26 = arith.remui %1, %c2 : index
    "iterdomain.require"(%26, %c0) {error = "value", message = "the remainder of arg0.shape[2] is {lhs}, but the program was compiled for == {rhs}", predicate = "eq"} : (index, index) -> ()
    "iterdomain.require"(%22, %c2) {error = "value", message = "an extent of slice is {lhs}, but the program was compiled for >= {rhs}", predicate = "ge"} : (index, index) -> ()
    %27 = "iterdomain.size"(%20) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %28 = "iterdomain.extent"(%0#0) : (!id) -> index
    %29 = "iterdomain.size"(%28) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %30 = "iterdomain.size"(%11) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %31 = arith.muli %c2, %27 : index
    %c8 = arith.constant 8 : index
    %32 = arith.muli %c8, %27 : index
    %33 = arith.muli %32, %30 : index
    %c4 = arith.constant 4 : index
    %34 = "iterdomain.view"(%arg0, %29, %30, %31, %33, %32, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %35 = "iterdomain.view"(%arg1, %30, %31, %32, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %36 = call @rope_0(%34, %35, %27, %29, %30) : (tensor<?x?x?xf32>, tensor<?x?xf32>, index, index, index) -> tensor<?x?x?xf32>
    return %36 : tensor<?x?x?xf32>
  }
  func.func private @rope_0(%arg0: tensor<?x?x?xf32>, %arg1: tensor<?x?xf32>, %arg2: index, %arg3: index, %arg4: index) -> tensor<?x?x?xf32> attributes {iterdomain.frame_axes = [0, 1, 2], iterdomain.kernel, iterdomain.notes = ["reads 2,304 bytes and writes 1,728"], iterdomain.schedule = "resize"} {
    %0 = "iterdomain.size"(%arg2) {example = 8 : i64, least = [2], name = "s5"} : (index) -> index
    %1 = "iterdomain.size"(%arg3) {example = 3 : i64, least = [2], name = "s0"} : (index) -> index
    %2 = "iterdomain.size"(%arg4) {example = 9 : i64, least = [2], name = "s1"} : (index) -> index
    %c2 = arith.constant 2 : index
    %3 = arith.muli %c2, %0 : index
    %c8 = arith.constant 8 : index
    %4 = arith.muli %c8, %0 : index
    %5 = arith.muli %4, %2 : index
    %c4 = arith.constant 4 : index
    %6 = "iterdomain.view"(%arg0, %1, %2, %3, %5, %4, %c4) {alignment = 16 : i64} : (tensor<?x?x?xf32>, index, index, index, index, index, index) -> tensor<?x?x?xf32>
    %7 = "iterdomain.view"(%arg1, %2, %3, %4, %c4) {alignment = 16 : i64} : (tensor<?x?xf32>, index, index, index, index) -> tensor<?x?xf32>
    %8 = "iterdomain.make"(%1) : (index) -> !id
    %9 = "iterdomain.make"(%2) : (index) -> !id
    %10 = "iterdomain.make"(%3) : (index) -> !id
    %11 = "iterdomain.broadcast"(%7, %8, %9, %10) : (tensor<?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %12 = arith.mulf %6, %11 : tensor<?x?x?xf32>
    %13:3 = "iterdomain.axes"(%6) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %c-1 = arith.constant -1 : index
    %14 = arith.muli %c-1, %0 : index
    %c0 = arith.constant 0 : index
    %15 = "iterdomain.resize"(%13#2, %14, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %16 = "iterdomain.slice"(%6, %13#0, %13#1, %15) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %17 = arith.negf %16 : tensor<?x?x?xf32>
    %18 = "iterdomain.resize"(%13#2, %c0, %14) {kind = "iteration"} : (!id, index, index) -> !id
    %19 = "iterdomain.slice"(%6, %13#0, %13#1, %18) : (tensor<?x?x?xf32>, !id, !id, !id) -> tensor<?x?x?xf32>
    %cst = arith.constant 0.000000e+00 : f32
    %20:3 = "iterdomain.axes"(%17) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %21 = "iterdomain.resize"(%20#2, %c0, %0) {kind = "iteration"} : (!id, index, index) -> !id
    %22 = "iterdomain.pad"(%17, %cst, %20#0, %20#1, %21) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %23:3 = "iterdomain.axes"(%19) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %24 = "iterdomain.resize"(%23#2, %0, %c0) {kind = "iteration"} : (!id, index, index) -> !id
    %25 = "iterdomain.pad"(%19, %cst, %23#0, %23#1, %24) : (tensor<?x?x?xf32>, f32, !id, !id, !id) -> tensor<?x?x?xf32>
    %26 = "iterdomain.concat"(%22, %25) {axis = 2 : i64} : (tensor<?x?x?xf32>, tensor<?x?x?xf32>) -> tensor<?x?x?xf32>
    %27 = arith.addf %12, %26 : tensor<?x?x?xf32>
    %28:3 = "iterdomain.axes"(%27) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %29 = "iterdomain.merge"(%28#0, %28#1) : (!id, !id) -> !id
    %30:2 = "iterdomain.split"(%28#2, %0) : (!id, index) -> (!id, !id)
    %31 = "iterdomain.merge"(%29, %30#1) : (!id, !id) -> !id
    %c128 = arith.constant 128 : index
    %32:2 = "iterdomain.split"(%31, %c128) : (!id, index) -> (!id, !id)
    %33:2 = "iterdomain.split"(%32#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%27, %33#0, %33#1, %30#0, %32#1) {bindings = ["block", "unroll", "unroll", "thread"]} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %34:3 = "iterdomain.axes"(%12) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %35 = "iterdomain.merge"(%34#0, %34#1) : (!id, !id) -> !id
    %36:2 = "iterdomain.split"(%34#2, %0) : (!id, index) -> (!id, !id)
    %37 = "iterdomain.merge"(%35, %36#1) : (!id, !id) -> !id
    %38:2 = "iterdomain.split"(%37, %c128) : (!id, index) -> (!id, !id)
    %39:2 = "iterdomain.split"(%38#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%12, %39#0, %39#1, %36#0, %38#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %40:3 = "iterdomain.axes"(%26) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %41 = "iterdomain.merge"(%40#0, %40#1) : (!id, !id) -> !id
    %42:2 = "iterdomain.split"(%40#2, %0) : (!id, index) -> (!id, !id)
    %43 = "iterdomain.merge"(%41, %42#1) : (!id, !id) -> !id
    %44:2 = "iterdomain.split"(%43, %c128) : (!id, index) -> (!id, !id)
    %45:2 = "iterdomain.split"(%44#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%26, %45#0, %45#1, %42#0, %44#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %46 = "iterdomain.merge"(%20#0, %20#1) : (!id, !id) -> !id
    %47:2 = "iterdomain.split"(%20#2, %0) : (!id, index) -> (!id, !id)
    %48 = "iterdomain.merge"(%46, %47#1) : (!id, !id) -> !id
    %49:2 = "iterdomain.split"(%48, %c128) : (!id, index) -> (!id, !id)
    %50:2 = "iterdomain.split"(%49#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%17, %50#0, %50#1, %47#0, %49#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %51 = "iterdomain.merge"(%23#0, %23#1) : (!id, !id) -> !id
    %52:2 = "iterdomain.split"(%23#2, %0) : (!id, index) -> (!id, !id)
    %53 = "iterdomain.merge"(%51, %52#1) : (!id, !id) -> !id
    %54:2 = "iterdomain.split"(%53, %c128) : (!id, index) -> (!id, !id)
    %55:2 = "iterdomain.split"(%54#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%19, %55#0, %55#1, %52#0, %54#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %56 = "iterdomain.merge"(%13#0, %13#1) : (!id, !id) -> !id
    %57:2 = "iterdomain.split"(%13#2, %0) : (!id, index) -> (!id, !id)
    %58 = "iterdomain.merge"(%56, %57#1) : (!id, !id) -> !id
    %59:2 = "iterdomain.split"(%58, %c128) : (!id, index) -> (!id, !id)
    %60:2 = "iterdomain.split"(%59#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%6, %60#0, %60#1, %57#0, %59#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %61:3 = "iterdomain.axes"(%16) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %62 = "iterdomain.merge"(%61#0, %61#1) : (!id, !id) -> !id
    %63:2 = "iterdomain.split"(%61#2, %0) : (!id, index) -> (!id, !id)
    %64 = "iterdomain.merge"(%62, %63#1) : (!id, !id) -> !id
    %65:2 = "iterdomain.split"(%64, %c128) : (!id, index) -> (!id, !id)
    %66:2 = "iterdomain.split"(%65#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%16, %66#0, %66#1, %63#0, %65#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %67:3 = "iterdomain.axes"(%11) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %68 = "iterdomain.merge"(%67#0, %67#1) : (!id, !id) -> !id
    %69:2 = "iterdomain.split"(%67#2, %0) : (!id, index) -> (!id, !id)
    %70 = "iterdomain.merge"(%68, %69#1) : (!id, !id) -> !id
    %71:2 = "iterdomain.split"(%70, %c128) : (!id, index) -> (!id, !id)
    %72:2 = "iterdomain.split"(%71#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%11, %72#0, %72#1, %69#0, %71#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    %73:2 = "iterdomain.axes"(%7) : (tensor<?x?xf32>) -> (!id, !id)
    %74:2 = "iterdomain.split"(%73#1, %0) : (!id, index) -> (!id, !id)
    %75 = "iterdomain.merge"(%73#0, %74#1) : (!id, !id) -> !id
    %76:2 = "iterdomain.split"(%75, %c128) : (!id, index) -> (!id, !id)
    %77:2 = "iterdomain.split"(%76#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%7, %77#0, %77#1, %74#0, %76#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?xf32>, !id, !id, !id, !id) -> ()
    %78:2 = "iterdomain.axes"(%arg1) : (tensor<?x?xf32>) -> (!id, !id)
    %79:2 = "iterdomain.split"(%78#1, %0) : (!id, index) -> (!id, !id)
    %80 = "iterdomain.merge"(%78#0, %79#1) : (!id, !id) -> !id
    %81:2 = "iterdomain.split"(%80, %c128) : (!id, index) -> (!id, !id)
    %82:2 = "iterdomain.split"(%81#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg1, %82#0, %82#1, %79#0, %81#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?xf32>, !id, !id, !id, !id) -> ()
    %83:3 = "iterdomain.axes"(%arg0) : (tensor<?x?x?xf32>) -> (!id, !id, !id)
    %84 = "iterdomain.merge"(%83#0, %83#1) : (!id, !id) -> !id
    %85:2 = "iterdomain.split"(%83#2, %0) : (!id, index) -> (!id, !id)
    %86 = "iterdomain.merge"(%84, %85#1) : (!id, !id) -> !id
    %87:2 = "iterdomain.split"(%86, %c128) : (!id, index) -> (!id, !id)
    %88:2 = "iterdomain.split"(%87#0, %c2) : (!id, index) -> (!id, !id)
    "iterdomain.loops"(%arg0, %88#0, %88#1, %85#0, %87#1) {bindings = ["block", "unroll", "unroll", "thread"], replayed} : (tensor<?x?x?xf32>, !id, !id, !id, !id) -> ()
    return %27 : tensor<?x?x?xf32>
  }
}
