// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

!id = !iterdomain.id
// The verifier checks an iota's type against its axis, so these show each op's extent. 8 + 2 - 5:
// CHECK-LABEL: func.func @resize
// CHECK:         "iterdomain.iota"({{.*}}) : (!id) -> tensor<5xi64>
func.func @resize(%x: tensor<2x8xf32>) -> tensor<5xi64> {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %c2 = arith.constant 2 : index
  %m5 = arith.constant -5 : index
  %k = "iterdomain.resize"(%j, %c2, %m5) {kind = "iteration"} : (!id, index, index) -> !id
  %r = "iterdomain.iota"(%k) : (!id) -> tensor<5xi64>
  return %r : tensor<5xi64>
}

// -----

!id = !iterdomain.id
// Positions 7, 4 and 1.
// CHECK-LABEL: func.func @stride
// CHECK:         "iterdomain.iota"({{.*}}) : (!id) -> tensor<3xi64>
func.func @stride(%x: tensor<2x8xf32>) -> tensor<3xi64> {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %k = "iterdomain.stride"(%j) {step = -3} : (!id) -> !id
  %r = "iterdomain.iota"(%k) : (!id) -> tensor<3xi64>
  return %r : tensor<3xi64>
}

// -----

!id = !iterdomain.id
// An uneven split rounds up.
// CHECK-LABEL: func.func @split
// CHECK:         "iterdomain.iota"({{.*}}) : (!id) -> tensor<9xi64>
func.func @split(%x: tensor<2x8xf32>) -> tensor<9xi64> {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %c3 = arith.constant 3 : index
  %outer, %inner = "iterdomain.split"(%j, %c3) : (!id, index) -> (!id, !id)
  %k = "iterdomain.merge"(%outer, %inner) : (!id, !id) -> !id
  %r = "iterdomain.iota"(%k) : (!id) -> tensor<9xi64>
  return %r : tensor<9xi64>
}

// -----

!id = !iterdomain.id
// Every pair of positions.
// CHECK-LABEL: func.func @merge
// CHECK:         "iterdomain.iota"({{.*}}) : (!id) -> tensor<16xi64>
func.func @merge(%x: tensor<2x8xf32>) -> tensor<16xi64> {
  %i, %j = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> (!id, !id)
  %k = "iterdomain.merge"(%i, %j) : (!id, !id) -> !id
  %r = "iterdomain.iota"(%k) : (!id) -> tensor<16xi64>
  return %r : tensor<16xi64>
}

// -----

!id = !iterdomain.id
// CHECK-LABEL: func.func @extent_and_make
// CHECK:         %[[AXIS:.*]] = "iterdomain.axes"(%arg0)
// CHECK:         %[[N:.*]] = "iterdomain.extent"(%[[AXIS]]) : (!id) -> index
// CHECK:         %[[MADE:.*]] = "iterdomain.make"(%[[N]]) : (index) -> !id
// CHECK:         "iterdomain.iota"(%[[MADE]])
func.func @extent_and_make(%x: tensor<?xf32>) -> tensor<?xi64> {
  %i = "iterdomain.axes"(%x) : (tensor<?xf32>) -> !id
  %n = "iterdomain.extent"(%i) : (!id) -> index
  %k = "iterdomain.make"(%n) : (index) -> !id
  %r = "iterdomain.iota"(%k) : (!id) -> tensor<?xi64>
  return %r : tensor<?xi64>
}

// -----

!id = !iterdomain.id
func.func @too_few_axes(%x: tensor<2x8xf32>) {
  // expected-error @+1 {{iterdomain.axes: expected 2 results, not 1}}
  %i = "iterdomain.axes"(%x) : (tensor<2x8xf32>) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @axes_of_a_scalar(%x: f32) {
  // expected-error @+1 {{expected base type 'builtin.tensor'}}
  %i = "iterdomain.axes"(%x) : (f32) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @unknown_kind(%x: tensor<8xf32>, %n: index) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{resize: kind 'other' is not one of iteration, broadcast, symbolic}}
  %k = "iterdomain.resize"(%i, %n, %n) {kind = "other"} : (!id, index, index) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @no_kind(%x: tensor<8xf32>, %n: index) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{attribute "kind" is expected but not provided}}
  %k = "iterdomain.resize"(%i, %n, %n) : (!id, index, index) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @negative_extent(%x: tensor<8xf32>) {
  %m5 = arith.constant -5 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{resize: widths -5 and -5 take an extent of 8 to -2}}
  %k = "iterdomain.resize"(%i, %m5, %m5) {kind = "iteration"} : (!id, index, index) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @extent_one_broadcasts(%x: tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %m7 = arith.constant -7 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{resize: an axis of extent 1 is 'broadcast', not 'iteration'}}
  %k = "iterdomain.resize"(%i, %c0, %m7) {kind = "iteration"} : (!id, index, index) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @zero_step(%x: tensor<8xf32>) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{stride: the step must not be zero}}
  %k = "iterdomain.stride"(%i) {step = 0} : (!id) -> !id
  return
}

// -----

!id = !iterdomain.id
func.func @zero_factor(%x: tensor<8xf32>) {
  %c0 = arith.constant 0 : index
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{split: the factor must be positive, not 0}}
  %outer, %inner = "iterdomain.split"(%i, %c0) : (!id, index) -> (!id, !id)
  return
}

// -----

!id = !iterdomain.id
func.func @merge_of_a_size(%x: tensor<8xf32>, %n: index) {
  %i = "iterdomain.axes"(%x) : (tensor<8xf32>) -> !id
  // expected-error @+1 {{expected base type 'iterdomain.id'}}
  %k = "iterdomain.merge"(%i, %n) : (!id, index) -> !id
  return
}
