// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

// CHECK-LABEL: func.func @view_and_size
// CHECK:         %[[LAYOUT:.*]]:2 = "iterdomain.layout"(%arg0)
// CHECK:         %[[STEP:.*]] = "iterdomain.size"(%[[LAYOUT]]#1) {example = 12{{.*}}, least = [4], name = "step"}
// CHECK:         "iterdomain.view"(%arg0, %c8, %[[STEP]]) {alignment = 4
func.func @view_and_size(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c8 = arith.constant 8 : index
  %misalignment, %stride = "iterdomain.layout"(%x) : (tensor<8xf32>) -> (index, index)
  %step = "iterdomain.size"(%stride) {name = "step", least = [4], example = 12} : (index) -> index
  %r = "iterdomain.view"(%x, %c8, %step) {alignment = 4} : (tensor<8xf32>, index, index) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

// Every bit of a constant survives, whatever its type.
// CHECK-LABEL: func.func @constants
// CHECK-NEXT:    arith.constant dense<[1.500000e+00, -0.000000e+00, 0x7FC1, 0xFF80]> : tensor<4xbf16>
// CHECK-NEXT:    arith.constant dense<[true, false, true]> : tensor<3xi1>
// CHECK-NEXT:    arith.constant dense<[-9223372036854775808, 9007199254740993]> : tensor<2xi64>
func.func @constants() -> (tensor<4xbf16>, tensor<3xi1>, tensor<2xi64>) {
  %halves = arith.constant dense<[1.5, -0.0, 0x7FC1, 0xFF80]> : tensor<4xbf16>
  %truths = arith.constant dense<[true, false, true]> : tensor<3xi1>
  %wide = arith.constant dense<[-9223372036854775808, 9007199254740993]> : tensor<2xi64>
  return %halves, %truths, %wide : tensor<4xbf16>, tensor<3xi1>, tensor<2xi64>
}

// -----

func.func @view_of_a_result(%x: tensor<8xf32>) {
  %c8 = arith.constant 8 : index
  %t = math.sin %x : tensor<8xf32>
  // expected-error @+1 {{view: the operand must be an argument}}
  %r = "iterdomain.view"(%t, %c8, %c8) {alignment = 4} : (tensor<8xf32>, index, index) -> tensor<8xf32>
  return
}

// -----

func.func @view_without_strides(%x: tensor<8xf32>) {
  %c8 = arith.constant 8 : index
  // expected-error @+1 {{view: needs an extent and a stride per axis}}
  %r = "iterdomain.view"(%x, %c8) {alignment = 4} : (tensor<8xf32>, index) -> tensor<8xf32>
  return
}

// -----

func.func @view_alignment(%x: tensor<8xf32>) {
  %c8 = arith.constant 8 : index
  // expected-error @+1 {{view: alignment 3 is not 1, 2, 4, 8 or 16}}
  %r = "iterdomain.view"(%x, %c8, %c8) {alignment = 3} : (tensor<8xf32>, index, index) -> tensor<8xf32>
  return
}

// -----

func.func @view_extent(%x: tensor<8xf32>) {
  %c4 = arith.constant 4 : index
  // expected-error @+1 {{view: 4 is not 8}}
  %r = "iterdomain.view"(%x, %c4, %c4) {alignment = 4} : (tensor<8xf32>, index, index) -> tensor<8xf32>
  return
}

// -----

func.func @layout_of_a_result(%x: tensor<8xf32>) {
  %t = math.sin %x : tensor<8xf32>
  // expected-error @+1 {{layout: the operand must be an argument}}
  %r:2 = "iterdomain.layout"(%t) : (tensor<8xf32>) -> (index, index)
  return
}

// -----

func.func @size_below_its_bound(%n: index) {
  // expected-error @+1 {{size: [2] is not a lower bound on the example, 1}}
  %s = "iterdomain.size"(%n) {name = "s", least = [2], example = 1} : (index) -> index
  return
}

// -----

func.func @size_twice(%n: index, %m: index) {
  %s = "iterdomain.size"(%n) {name = "s", least = [2], example = 9} : (index) -> index
  // expected-error @+1 {{size: 's' is defined twice}}
  %t = "iterdomain.size"(%m) {name = "s", least = [2], example = 9} : (index) -> index
  return
}

// -----

!id = !iterdomain.id
func.func @iota_negative() {
  %m2 = arith.constant -2 : index
  %k = "iterdomain.make"(%m2) : (index) -> !id
  // expected-error @+1 {{iota: the extent is negative, -2}}
  %r = "iterdomain.iota"(%k) : (!id) -> tensor<?xi64>
  return
}
