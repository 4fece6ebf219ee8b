// RUN: fuser-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func.func @a_row
// CHECK:         "iterdomain.update"(%arg0, %arg1, %arg2, %c0) {steps = [1, 2]}
func.func @a_row(%u: tensor<8x4xf32>, %row: tensor<1x2xf32>, %k: index) -> tensor<8x4xf32>
    attributes {iterdomain.written = [0]} {
  %c0 = arith.constant 0 : index
  %next = "iterdomain.update"(%u, %row, %k, %c0) {steps = [1, 2]}
      : (tensor<8x4xf32>, tensor<1x2xf32>, index, index) -> tensor<8x4xf32>
  return %next : tensor<8x4xf32>
}

// -----

func.func @past_the_end(%u: tensor<8xf32>, %v: tensor<4xf32>) -> tensor<8xf32> {
  %c5 = arith.constant 5 : index
  // expected-error @+1 {{axis 0 would end at 9, past its 8}}
  %next = "iterdomain.update"(%u, %v, %c5) {steps = [1]} : (tensor<8xf32>, tensor<4xf32>, index) -> tensor<8xf32>
  return %next : tensor<8xf32>
}

// -----

func.func @backwards(%u: tensor<8xf32>, %v: tensor<4xf32>) -> tensor<8xf32> {
  %c5 = arith.constant 5 : index
  // expected-error @+1 {{the steps [-1] must be positive}}
  %next = "iterdomain.update"(%u, %v, %c5) {steps = [-1]} : (tensor<8xf32>, tensor<4xf32>, index) -> tensor<8xf32>
  return %next : tensor<8xf32>
}

// -----

// expected-error @+1 {{iterdomain.written: argument 0 cannot hold}}
func.func @too_short(%u: tensor<8xf32>, %v: tensor<4xf32>) -> tensor<4xf32> attributes {iterdomain.written = [0]} {
  %axis = "iterdomain.axes"(%v) : (tensor<4xf32>) -> !iterdomain.id
  return %v : tensor<4xf32>
}

// -----

func.func @another_kind_of_while(%x: tensor<f32>, %go: i1) -> tensor<f32> {
  %c0 = arith.constant 0 : index
  "iterdomain.require"(%c0, %c0) {predicate = "eq", message = "", error = "value"} : (index, index) -> ()
  // expected-error @+1 {{scf.while: the state must start with an unused index}}
  %last = scf.while (%y = %x) : (tensor<f32>) -> tensor<f32> {
    scf.condition(%go) %y : tensor<f32>
  } do {
  ^bb0(%y: tensor<f32>):
    scf.yield %y : tensor<f32>
  }
  return %last : tensor<f32>
}
