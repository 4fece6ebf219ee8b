// RUN: fuser-opt %s --concretize=args=9,3 | filecheck %s --check-prefix=ITERATION
// RUN: fuser-opt %s --concretize=args=9,-8 | filecheck %s --check-prefix=BROADCAST
// RUN: fuser-opt %s --concretize=args=9,-9 --simplify | filecheck %s --check-prefix=EMPTY
// RUN: fuser-opt %s --concretize=args=9,-10 --verify-diagnostics

// ITERATION:      "iterdomain.require"{{.*}}pad: axis 0 of extent {lhs} cannot lose {rhs}
// ITERATION:      "iterdomain.resize"{{.*}}{kind = "iteration"}
// ITERATION:      "iterdomain.pad"{{.*}} -> tensor<?xf32>

// BROADCAST:      "iterdomain.resize"{{.*}}{kind = "broadcast"}
// BROADCAST:      "iterdomain.pad"{{.*}} -> tensor<1xf32>

// EMPTY-NOT:      "iterdomain.pad"
// EMPTY:          tensor.empty() : tensor<0xf32>

!id = !iterdomain.id
func.func @pad_left(%x: tensor<?xf32>, %left: index) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %i = "iterdomain.axes"(%x) : (tensor<?xf32>) -> !id
  %j = "iterdomain.resize"(%i, %left, %c0) {kind = "symbolic"} : (!id, index, index) -> !id
  // expected-error @+1 {{pad: axis 0 of extent 9 cannot lose 10: its extent would be negative}}
  %y = "iterdomain.pad"(%x, %zero, %j) : (tensor<?xf32>, f32, !id) -> tensor<?xf32>
  return %y : tensor<?xf32>
}
