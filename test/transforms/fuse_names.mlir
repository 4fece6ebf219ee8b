// RUN: fuser-opt %s --fuse --schedule --lower-to-cpu | filecheck %s

// A kernel steps aside for a function of the user's that has its name.
// CHECK:       func.func @f(
// CHECK:         call @f_0_(
// CHECK:       func.func @f_0(
// CHECK:         call @f_0_0(
func.func @f(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.sin %x : tensor<8xf32>
  return %y : tensor<8xf32>
}

func.func @f_0(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = math.cos %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
