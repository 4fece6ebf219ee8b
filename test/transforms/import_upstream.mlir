// RUN: fuser-opt %s --split-input-file --import-upstream | filecheck %s
// RUN: fuser-opt %s --split-input-file --import-upstream | fuser-opt --split-input-file --import-upstream | filecheck %s

// CHECK-LABEL: func.func @movement
// CHECK: "iterdomain.pad"{{.*}} -> tensor<4x11xf32>
// CHECK: "iterdomain.stride"{{.*}}step = 2
// CHECK: "iterdomain.slice"{{.*}} -> tensor<1x4xf32>
// CHECK: "iterdomain.reshape"{{.*}} -> tensor<4xf32>
// CHECK: "iterdomain.concat"{{.*}} -> tensor<8xf32>
// CHECK: "iterdomain.update"{{.*}} -> tensor<4x8xf32>
// CHECK: "iterdomain.reshape"{{.*}} -> tensor<32xf32>
func.func @movement(%x: tensor<4x8xf32>, %fill: f32) -> tensor<32xf32> {
  %p = tensor.pad %x low[0, 1] high[0, 2] {
  ^bb0(%i: index, %j: index):
    tensor.yield %fill : f32
  } : tensor<4x8xf32> to tensor<4x11xf32>
  %s = tensor.extract_slice %p[2, 0] [1, 4] [1, 2] : tensor<4x11xf32> to tensor<4xf32>
  %c = tensor.concat dim(0) %s, %s : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %u = tensor.insert_slice %c into %x[1, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<4x8xf32>
  %y = tensor.collapse_shape %u [[0, 1]] : tensor<4x8xf32> into tensor<32xf32>
  return %y : tensor<32xf32>
}

// -----

// What does not change along a loop is computed outside it, and extents that share a loop are checked.
// CHECK-LABEL: func.func @rows
// CHECK: "iterdomain.require"{{.*}}linalg.generic: axis 0 of operand 1 has extent {lhs}, but axis 0 of operand 0 has {rhs}
// CHECK-DAG: "iterdomain.permute"{{.*}} -> tensor<8x?xf32>
// CHECK-DAG: math.rsqrt {{.*}} : tensor<?x1xf32>
// CHECK-DAG: arith.mulf {{.*}} : tensor<?x8xf32>
func.func @rows(%x: tensor<?x8xf32>, %v: tensor<?xf32>, %out: tensor<8x?xf32>) -> tensor<8x?xf32> {
  %y = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (j, i)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x, %v : tensor<?x8xf32>, tensor<?xf32>) outs(%out : tensor<8x?xf32>) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %r = math.rsqrt %b : f32
    %p = arith.mulf %a, %r : f32
    linalg.yield %p : f32
  } -> tensor<8x?xf32>
  return %y : tensor<8x?xf32>
}

// -----

// A neutral init is left out, and any other is joined to the total.
// CHECK-LABEL: func.func @inits
// CHECK: "iterdomain.reduce"{{.*}}kind = "sum"
// CHECK-NOT: arith.addi
// CHECK: "iterdomain.reduce"{{.*}}kind = "min", unsigned
// CHECK: arith.minui
func.func @inits(%x: tensor<4x8xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  %zeros = arith.constant dense<0> : tensor<4xi32>
  %sum = linalg.reduce { arith.addi } ins(%x : tensor<4x8xi32>) outs(%zeros : tensor<4xi32>) dimensions = [1]
  %min = linalg.reduce { arith.minui } ins(%x : tensor<4x8xi32>) outs(%sum : tensor<4xi32>) dimensions = [1]
  return %sum, %min : tensor<4xi32>, tensor<4xi32>
}

// -----

// Only the axis whose index is data is gathered. The one that runs backwards is a slice.
// CHECK-LABEL: func.func @lookups
// CHECK: "iterdomain.stride"{{.*}}step = -1
// CHECK: "iterdomain.gather"{{.*}}index_axes = [0], table_axes = [-1, 1]
func.func @lookups(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) -> tensor<3x8xf32> {
  %y = tensor.generate {
  ^bb0(%i: index, %j: index):
    %id = tensor.extract %ids[%i] : tensor<3xi64>
    %row = arith.index_cast %id : i64 to index
    %back = affine.apply affine_map<(j) -> (7 - j)>(%j)
    %e = tensor.extract %table[%row, %back] : tensor<50x8xf32>
    tensor.yield %e : f32
  } : tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}

// -----

// The host checks an assertion on sizes, even if they have been through integers and a shape tensor.
// CHECK-LABEL: func.func @asserted
// CHECK: "iterdomain.require"{{.*}}message = "cf.assert: too short", predicate = "ge"
// CHECK-NOT: iterdomain.gather
func.func @asserted(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %four = arith.constant 4 : i32
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %narrow = arith.index_cast %n : index to i32
  %shape = tensor.from_elements %narrow, %four : tensor<2xi32>
  %again = tensor.extract %shape[%c0] : tensor<2xi32>
  %holds = arith.cmpi sge, %again, %four : i32
  cf.assert %holds, "too short"
  return %x : tensor<?xf32>
}
