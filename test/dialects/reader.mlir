// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

// Sizes are kept in a normal form: (n + 3) * 2 - n - n is 6.
// CHECK-LABEL: func.func @size_arithmetic
// CHECK-SAME:    -> tensor<6xf32>
func.func @size_arithmetic(%x: tensor<?xf32>, %fill: f32) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %sum = arith.addi %n, %c3 : index
  %twice = arith.muli %sum, %c2 : index
  %less = arith.subi %twice, %n : index
  %six = arith.subi %less, %n : index
  %r = tensor.splat %fill[%six] : tensor<?xf32>
  return %r : tensor<?xf32>
}

// -----

// expected-error @+1 {{unexpected arith.constant: a module holds only func.func ops}}
%c = arith.constant 0 : index

// -----

// expected-error @+1 {{func.func: a function must have a body of one block}}
func.func private @declared()

// -----

// expected-error @+1 {{the type tensor<8xcomplex<f32>> is not supported}}
func.func @complex(%x: tensor<8xcomplex<f32>>) {
  return
}

// -----

// expected-error @+1 {{the type tensor<*xf32> is not supported}}
func.func @unranked(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @+1 {{func.func: 'iterdomain.notes' must hold strings, not (1,)}}
func.func @notes() attributes {iterdomain.notes = [1]} {
  return
}

// -----

func.func @float_attribute(%x: tensor<8xf32>) {
  // expected-error @+1 {{expected a string, an integer or an array of them, not 0.000000e+00 : f64}}
  %r = "iterdomain.permute"(%x) {order = [0.0]} : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @scalar_result(%x: f32) -> f32 {
  // expected-error @+1 {{fuser does not return anything but tensors}}
  return %x : f32
}

// -----

func.func @shifted_size(%n: index) {
  // expected-error @+1 {{arith.shli is not supported on index values}}
  %r = arith.shli %n, %n : index
  return
}

// -----

func.func @divided_by_zero(%n: index) {
  %c0 = arith.constant 0 : index
  // expected-error @+1 {{arith.floordivsi: a size is divided by 0}}
  %r = arith.floordivsi %n, %c0 : index
  return
}

// -----

func.func @unsigned_negative() {
  %m3 = arith.constant -3 : index
  %c2 = arith.constant 2 : index
  // expected-error @+1 {{arith.divui: the dividend is negative, -3}}
  %r = arith.divui %m3, %c2 : index
  return
}

// -----

func.func @sparse_constant() {
  // expected-error @+1 {{arith.constant: only numbers and dense elements are supported}}
  %r = arith.constant sparse<[[0]], [1.0]> : tensor<8xf32>
  return
}

// -----

func.func @callee() {
  return
}
func.func @calls_a_function() {
  // expected-error @+1 {{func.call: @callee is not a kernel; run --inline first}}
  call @callee() : () -> ()
  return
}

// -----

func.func @recursive() {
  // expected-error @+1 {{func.call: @recursive calls itself}}
  call @recursive() : () -> ()
  return
}

// -----

func.func private @k(%x: tensor<8xf32>) -> tensor<8xf32> attributes {iterdomain.kernel} {
  return %x : tensor<8xf32>
}
func.func @strided_operand(%x: tensor<8xf32>) {
  %c8 = arith.constant 8 : index
  %r = "iterdomain.view"(%x, %c8, %c8) {alignment = 4} : (tensor<8xf32>, index, index) -> tensor<8xf32>
  // expected-error @+1 {{func.call: operand 0 is not what @k was made for}}
  %y = call @k(%r) : (tensor<8xf32>) -> tensor<8xf32>
  return
}
