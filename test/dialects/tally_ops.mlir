// RUN: fuser-opt %s --split-input-file --verify-diagnostics --fuse --schedule=target=sm_80 \
// RUN:   --propagate-schedule --lower-to-gpu | filecheck %s

// The tally shares the kernel of the pointwise result.
// CHECK-LABEL: func.func @beside
// CHECK-NEXT:    call {{.*}} -> (tensor<{{.*}}>, tensor<{{.*}}>)
// CHECK-NEXT:    return
func.func @beside(%x: tensor<64x8xf32>) -> (tensor<64x8xf32>, tensor<4x8xf32>) {
  %c4 = arith.constant 4 : index
  %y = arith.mulf %x, %x : tensor<64x8xf32>
  %parts = "iterdomain.tally"(%y, %c4) {axis = 0, kind = "sum"} : (tensor<64x8xf32>, index) -> tensor<4x8xf32>
  return %y, %parts : tensor<64x8xf32>, tensor<4x8xf32>
}

// -----

func.func @one_turn(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %c4 = arith.constant 4 : index
  // expected-error @+1 {{tally: the count 4 must be less than the extent 4}}
  %parts = "iterdomain.tally"(%x, %c4) {axis = 0, kind = "sum"} : (tensor<4x8xf32>, index) -> tensor<4x8xf32>
  return %parts : tensor<4x8xf32>
}

// -----

!id = !iterdomain.id
func.func @turns_among_blocks(%x: tensor<64x8xf32>) -> tensor<4x8xf32> {
  %c4 = arith.constant 4 : index
  %y = arith.mulf %x, %x : tensor<64x8xf32>
  %rows, %cols = "iterdomain.axes"(%y) : (tensor<64x8xf32>) -> (!id, !id)
  // expected-error @+1 {{loops: the first serial loop must be the outer part of axis 0 split by 4}}
  "iterdomain.loops"(%y, %rows, %cols) {bindings = ["block", "thread"]} : (tensor<64x8xf32>, !id, !id) -> ()
  %parts = "iterdomain.tally"(%y, %c4) {axis = 0, kind = "sum"} : (tensor<64x8xf32>, index) -> tensor<4x8xf32>
  return %parts : tensor<4x8xf32>
}
