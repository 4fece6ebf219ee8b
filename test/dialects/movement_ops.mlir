// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

!id = !iterdomain.id
// CHECK-LABEL: func.func @pad
// CHECK:         %[[AXES:.*]]:2 = "iterdomain.axes"(%arg0)
// CHECK:         %[[WIDE:.*]] = "iterdomain.resize"(%[[AXES]]#1, %c3, %c-1) {kind = "iteration"}
// CHECK:         "iterdomain.pad"(%arg0, %arg1, %[[AXES]]#0, %[[WIDE]]) {{.*}} -> tensor<2x10xf32>
func.func @pad(%x: tensor<2x8xf32>, %fill: f32) -> tensor<2x10xf32> {
  %c3 = arith.constant 3 : index
  %m1 = arith.constant -1 : index
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %k = "iterdomain.resize"(%j, %c3, %m1) {kind = "iteration"} : (!id, index, index) -> !id
  %r = "iterdomain.pad"(%x, %fill, %i, %k) : (tensor<2x8xf32>, f32, !id, !id) -> tensor<2x10xf32>
  return %r : tensor<2x10xf32>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @slice
// CHECK:         %[[NARROW:.*]] = "iterdomain.resize"(%{{.*}}, %c-2, %c0) {kind = "iteration"}
// CHECK:         %[[BACK:.*]] = "iterdomain.stride"(%[[NARROW]]) {step = -2{{.*}}}
// CHECK:         "iterdomain.slice"(%arg0, %[[BACK]]) : (tensor<8xf32>, !id) -> tensor<3xf32>
func.func @slice(%x: tensor<8xf32>) -> tensor<3xf32> {
  %c0 = arith.constant 0 : index
  %m2 = arith.constant -2 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %j = "iterdomain.resize"(%i, %m2, %c0) {kind = "iteration"} : (!id, index, index) -> !id
  %k = "iterdomain.stride"(%j) {step = -2} : (!id) -> !id
  %r = "iterdomain.slice"(%x, %k) : (tensor<8xf32>, !id) -> tensor<3xf32>
  return %r : tensor<3xf32>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @concat
// CHECK:         "iterdomain.resize"(%{{.*}}, %c0, %c4)
// CHECK:         %[[A:.*]] = "iterdomain.pad"(%arg0,
// CHECK:         "iterdomain.resize"(%{{.*}}, %c4, %c0)
// CHECK:         %[[B:.*]] = "iterdomain.pad"(%arg1,
// CHECK:         "iterdomain.concat"(%[[A]], %[[B]]) {axis = 0
func.func @concat(%x: tensor<4xf32>, %y: tensor<4xf32>, %fill: f32) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %a_axis = "iterdomain.axes"(%x) : (tensor<4xf32>) -> !id
  %a_joint = "iterdomain.resize"(%a_axis, %c0, %c4) {kind = "iteration"} : (!id, index, index) -> !id
  %a = "iterdomain.pad"(%x, %fill, %a_joint) : (tensor<4xf32>, f32, !id) -> tensor<8xf32>
  %b_axis = "iterdomain.axes"(%y) : (tensor<4xf32>) -> !id
  %b_joint = "iterdomain.resize"(%b_axis, %c4, %c0) {kind = "iteration"} : (!id, index, index) -> !id
  %b = "iterdomain.pad"(%y, %fill, %b_joint) : (tensor<4xf32>, f32, !id) -> tensor<8xf32>
  %r = "iterdomain.concat"(%a, %b) {axis = 0} : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @reshape
// CHECK:         %[[FLAT:.*]] = "iterdomain.merge"
// CHECK:         %[[NEW:.*]]:2 = "iterdomain.split"(%[[FLAT]], %c4)
// CHECK:         "iterdomain.reshape"(%arg0, %[[NEW]]#0, %[[NEW]]#1) {{.*}} -> tensor<4x4xf32>
func.func @reshape(%x: tensor<2x8xf32>) -> tensor<4x4xf32> {
  %m1 = arith.constant -1 : index
  %c4 = arith.constant 4 : index
  %rest = "iterdomain.make"(%m1) : (index) -> !id
  %four = "iterdomain.make"(%c4) : (index) -> !id
  %r = "iterdomain.reshape"(%x, %rest, %four) : (tensor<2x8xf32>, !id, !id) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @broadcast_and_permute
// CHECK:         %[[B:.*]] = "iterdomain.broadcast"(%arg1, {{.*}} -> tensor<2x8xf32>
// CHECK:         "iterdomain.permute"(%[[B]]) {order = [1, 0]} : (tensor<2x8xf32>) -> tensor<8x2xf32>
func.func @broadcast_and_permute(%x: tensor<2x8xf32>, %bias: tensor<8xf32>) -> tensor<8x2xf32> {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %b = "iterdomain.broadcast"(%bias, %i, %j) : (tensor<8xf32>, !id, !id) -> tensor<2x8xf32>
  %r = "iterdomain.permute"(%b) {order = [1, 0]} : (tensor<2x8xf32>) -> tensor<8x2xf32>
  return %r : tensor<8x2xf32>
}

// -----

// CHECK-LABEL: func.func @gather
// CHECK:         "iterdomain.gather"(%arg0, %arg1) {clamp, index_axes = [0], table_axes = [-1, 1]}
func.func @gather(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) -> tensor<3x8xf32> {
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 1], index_axes = [0], clamp}
      : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return %r : tensor<3x8xf32>
}

// -----

!id = !iterdomain.id
func.func @pad_rank(%x: tensor<2x8xf32>, %fill: f32) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{pad: got 1 axes for a tensor of rank 2}}
  %r = "iterdomain.pad"(%x, %fill, %i) : (tensor<2x8xf32>, f32, !id) -> tensor<2xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @pad_foreign_axis(%x: tensor<2x8xf32>, %fill: f32) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{pad: axis 0 starts from an extent of 8, but the operand's is 2}}
  %r = "iterdomain.pad"(%x, %fill, %j, %j) : (tensor<2x8xf32>, f32, !id, !id) -> tensor<8x8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @pad_strided_axis(%x: tensor<8xf32>, %fill: f32) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %k = "iterdomain.stride"(%i) {step = -1} : (!id) -> !id
  // expected-error @+1 {{pad: axis 0 must be the operand's own axis, or one resize of it}}
  %r = "iterdomain.pad"(%x, %fill, %k) : (tensor<8xf32>, f32, !id) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @pad_fill(%x: tensor<8xf32>, %fill: f64) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{pad: the fill must be one f32}}
  %r = "iterdomain.pad"(%x, %fill, %i) : (tensor<8xf32>, f64, !id) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @pad_with_a_size(%x: tensor<8xf32>, %fill: index) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{iterdomain.pad: expected a tensor or a scalar element}}
  %r = "iterdomain.pad"(%x, %fill, %i) : (tensor<8xf32>, index, !id) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @pad_result(%x: tensor<8xf32>, %fill: f32) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{iterdomain.pad: the result is tensor<8xf32>, not tensor<9xf32>}}
  %r = "iterdomain.pad"(%x, %fill, %i) : (tensor<8xf32>, f32, !id) -> tensor<9xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @slice_before_the_start(%x: tensor<8xf32>) {
  %c1 = arith.constant 1 : index
  %m4 = arith.constant -4 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %k = "iterdomain.resize"(%i, %c1, %m4) {kind = "iteration"} : (!id, index, index) -> !id
  // expected-error @+1 {{slice: axis 0 would start at -1; use pad to grow}}
  %r = "iterdomain.slice"(%x, %k) : (tensor<8xf32>, !id) -> tensor<5xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @slice_past_the_end(%x: tensor<8xf32>) {
  %c1 = arith.constant 1 : index
  %m4 = arith.constant -4 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %k = "iterdomain.resize"(%i, %m4, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  // expected-error @+1 {{slice: axis 0 would end at 9, past its 8}}
  %r = "iterdomain.slice"(%x, %k) : (tensor<8xf32>, !id) -> tensor<5xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @slice_split_axis(%x: tensor<8xf32>) {
  %c2 = arith.constant 2 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %outer, %inner = "iterdomain.split"(%i, %c2) : (!id, index) -> (!id, !id)
  // expected-error @+1 {{slice: axis 0 must be the operand's own axis, or resizes and strides of it}}
  %r = "iterdomain.slice"(%x, %outer) : (tensor<8xf32>, !id) -> tensor<4xf32>
  return
}

// -----

func.func @concat_of_nothing() {
  // expected-error @+1 {{concat: needs at least one operand}}
  %r = "iterdomain.concat"() {axis = 0} : () -> tensor<0xf32>
  return
}

// -----

func.func @concat_unresized(%x: tensor<8xf32>) {
  // expected-error @+1 {{concat: each operand must be a pad that resizes a piece to the joint axis}}
  %r = "iterdomain.concat"(%x, %x) {axis = 0} : (tensor<8xf32>, tensor<8xf32>) -> tensor<16xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @concat_overlapping(%x: tensor<4xf32>, %fill: f32) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %a_axis = "iterdomain.axes"(%x) : (tensor<4xf32>) -> !id
  %a_joint = "iterdomain.resize"(%a_axis, %c0, %c4) {kind = "iteration"} : (!id, index, index) -> !id
  %a = "iterdomain.pad"(%x, %fill, %a_joint) : (tensor<4xf32>, f32, !id) -> tensor<8xf32>
  // expected-error @+1 {{concat: operand 1 must be resized by (4, 0) on axis 0, not by (0, 4)}}
  %r = "iterdomain.concat"(%a, %a) {axis = 0} : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @concat_axis(%x: tensor<8xf32>, %fill: f32) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %a = "iterdomain.pad"(%x, %fill, %i) : (tensor<8xf32>, f32, !id) -> tensor<8xf32>
  // expected-error @+1 {{concat: axis 1 is out of range for rank 1}}
  %r = "iterdomain.concat"(%a) {axis = 1} : (tensor<8xf32>) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @concat_other_axes(%x: tensor<2x8xf32>, %y: tensor<1x8xf32>, %fill: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %one, %cols = "iterdomain.axes"(%y) : (tensor<1x8xf32>) -> (!id, !id)
  %two = "iterdomain.resize"(%one, %c0, %c1) {kind = "iteration"} : (!id, index, index) -> !id
  %a = "iterdomain.pad"(%x, %fill, %i, %j) : (tensor<2x8xf32>, f32, !id, !id) -> tensor<2x8xf32>
  %b = "iterdomain.pad"(%y, %fill, %two, %cols) : (tensor<1x8xf32>, f32, !id, !id) -> tensor<2x8xf32>
  // expected-error @+1 {{the other axes must match, but on axis 0 operand 1 has extent 1 and another has 2}}
  %r = "iterdomain.concat"(%a, %b) {axis = 1} : (tensor<2x8xf32>, tensor<2x8xf32>) -> tensor<2x16xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @reshape_count(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{reshape: cannot fit 16 elements into 8: (2, 8) into (8,)}}
  %r = "iterdomain.reshape"(%x, %j) : (tensor<2x8xf32>, !id) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @reshape_order(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{reshape: splits and merges must keep the axes in order; use permute}}
  %r = "iterdomain.reshape"(%x, %j, %i) : (tensor<2x8xf32>, !id, !id) -> tensor<8x2xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @reshape_reversed(%x: tensor<8xf32>) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  %k = "iterdomain.stride"(%i) {step = -1} : (!id) -> !id
  // expected-error @+1 {{reshape: its axes come from make, split and merge, not from resize or stride}}
  %r = "iterdomain.reshape"(%x, %k) : (tensor<8xf32>, !id) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @reshape_two_rests(%x: tensor<8xf32>) {
  %m1 = arith.constant -1 : index
  %rest = "iterdomain.make"(%m1) : (index) -> !id
  // expected-error @+1 {{reshape: only one extent may be -1}}
  %r = "iterdomain.reshape"(%x, %rest, %rest) : (tensor<8xf32>, !id, !id) -> tensor<?x?xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @reshape_rest_of_nothing(%x: tensor<0xf32>) {
  %m1 = arith.constant -1 : index
  %i = "iterdomain.axes"(%x) : (tensor<0xf32>) -> !id
  %rest = "iterdomain.make"(%m1) : (index) -> !id
  // expected-error @+1 {{reshape: -1 is ambiguous in (0, -1)}}
  %r = "iterdomain.reshape"(%x, %i, %rest) : (tensor<0xf32>, !id, !id) -> tensor<0x?xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @reshape_negative(%x: tensor<8xf32>) {
  %m8 = arith.constant -8 : index
  %k = "iterdomain.make"(%m8) : (index) -> !id
  // expected-error @+1 {{reshape: axis 0 would have a negative extent, -8}}
  %r = "iterdomain.reshape"(%x, %k) : (tensor<8xf32>, !id) -> tensor<?xf32>
  return
}

// -----

func.func @permute_rank(%x: tensor<2x8xf32>) {
  // expected-error @+1 {{permute: [0] does not name each of 2 axes}}
  %r = "iterdomain.permute"(%x) {order = [0]} : (tensor<2x8xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @permute_repeats(%x: tensor<2x8xf32>) {
  // expected-error @+1 {{permute: an axis is repeated in [1, 1]}}
  %r = "iterdomain.permute"(%x) {order = [1, 1]} : (tensor<2x8xf32>) -> tensor<8x8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @broadcast_rank(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{broadcast: cannot go from rank 2 down to 1}}
  %r = "iterdomain.broadcast"(%x, %j) : (tensor<2x8xf32>, !id) -> tensor<8xf32>
  return
}

// -----

!id = !iterdomain.id
func.func @broadcast_extent(%x: tensor<2x8xf32>) {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  // expected-error @+1 {{broadcast: on axis 0, an extent of 2 cannot be broadcast to 8}}
  %r = "iterdomain.broadcast"(%x, %j, %j) : (tensor<2x8xf32>, !id, !id) -> tensor<8x8xf32>
  return
}

// -----

func.func @gather_table_axes(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) {
  // expected-error @+1 {{gather: got 1 table axes for rank 2}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1], index_axes = [0]}
      : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

// -----

func.func @gather_index_count(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) {
  // expected-error @+1 {{gather: got 1 index tensors for 2 axes}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, -1], index_axes = [0]}
      : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

// -----

func.func @gather_index_type(%table: tensor<50x8xf32>, %ids: tensor<3xi32>) {
  // expected-error @+1 {{gather: indices must be i64, not i32}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 1], index_axes = [0]}
      : (tensor<50x8xf32>, tensor<3xi32>) -> tensor<3x8xf32>
  return
}

// -----

func.func @gather_index_axes(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) {
  // expected-error @+1 {{gather: index_axes must name 1 axes}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 1], index_axes = [0, 1]}
      : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

// -----

func.func @gather_axis_range(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) {
  // expected-error @+1 {{gather: axis 2 is out of range for rank 2}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 2], index_axes = [0]}
      : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

// -----

func.func @gather_shared_axis(%table: tensor<50x8xf32>, %ids: tensor<3xi64>) {
  // expected-error @+1 {{gather: operands disagree about axis 0: 8 and 3}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 0], index_axes = [0]}
      : (tensor<50x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

// -----

func.func @gather_empty_table(%table: tensor<0x8xf32>, %ids: tensor<3xi64>) {
  // expected-error @+1 {{gather: cannot take from axis 0 of the table, which has size 0}}
  %r = "iterdomain.gather"(%table, %ids) {table_axes = [-1, 1], index_axes = [0]}
      : (tensor<0x8xf32>, tensor<3xi64>) -> tensor<3x8xf32>
  return
}

// -----

!id = !iterdomain.id
!t = tensor<3x3xf32>
func.func @swapped_axes(%x: !t) -> !t {
  %i, %j = "iterdomain.axes"(%x) : (!t) -> (!id, !id)
  %back = "iterdomain.stride"(%j) {step = -1} : (!id) -> !id
  // expected-error @+1 {{slice: axis 0 derives from axis 1; use permute to reorder axes}}
  %y = "iterdomain.slice"(%x, %back, %i) : (!t, !id, !id) -> !t
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<3x3xf32>
func.func @swapped_axes_of_an_operand(%x: !t, %fill: f32) -> !t {
  %i, %j = "iterdomain.axes"(%x) : (!t) -> (!id, !id)
  %t = math.sin %x : !t
  // expected-error @+1 {{pad: axis 0 derives from axis 1}}
  %y = "iterdomain.pad"(%t, %fill, %j, %i) : (!t, f32, !id, !id) -> !t
  return %y : !t
}

// -----

!id = !iterdomain.id
!t = tensor<3x3xf32>
// CHECK-LABEL: func.func @axes_follow_a_permute
func.func @axes_follow_a_permute(%x: !t) -> !t {
  %i, %j = "iterdomain.axes"(%x) : (!t) -> (!id, !id)
  %t = "iterdomain.permute"(%x) {order = [1, 0]} : (!t) -> !t
  %back = "iterdomain.stride"(%j) {step = -1} : (!id) -> !id
  %y = "iterdomain.slice"(%t, %back, %i) : (!t, !id, !id) -> !t
  return %y : !t
}

// -----

!id = !iterdomain.id
func.func @window_past_the_end(%x: tensor<8xf32>) -> tensor<7x3xf32> {
  %c3 = arith.constant 3 : index
  %c7 = arith.constant 7 : index
  %starts = "iterdomain.make"(%c7) : (index) -> !id
  %offsets = "iterdomain.make"(%c3) : (index) -> !id
  // expected-error @+1 {{window: windows would reach to 9 on axis 0, past its 8}}
  %w = "iterdomain.window"(%x, %starts, %offsets) {axis = 0} : (tensor<8xf32>, !id, !id) -> tensor<7x3xf32>
  return %w : tensor<7x3xf32>
}
