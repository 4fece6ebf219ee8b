#include "route.h"

#include "overlap.h"

// What a leaf does on each call. memo.py has the same numbers, and says what they mean.
enum { USE_PINNED, USE_CONVERTED, USE_WORD, USE_FLOAT32 };

// With more, sorting the arrays is quicker than comparing each pair.
#define FEW_WRITES 4

static bool all_apart(const Route *route, const Facts *facts) {
  Span spans[MAX_LEAVES];
  for (Py_ssize_t i = 0; i < route->leaf_count; i++)
    spans[i] = span_of(&facts->leaves[i]);
  for (Py_ssize_t i = 0; i < route->written.count; i++)
    spans[route->written.at[i]].is_written = true;
  return are_all_apart(spans, (size_t)route->leaf_count);
}

static Verdict compare_writes(const Route *route, const Facts *facts) {
  const Leaf *leaves = facts->leaves;
  Verdict verdict = ACCEPTED;
  bool are_separate = route->written.count > FEW_WRITES && !route->has_twins && all_apart(route, facts);
  for (const int64_t *written = route->written.at; written < route->written.at + route->written.count; written++) {
    if (!is_writable(&leaves[*written]))
      return UNDECIDED;
    for (Py_ssize_t other = 0; other < route->leaf_count && !are_separate; other++) {
      if (other == *written || !leaves[other].itemsize)
        continue;
      bool is_same = are_one_view(&leaves[*written], &leaves[other]);
      if (is_same != (route->twins.at[other] == *written))
        return REFUSED;
      if (!is_same && !are_apart(&leaves[*written], &leaves[other]))
        verdict = UNDECIDED;
    }
  }
  return verdict;
}

Verdict route_compare(const Route *route, const Facts *facts) {
  Verdict verdict = ACCEPTED;
  for (Py_ssize_t i = 0; i < route->leaf_count; i++) {
    const Binding *binding = &route->bindings[i];
    if (binding->use == USE_PINNED && binding->expected != facts->leaves[i].word)
      return REFUSED;
    if (binding->use == USE_CONVERTED && binding->expected != facts->leaves[i].word)
      verdict = UNDECIDED;
  }
  return verdict == ACCEPTED ? compare_writes(route, facts) : verdict;
}

Verdict route_evaluate(const Route *route, const Facts *facts, int64_t *sizes) {
  const int64_t *inputs[MAX_LEAVES];
  for (Py_ssize_t i = 0; i < route->leaf_count; i++)
    if (route->bindings[i].use != USE_PINNED)
      inputs[route->bindings[i].argument] =
          route->bindings[i].use == USE_CONVERTED ? &route->bindings[i].given : facts->leaves[i].sizes;
  Verdict verdict = route_compare(route, facts);
  return verdict == ACCEPTED ? plan_evaluate(route->plan, inputs, sizes) : verdict;
}

static int64_t narrow_to_float32(int64_t word) {
  union {
    int64_t word;
    double wide;
  } source = {word};
  union {
    float narrow;
    uint32_t word;
  } target = {(float)source.wide};
  return target.word;
}

// A call that failed may have written too, so its error is put aside meanwhile.
static bool note_writes(const Route *route, const Facts *facts) {
  PyObject *type, *error, *traceback;
  PyErr_Fetch(&type, &error, &traceback);
  for (Py_ssize_t i = 0; i < route->written.count && !PyErr_Occurred(); i++) {
    PyObject *array = facts->leaves[route->written.at[i]].object;
    if (!PyArray_CheckExact(array))
      Py_XDECREF(PyObject_CallOneArg(route->note_write, array));
  }
  if (type)
    PyErr_Restore(type, error, traceback);
  return !PyErr_Occurred();
}

PyObject *route_run(const Route *route, const Facts *facts, const int64_t *sizes) {
  int64_t arguments[MAX_LEAVES];
  for (Py_ssize_t i = 0; i < route->leaf_count; i++) {
    const Binding *binding = &route->bindings[i];
    int64_t word = facts->leaves[i].word;
    if (binding->use != USE_PINNED)
      arguments[binding->argument] = binding->use == USE_WORD      ? word
                                     : binding->use == USE_FLOAT32 ? narrow_to_float32(word)
                                                                   : binding->given;
  }
  Runner *runner = (Runner *)route->runner;
  PyObject *results = runner->run(runner, sizes, arguments);
  if (route->written.count && route->note_write != Py_None && results != Py_NotImplemented && !note_writes(route, facts))
    Py_CLEAR(results);
  if (!results || results == Py_NotImplemented || route->nest == (PyObject *)&PyTuple_Type)
    return results;
  Py_SETREF(results, route->nest == Py_None ? Py_NewRef(PyTuple_GET_ITEM(results, 0))
                                            : PyObject_CallFunctionObjArgs(route->nest, results, facts->args,
                                                                           facts->kwargs, NULL));
  return results;
}

static bool parse_route(PyObject *args, Route *route) {
  PyObject *plan, *runner, *bindings, *nest, *note_write;
  if (!PyArg_ParseTuple(args, "O!OO!O(O&O&O)", &PlanType, &plan, &runner, &PyList_Type, &bindings, &nest,
                        words_from_sequence, &route->written, words_from_sequence, &route->twins, &note_write))
    return false;
  if (runner != Py_None && !PyObject_TypeCheck(runner, &RunnerType))
    return PyErr_Format(PyExc_TypeError, "a route needs a Runner or None");
  route->plan = (Plan *)Py_NewRef(plan);
  route->runner = Py_NewRef(runner);
  route->nest = Py_NewRef(nest);
  route->note_write = Py_NewRef(note_write);
  for (Py_ssize_t i = 0; i < route->twins.count; i++)
    route->has_twins |= route->twins.at[i] != i;
  route->leaf_count = PyList_GET_SIZE(bindings);
  if (!(route->bindings = PyMem_New(Binding, (size_t)route->leaf_count)))
    return PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < route->leaf_count; i++) {
    Binding *binding = &route->bindings[i];
    unsigned long long expected, given;
    if (!PyArg_ParseTuple(PyList_GET_ITEM(bindings, i), "inKK", &binding->use, &binding->argument, &expected,
                          &given))
      return false;
    binding->expected = (int64_t)expected;
    binding->given = (int64_t)given;
  }
  return true;
}

static PyObject *route_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  PyObject *self = type->tp_alloc(type, 0);
  if (self && !parse_route(args, (Route *)self))
    Py_CLEAR(self);
  return self;
}

// A function among the arguments may refer back to the jitted function whose memo holds this route.
static int route_traverse(Route *route, visitproc visit, void *arg) {
  Py_VISIT(route->nest);
  return 0;
}

static void route_dealloc(Route *route) {
  PyObject_GC_UnTrack(route);
  Py_XDECREF((PyObject *)route->plan);
  Py_XDECREF(route->runner);
  Py_XDECREF(route->nest);
  Py_XDECREF(route->note_write);
  PyMem_Free(route->bindings);
  PyMem_Free(route->written.at);
  PyMem_Free(route->twins.at);
  Py_TYPE(route)->tp_free(route);
}

PyTypeObject RouteType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.Route",
    .tp_doc = "The way from one kind of call to one Program.",
    .tp_basicsize = sizeof(Route),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = route_new,
    .tp_traverse = (traverseproc)route_traverse,
    .tp_dealloc = (destructor)route_dealloc,
};
