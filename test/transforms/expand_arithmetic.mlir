// RUN: fuser-opt %s --split-input-file --expand-arithmetic=target=x86-64-v3 | filecheck %s
// A second run finds nothing to do.
// RUN: fuser-opt %s --split-input-file --expand-arithmetic=target=x86-64-v3 --expand-arithmetic=target=x86-64-v3 | filecheck %s

// CHECK-LABEL: func.func @one_routine_per_type
// CHECK-NEXT:    call @fuser_exp_f32_x8(
// CHECK-NEXT:    call @fuser_exp_f32_x8(
// CHECK-NEXT:    call @fuser_exp_f32(
// CHECK:       func.func private @fuser_exp_f32_x8({{.*}}"alwaysinline"
// CHECK-NOT:     math.exp
// CHECK:         math.fma
// CHECK-NOT:   func.func private @fuser_exp_f32_x8
// CHECK:       func.func private @fuser_exp_f32(
func.func @one_routine_per_type(%v: vector<8xf32>, %s: f32) -> (vector<8xf32>, f32) {
  %once = math.exp %v : vector<8xf32>
  %twice = math.exp %once : vector<8xf32>
  %scalar = math.exp %s : f32
  return %twice, %scalar : vector<8xf32>, f32
}

// -----

// CHECK-LABEL: func.func @huge_angles_go_out_of_line
// CHECK:       func.func private @fuser_sin_f32_x8(
// CHECK:         scf.if
// CHECK-NEXT:      call @fuser_libm_sinf_x8(
// CHECK:       func.func private @sinf(f32) -> f32
// CHECK:       func.func private @fuser_libm_sinf_x8({{.*}}"noinline", "cold"
// CHECK:         scf.for
// CHECK:           call @sinf(
func.func @huge_angles_go_out_of_line(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.sin %x : vector<8xf32>
  return %y : vector<8xf32>
}

// -----

// CHECK-LABEL: func.func @halves_are_held_as_integers
// CHECK-SAME:      -> vector<8xi16>
// CHECK-NEXT:    llvm.load {{.*}} -> vector<8xi16>
// CHECK-NEXT:    call @fuser_mulf_bf16_x8(
// CHECK-NEXT:    call @fuser_addf_bf16_x8(
// CHECK-NEXT:    arith.select {{.*}} : vector<8xi16>
// CHECK:       func.func private @fuser_mulf_bf16_x8(
// CHECK:         arith.mulf {{.*}} : vector<8xf32>
// CHECK:         arith.trunci {{.*}} : vector<8xi32> to vector<8xi16>
func.func @halves_are_held_as_integers(%p: !llvm.ptr, %c: i1) -> vector<8xbf16> {
  %x = llvm.load %p : !llvm.ptr -> vector<8xbf16>
  %square = arith.mulf %x, %x : vector<8xbf16>
  %sum = arith.addf %square, %x : vector<8xbf16>
  %y = arith.select %c, %sum, %x : vector<8xbf16>
  return %y : vector<8xbf16>
}

// -----

// CHECK-LABEL: func.func @out_of_range_conversion_is_defined
// CHECK:         %[[SAFE:.*]] = arith.select
// CHECK-NEXT:    arith.fptosi %[[SAFE]] : f32 to i32
// CHECK-NEXT:    arith.trunci {{.*}} : i32 to i8
func.func @out_of_range_conversion_is_defined(%x: f32) -> i8 {
  %n = arith.fptoui %x : f32 to i8
  return %n : i8
}

// -----

// CHECK-LABEL: func.func @float_sums_are_trees
// CHECK-NEXT:    call @fuser_reduction_add_f32_x4(
// CHECK-NEXT:    vector.reduction <add>, {{.*}} into i32
// CHECK:         arith.addf {{.*}} : vector<2xf32>
// CHECK:         arith.addf {{.*}} : vector<1xf32>
func.func @float_sums_are_trees(%x: vector<4xf32>, %n: vector<4xi32>) -> (f32, i32) {
  %a = vector.reduction <add>, %x : vector<4xf32> into f32
  %b = vector.reduction <add>, %n : vector<4xi32> into i32
  return %a, %b : f32, i32
}

// -----

// CHECK-LABEL: func.func @plain_arithmetic_is_left_alone
// CHECK-NEXT:    arith.mulf
// CHECK-NEXT:    math.floor
// CHECK-NEXT:    arith.divui
// CHECK-NOT:   func.func private
func.func @plain_arithmetic_is_left_alone(%x: vector<8xf32>, %i: index) -> (vector<8xf32>, index) {
  %square = arith.mulf %x, %x : vector<8xf32>
  %whole = math.floor %square : vector<8xf32>
  %j = arith.divui %i, %i : index
  return %whole, %j : vector<8xf32>, index
}

// -----

// CHECK-LABEL: func.func @tensors_are_left_alone
// CHECK-NEXT:    math.exp {{.*}} : tensor<8xbf16>
func.func @tensors_are_left_alone(%x: tensor<8xbf16>) -> tensor<8xbf16> {
  %y = math.exp %x : tensor<8xbf16>
  return %y : tensor<8xbf16>
}
