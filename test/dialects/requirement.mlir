// RUN: fuser-opt %s --split-input-file --verify-diagnostics --simplify | filecheck %s
// --simplify reads each op and writes it again, so this is a round trip through the dialect's own classes.

// CHECK-LABEL: func.func @require
// CHECK-NEXT:    "iterdomain.require"(%arg0, %arg1) {error = "index", message = "{lhs} is not {rhs}", predicate = "eq"}
func.func @require(%n: index, %m: index) {
  "iterdomain.require"(%n, %m) {predicate = "eq", message = "{lhs} is not {rhs}", error = "index"}
      : (index, index) -> ()
  return
}

// -----

func.func @predicate(%n: index) {
  // expected-error @+1 {{require: 'near' is not one of}}
  "iterdomain.require"(%n, %n) {predicate = "near", message = "{lhs} is not {rhs}", error = "value"}
      : (index, index) -> ()
  return
}

// -----

func.func @error(%n: index) {
  // expected-error @+1 {{require: 'fatal' is not one of value, index, overflow}}
  "iterdomain.require"(%n, %n) {predicate = "eq", message = "{lhs} is not {rhs}", error = "fatal"}
      : (index, index) -> ()
  return
}
