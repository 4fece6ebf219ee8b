// RUN: fuser-opt %s --split-input-file --expand-arithmetic=target=sm_80 | filecheck %s

// CHECK-LABEL: gpu.module @libdevice_keeps_exp_but_not_sqrt
// CHECK:         func.func private @fuser_exp_f32(
// CHECK-NEXT:      math.exp
// CHECK:         func.func private @fuser_sqrt_f32(
// CHECK-NEXT:      llvm.call_intrinsic "llvm.sqrt"
gpu.module @libdevice_keeps_exp_but_not_sqrt {
  gpu.func @kernel(%p: !llvm.ptr<1>) kernel {
    %x = llvm.load %p : !llvm.ptr<1> -> f32
    %e = math.exp %x : f32
    %y = math.sqrt %e : f32
    llvm.store %y, %p : f32, !llvm.ptr<1>
    gpu.return
  }
}

// -----

// CHECK-LABEL: gpu.module @bfloat16_rounds_in_hardware
// CHECK:         func.func private @fuser_divf_bf16(
// CHECK:           %[[WIDE:.*]] = arith.divf {{.*}} : f32
// CHECK-NEXT:      arith.truncf %[[WIDE]] : f32 to bf16
gpu.module @bfloat16_rounds_in_hardware {
  gpu.func @kernel(%p: !llvm.ptr<1>) kernel {
    %x = llvm.load %p : !llvm.ptr<1> -> bf16
    %y = arith.divf %x, %x : bf16
    llvm.store %y, %p : bf16, !llvm.ptr<1>
    gpu.return
  }
}

// -----

// CHECK-LABEL: gpu.module @products_stay_packed
// CHECK:         func.func private @fuser_mulf_bf16_x2(
// CHECK:           arith.mulf {{.*}} : vector<2xbf16>
gpu.module @products_stay_packed {
  gpu.func @kernel(%p: !llvm.ptr<1>) kernel {
    %x = llvm.load %p : !llvm.ptr<1> -> vector<2xbf16>
    %y = arith.mulf %x, %x : vector<2xbf16>
    llvm.store %y, %p : vector<2xbf16>, !llvm.ptr<1>
    gpu.return
  }
}

// -----

// CHECK-LABEL: gpu.module @a_native_maximum_orders_the_zeros
// CHECK:         func.func private @fuser_maximumf_either_zero_f32(
// CHECK-NEXT:      arith.maximumf
// CHECK:         func.func private @fuser_maximumf_f32(
// CHECK-NEXT:      arith.cmpf
gpu.module @a_native_maximum_orders_the_zeros {
  gpu.func @kernel(%a: f32, %b: f32) kernel {
    %either = arith.maximumf %a, %b fastmath<nsz> : f32
    %second = arith.maximumf %a, %b : f32
    gpu.return
  }
}

// -----

// CHECK-LABEL: gpu.module @shuffles_move_words
// CHECK:         gpu.shuffle xor {{.*}} : f32
// CHECK:         gpu.shuffle down {{.*}} : i32
// CHECK:         gpu.shuffle down {{.*}} : i32
// CHECK:         arith.bitcast {{.*}} : i64 to f64
gpu.module @shuffles_move_words {
  gpu.func @kernel(%single: f32, %double: f64, %offset: i32, %width: i32) kernel {
    %a, %a_valid = gpu.shuffle xor %single, %offset, %width : f32
    %b, %b_valid = gpu.shuffle down %double, %offset, %width : f64
    gpu.return
  }
}
