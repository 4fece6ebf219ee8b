// RUN: fuser-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK-LABEL: func.func @rows
// CHECK:         "iterdomain.scatter"(%arg0, %arg1, %arg2) {index_axes = [0], kind = "set", target_axes = [-1, 1]}
func.func @rows(%table: tensor<9x4xf32>, %rows: tensor<3x4xf32>, %ids: tensor<3xi64>) -> tensor<9x4xf32> {
  %y = "iterdomain.scatter"(%table, %rows, %ids) {target_axes = [-1, 1], index_axes = [0], kind = "set"}
      : (tensor<9x4xf32>, tensor<3x4xf32>, tensor<3xi64>) -> tensor<9x4xf32>
  return %y : tensor<9x4xf32>
}

// -----

func.func @too_few(%bins: tensor<9xf32>, %values: tensor<5xf32>, %ids: tensor<3xi64>) -> tensor<9xf32> {
  // expected-error @+1 {{operands disagree about axis 0: 3 and 5}}
  %y = "iterdomain.scatter"(%bins, %values, %ids) {target_axes = [-1], index_axes = [0], kind = "sum"}
      : (tensor<9xf32>, tensor<5xf32>, tensor<3xi64>) -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

func.func @no_such_atomic(%bins: tensor<9xf32>, %values: tensor<3xf32>, %ids: tensor<3xi64>) -> tensor<9xf32> {
  // expected-error @+1 {{no atomic op is of this kind}}
  %y = "iterdomain.scatter"(%bins, %values, %ids) {target_axes = [-1], index_axes = [0], kind = "prod", unordered}
      : (tensor<9xf32>, tensor<3xf32>, tensor<3xi64>) -> tensor<9xf32>
  return %y : tensor<9xf32>
}

// -----

// expected-error @+1 {{deposit: it must be the only result of a kernel}}
func.func @outside_a_kernel(%values: tensor<3xf32>, %ids: tensor<3xi64>) -> tensor<3xf32> {
  %y = "iterdomain.deposit"(%values, %ids) {target_axes = [-1], index_axes = [0], kind = "sum"}
      : (tensor<3xf32>, tensor<3xi64>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}
