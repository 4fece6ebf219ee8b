// How the leaves of one kind of call become the arguments of one Program. Every function needs the GIL.
#pragma once

#include "facts.h"
#include "plan.h"

typedef struct {
  int use;
  Py_ssize_t argument;
  int64_t expected, given;
} Binding;

typedef struct {
  PyObject_HEAD Plan *plan;
  PyObject *runner; // None for a Program whose calls Python must run.
  PyObject *nest;
  Py_ssize_t leaf_count;
  Binding *bindings;
  Words written, twins; // _native.pyi says what these three are.
  PyObject *note_write;
  bool has_twins;
} Route;

extern PyTypeObject RouteType;

// Whether the numbers that the Program does not take at run time have the values that it was given,
// and the arrays that it writes overlap only as they did then.
Verdict route_compare(const Route *route, const Facts *facts);
// Compares, and then works out `route->plan->size_count` sizes.
Verdict route_evaluate(const Route *route, const Facts *facts, int64_t *sizes);
// Gives what the function returns, or NotImplemented.
PyObject *route_run(const Route *route, const Facts *facts, const int64_t *sizes);
