// RUN: fuser-opt %s --split-input-file --verify-diagnostics --import-upstream
// RUN: fuser-opt %s --split-input-file --verify-diagnostics --compile=target=sm_90

func.func @named_product(%a: tensor<4x4xf32>) -> tensor<4x4xf32> {
  // expected-error @+1 {{fuser does not import linalg.matmul: of linalg, it accepts abs, add, broadcast,}}
  %y = linalg.matmul ins(%a, %a : tensor<4x4xf32>, tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  return %y : tensor<4x4xf32>
}

// -----

func.func @other_tensor_op(%x: tensor<4xf32>, %at: tensor<2x1xindex>) -> tensor<2xf32> {
  // expected-error @+1 {{fuser does not import tensor.gather: of tensor, it accepts bitcast, cast, collapse_shape,}}
  %y = tensor.gather %x[%at] gather_dims([0]) : (tensor<4xf32>, tensor<2x1xindex>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

func.func @other_dialect_in_a_body(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%a: f32, %out: f32) {
    // expected-error-re @+1 {{fuser does not import complex.create: of tensor, it accepts {{.*}}; of linalg, it accepts}}
    %z = complex.create %a, %a : complex<f32>
    linalg.yield %a : f32
  }
  return %y : tensor<4xf32>
}

// -----

func.func @window(%x: tensor<6xf32>, %w: tensor<3xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{operand 0 is indexed by (d0, d1) -> (d0 + d1); only projected permutations are accepted}}
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, k) -> (i + k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x, %w : tensor<6xf32>, tensor<3xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %v = arith.addf %a, %sum : f32
    linalg.yield %v : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @diagonal(%x: tensor<4x4xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{operand 0 is indexed by (d0) -> (d0, d0); only projected permutations are accepted}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      ins(%x : tensor<4x4xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @recurrence(%x: tensor<4xf32>, %out: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{result 0 is not computed in a way that is accepted: a reduction must join its accumulator}}
  %y = linalg.reduce ins(%x : tensor<4xf32>) outs(%out : tensor<f32>) dimensions = [0] (%a: f32, %acc: f32) {
    %scaled = arith.mulf %acc, %a : f32
    %v = arith.addf %scaled, %a : f32
    linalg.yield %v : f32
  }
  return %y : tensor<f32>
}

// -----

func.func @alternating_sum(%x: tensor<4xf32>, %out: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{result 0 is not computed in a way that is accepted}}
  %y = linalg.reduce ins(%x : tensor<4xf32>) outs(%out : tensor<f32>) dimensions = [0] (%a: f32, %acc: f32) {
    %v = arith.subf %a, %acc : f32
    linalg.yield %v : f32
  }
  return %y : tensor<f32>
}

// -----

func.func @size_from_data(%x: tensor<8xf32>, %count: tensor<index>) -> tensor<?xf32> {
  %n = tensor.extract %count[] : tensor<index>
  // expected-error @+1 {{a size depends on data; it must follow from constants, shapes and index arguments}}
  %y = tensor.extract_slice %x[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @extents_differ(%x: tensor<4xf32>, %y: tensor<5xf32>) -> tensor<4xf32> {
  %any = tensor.cast %y : tensor<5xf32> to tensor<?xf32>
  // expected-error @+1 {{linalg.add: axis 0 of operand 1 has extent 5, but axis 0 of operand 0 has 4}}
  %z = linalg.add ins(%x, %any : tensor<4xf32>, tensor<?xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}

// -----

// expected-error @+1 {{the type memref<4xf32> is not supported}}
func.func @buffers(%x: memref<4xf32>) {
  linalg.exp ins(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

// -----

func.func @branch_on_tensors(%test: i1, %x: tensor<4xf32>) -> tensor<4xf32> {
  %y = scf.if %test -> tensor<4xf32> {
    // expected-error @+1 {{math.exp: within a body or an scf.if, only ops on scalars are accepted}}
    %e = math.exp %x : tensor<4xf32>
    scf.yield %e : tensor<4xf32>
  } else {
    scf.yield %x : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// -----

func.func @recursion(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{calls are inlined, up to a depth of 32}}
  %y = call @recursion(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @elided_weights() -> tensor<4xf32> {
  // expected-error @+1 {{the resource __elided__ holds 0 bytes, not 16}}
  %y = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return %y : tensor<4xf32>
}
