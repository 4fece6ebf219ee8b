// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

// CHECK-LABEL: func.func @reduce
// CHECK:         "iterdomain.reduce"(%arg0) {axes = [0, 1], kind = "argmax", unsigned} {{.*}} -> tensor<i64>
func.func @reduce(%x: tensor<2x8xi8>) -> tensor<i64> {
  %r = "iterdomain.reduce"(%x) {axes = [1, 0], kind = "argmax", unsigned} : (tensor<2x8xi8>) -> tensor<i64>
  return %r : tensor<i64>
}

// -----

// CHECK-LABEL: func.func @welford
// CHECK-NEXT:    %[[W:.*]]:3 = "iterdomain.welford"(%arg0) {axes = [1]}
// CHECK-NEXT:    return %[[W]]#2, %[[W]]#1
func.func @welford(%x: tensor<2x8xf32>) -> (tensor<2xi64>, tensor<2xf32>) {
  %mean, %m2, %count = "iterdomain.welford"(%x) {axes = [1]}
      : (tensor<2x8xf32>) -> (tensor<2xf32>, tensor<2xf32>, tensor<2xi64>)
  return %count, %m2 : tensor<2xi64>, tensor<2xf32>
}

// -----

// CHECK-LABEL: func.func @elementwise
// CHECK-NEXT:    %[[LESS:.*]] = arith.cmpf ult, %arg0, %arg1
// CHECK-NEXT:    %[[LEAST:.*]] = arith.select %[[LESS]], %arg0, %arg1
// CHECK-NEXT:    arith.truncf %[[LEAST]] : tensor<8xf32> to tensor<8xbf16>
func.func @elementwise(%x: tensor<8xf32>, %y: tensor<8xf32>) -> tensor<8xbf16> {
  %less = arith.cmpf ult, %x, %y : tensor<8xf32>
  %least = arith.select %less, %x, %y : tensor<8xi1>, tensor<8xf32>
  %r = arith.truncf %least : tensor<8xf32> to tensor<8xbf16>
  return %r : tensor<8xbf16>
}

// -----

func.func @unknown_kind(%x: tensor<2x8xf32>) {
  // expected-error @+1 {{reduce: kind 'mean' is not one of sum, prod, max, min, and, or, xor, argmax, argmin}}
  %r = "iterdomain.reduce"(%x) {axes = [1], kind = "mean"} : (tensor<2x8xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @axis_range(%x: tensor<2x8xf32>) {
  // expected-error @+1 {{sum: axis -1 is out of range for rank 2}}
  %r = "iterdomain.reduce"(%x) {axes = [-1], kind = "sum"} : (tensor<2x8xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @axis_repeated(%x: tensor<2x8xf32>) {
  // expected-error @+1 {{sum: an axis is repeated in [1, 1]}}
  %r = "iterdomain.reduce"(%x) {axes = [1, 1], kind = "sum"} : (tensor<2x8xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @no_identity(%x: tensor<2x0xf32>) {
  // expected-error @+1 {{max: axis 1 has size 0, and a zero-size reduction has no identity}}
  %r = "iterdomain.reduce"(%x) {axes = [1], kind = "max"} : (tensor<2x0xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @welford_of_integers(%x: tensor<8xi32>) {
  // expected-error @+1 {{welford: needs floating-point elements, not i32}}
  %r:3 = "iterdomain.welford"(%x) {axes = [0]} : (tensor<8xi32>) -> (tensor<i32>, tensor<i32>, tensor<i64>)
  return
}

// -----

func.func @hidden_mismatch(%x: tensor<8xf32>, %y: tensor<4xf32>) {
  %a = tensor.cast %x : tensor<8xf32> to tensor<?xf32>
  %b = tensor.cast %y : tensor<4xf32> to tensor<?xf32>
  // expected-error @+1 {{arith.addf: extents 4 and 8 differ on axis 0}}
  %r = arith.addf %a, %b : tensor<?xf32>
  return
}

// -----

func.func @unsupported_op(%x: tensor<8xi32>) {
  // expected-error @+1 {{fuser does not compile math.ctlz with these operands}}
  %r = math.ctlz %x : tensor<8xi32>
  return
}
