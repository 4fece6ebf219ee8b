// RUN: fuser-opt %s --split-input-file --verify-diagnostics --schedule

!id = !iterdomain.id
// The extent is known, but nothing has decided the axis's kind.
func.func @host(%x: tensor<8xf32>, %fill: f32) -> tensor<8xf32> {
  %y = call @kernel(%x, %fill) : (tensor<8xf32>, f32) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
func.func private @kernel(%x: tensor<8xf32>, %fill: f32) -> tensor<8xf32> attributes {iterdomain.kernel} {
  %c1 = arith.constant 1 : index
  %m1 = arith.constant -1 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{--schedule found a symbolic axis; run --concretize first}}
  %j = "iterdomain.resize"(%i, %c1, %m1) {kind = "symbolic"} : (!id, index, index) -> !id
  %y = "iterdomain.pad"(%x, %fill, %j) : (tensor<8xf32>, f32, !id) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @unfused(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{--schedule found math.sin outside a kernel; run --fuse first}}
  %y = math.sin %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

// expected-error @+1 {{unexpected gpu.module: this IR is already lowered}}
gpu.module @code {
}
