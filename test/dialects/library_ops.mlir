// RUN: fuser-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func.func @sorted_product
// CHECK:         %[[PRODUCT:.*]] = "iterdomain.library_pair"(%arg0, %arg1, %c2, %c4) {{.*}}function = "matmul"
// CHECK:         "iterdomain.library"(%[[PRODUCT]], %c2, %c4) {{.*}}function = "sort"
func.func @sorted_product(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>) -> tensor<2x4xi8> {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %p = "iterdomain.library_pair"(%a, %b, %c2, %c4) {function = "matmul", options = "{}", dtypes = ["uint8", "uint8", "uint8"]}
      : (tensor<2x3xi8>, tensor<3x4xi8>, index, index) -> tensor<2x4xi8>
  %s = "iterdomain.library"(%p, %c2, %c4) {function = "sort", options = "{}", dtypes = ["uint8", "uint8"]}
      : (tensor<2x4xi8>, index, index) -> tensor<2x4xi8>
  return %s : tensor<2x4xi8>
}

// -----

func.func @no_parts(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c8 = arith.constant 8 : index
  // expected-error @+1 {{complex64 needs a last axis of extent 2}}
  %y = "iterdomain.library"(%x, %c8) {function = "sort", options = "{}", dtypes = ["complex64", "complex64"]}
      : (tensor<8xf32>, index) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
