// RUN: fuser-opt %s --split-input-file --verify-diagnostics --fuse

// expected-error @+1 {{--fuse found an empty tensor; run --simplify first}}
func.func @empty(%x: tensor<0xf32>) -> tensor<0xf32> {
  %y = math.sin %x : tensor<0xf32>
  return %y : tensor<0xf32>
}

// -----

func.func @argmax(%x: tensor<8xf32>) -> tensor<i64> {
  // expected-error @+1 {{--fuse found argmax; run --decompose-reductions first}}
  %y = "iterdomain.reduce"(%x) {axes = [0], kind = "argmax"} : (tensor<8xf32>) -> tensor<i64>
  return %y : tensor<i64>
}

// -----

// expected-error @+1 {{--fuse found a symbolic axis; run --concretize first}}
func.func @dynamic(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = math.sin %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

// expected-error @+1 {{this function is fused}}
func.func @fused(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = call @kernel(%x) : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
func.func private @kernel(%x: tensor<8xf32>) -> tensor<8xf32> attributes {iterdomain.kernel} {
  return %x : tensor<8xf32>
}
