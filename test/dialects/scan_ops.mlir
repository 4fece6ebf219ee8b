// RUN: fuser-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func.func @running
// CHECK:         "iterdomain.scan"(%arg0) {axis = 1 : i64, kind = "max", span = 4 : i64, unsigned}
func.func @running(%x: tensor<2x8xi8>) -> tensor<2x8xi8> {
  %y = "iterdomain.scan"(%x) {axis = 1, kind = "max", span = 4, unsigned} : (tensor<2x8xi8>) -> tensor<2x8xi8>
  return %y : tensor<2x8xi8>
}

// -----

func.func @bits_of_floats(%x: tensor<8xf32>) -> tensor<8xf32> {
  // expected-error @+1 {{kind 'xor' is not one of sum, prod, max, min}}
  %y = "iterdomain.scan"(%x) {axis = 0, kind = "xor"} : (tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
