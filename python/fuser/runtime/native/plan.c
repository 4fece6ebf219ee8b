// evaluation.py defines what a plan means. This gives the same sizes, or else leaves the call to it.
#include "plan.h"

// native_plan.py has the same numbers. Constants take no step, as they are loaded with the plan.
enum { READ, REQUIRE, GIVE_UP, ADD, SUB, MUL, FLOORDIV, MIN, MAX, SELECT, EQ, NE, LT, LE, GT, GE };

typedef struct {
  int64_t op, result, operands[3];
} Step;

typedef __int128 Integer;

#define SIZE_LIMIT ((int64_t)1 << 62)
// A call lists its buffers, and a launch its parameters, on the stack.
#define MAX_ON_STACK (1 << 16)

static bool divide_down(Integer dividend, Integer divisor, Integer *quotient) {
  if (divisor == -1)
    return !__builtin_sub_overflow((Integer)0, dividend, quotient);
  if (divisor == 0)
    *quotient = 0;
  else
    *quotient = dividend / divisor - ((dividend < 0) != (divisor < 0) && dividend % divisor != 0);
  return true;
}

// False on overflow.
static bool compute(int64_t op, Integer a, Integer b, Integer c, Integer *result) {
  switch (op) {
  case ADD: return !__builtin_add_overflow(a, b, result);
  case SUB: return !__builtin_sub_overflow(a, b, result);
  case MUL: return !__builtin_mul_overflow(a, b, result);
  case FLOORDIV: return divide_down(a, b, result);
  case MIN: *result = a < b ? a : b; return true;
  case MAX: *result = a > b ? a : b; return true;
  case SELECT: *result = a ? b : c; return true;
  case EQ: *result = a == b; return true;
  case NE: *result = a != b; return true;
  case LT: *result = a < b; return true;
  case LE: *result = a <= b; return true;
  case GT: *result = a > b; return true;
  case GE: *result = a >= b; return true;
  default: return false;
  }
}

int64_t plan_recompute(int64_t op, int64_t a, int64_t b, int64_t c) {
  Integer result = 0;
  compute(op, a, b, c, &result);
  return (int64_t)result;
}

static Verdict run_steps(const Plan *plan, const int64_t *const *inputs) {
  Integer *registers = plan->registers;
  const Step *end = (const Step *)(plan->steps.at + plan->steps.count);
  for (const Step *step = (const Step *)plan->steps.at; step < end; step++) {
    const int64_t *operands = step->operands;
    if (step->op == READ) {
      registers[step->result] = inputs[operands[0]][operands[1]];
    } else if (step->op == REQUIRE) {
      if (!registers[step->result])
        return REFUSED;
    } else if (!compute(step->op, registers[operands[0]], registers[operands[1]], registers[operands[2]],
                        &registers[step->result])) {
      return UNDECIDED;
    }
  }
  return ACCEPTED;
}

static bool is_size(Integer value) { return value >= 0 && value < SIZE_LIMIT; }

static bool size_buffer(const Buffer *buffer, const Integer *registers, BufferSizes *sized) {
  Integer bytes = buffer->itemsize;
  bool is_empty = false;
  for (Py_ssize_t axis = 0; axis < buffer->shape.count; axis++) {
    Integer extent = registers[buffer->shape.at[axis]];
    if (!is_size(extent) || !is_size(bytes *= extent ? extent : 1))
      return false;
    is_empty |= extent == 0;
    sized->shape[axis] = (int64_t)extent;
  }
  sized->bytes = is_empty ? 0 : (int64_t)bytes;
  return true;
}

static bool size_launch(const Launch *launch, const Integer *registers, LaunchSizes *sized) {
  const int64_t *at = launch->sizes.at;
  Integer x = registers[at[0]], y = registers[at[1]], z = registers[at[2]];
  Integer scratch_bytes = registers[at[3]], work = registers[at[4]];
  if (x <= 0 || y <= 0 || z <= 0)
    x = y = z = scratch_bytes = work = 0;
  *sized = (LaunchSizes){{(int64_t)x, (int64_t)y, (int64_t)z}, (int64_t)scratch_bytes, (int64_t)work};
  for (Py_ssize_t i = 0; i < launch->sources.count; i++)
    sized->parameters[i] =
        launch->sources.at[i] == FROM_REGISTER ? (int64_t)registers[launch->positions.at[i]] : 0;
  return is_size(x) && is_size(y) && is_size(z) && is_size(scratch_bytes) && is_size(work);
}

Verdict plan_evaluate(const Plan *plan, const int64_t *const *inputs, int64_t *sizes) {
  Verdict verdict = run_steps(plan, inputs);
  if (verdict != ACCEPTED)
    return verdict;
  for (const Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
    if (!size_buffer(buffer, plan->registers, (BufferSizes *)(sizes + buffer->offset)))
      return UNDECIDED;
  for (const Launch *launch = plan->launches; launch < plan->launches + plan->launch_count; launch++)
    if (!size_launch(launch, plan->registers, (LaunchSizes *)(sizes + launch->offset)))
      return UNDECIDED;
  for (Py_ssize_t i = 0; i < plan->cells.count; i++) {
    Integer value = plan->registers[plan->cells.at[i]];
    if (!is_size(value) && !is_size(-value))
      return UNDECIDED;
    sizes[plan->size_count - plan->cells.count + i] = (int64_t)value;
  }
  return ACCEPTED;
}

static bool fits_on_stack(Py_ssize_t count) {
  return count <= MAX_ON_STACK ||
         PyErr_Format(PyExc_ValueError, "a call may have at most %d buffers or parameters", MAX_ON_STACK);
}

static bool parse_buffer(PyObject *fields, Plan *plan, Buffer *buffer) {
  if (!PyArg_ParseTuple(fields, "nO&", &buffer->itemsize, words_from_sequence, &buffer->shape))
    return false;
  buffer->offset = plan->size_count;
  plan->size_count += (Py_ssize_t)sizeof(BufferSizes) / 8 + buffer->shape.count;
  return true;
}

static bool parse_launch(PyObject *fields, Plan *plan, Launch *launch) {
  if (!PyArg_ParseTuple(fields, "O&O&O&", words_from_sequence, &launch->sizes, words_from_sequence,
                        &launch->sources, words_from_sequence, &launch->positions))
    return false;
  launch->offset = plan->size_count;
  plan->size_count += (Py_ssize_t)sizeof(LaunchSizes) / 8 + launch->sources.count;
  return fits_on_stack(launch->sources.count);
}

static bool parse_plan(PyObject *args, Plan *plan) {
  PyObject *buffers, *launches;
  const char *registers;
  Py_ssize_t register_bytes;
  if (!PyArg_ParseTuple(args, "y#O&O!O!O&O&O&", &registers, &register_bytes, words_from_sequence, &plan->steps,
                        &PyList_Type, &buffers, &PyList_Type, &launches, words_from_sequence, &plan->results,
                        words_from_sequence, &plan->instructions, words_from_sequence, &plan->cells))
    return false;
  plan->registers = PyMem_Malloc((size_t)register_bytes);
  plan->buffers = PyMem_Calloc((size_t)PyList_GET_SIZE(buffers), sizeof(Buffer));
  plan->launches = PyMem_Calloc((size_t)PyList_GET_SIZE(launches), sizeof(Launch));
  if (!plan->registers || !plan->buffers || !plan->launches)
    return PyErr_NoMemory();
  memcpy(plan->registers, registers, (size_t)register_bytes);
  plan->buffer_count = PyList_GET_SIZE(buffers);
  plan->launch_count = PyList_GET_SIZE(launches);
  for (Py_ssize_t i = 0; i < plan->buffer_count; i++)
    if (!parse_buffer(PyList_GET_ITEM(buffers, i), plan, &plan->buffers[i]))
      return false;
  for (Py_ssize_t i = 0; i < plan->launch_count; i++)
    if (!parse_launch(PyList_GET_ITEM(launches, i), plan, &plan->launches[i]))
      return false;
  plan->size_count += plan->cells.count;
  return fits_on_stack(plan->buffer_count) && fits_on_stack(plan->cells.count);
}

static PyObject *plan_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  PyObject *self = type->tp_alloc(type, 0);
  if (self && !parse_plan(args, (Plan *)self))
    Py_CLEAR(self);
  return self;
}

static void plan_dealloc(Plan *plan) {
  for (Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++)
    PyMem_Free(buffer->shape.at);
  for (Launch *launch = plan->launches; launch < plan->launches + plan->launch_count; launch++) {
    PyMem_Free(launch->sizes.at);
    PyMem_Free(launch->sources.at);
    PyMem_Free(launch->positions.at);
  }
  PyMem_Free(plan->buffers);
  PyMem_Free(plan->launches);
  PyMem_Free(plan->registers);
  PyMem_Free(plan->steps.at);
  PyMem_Free(plan->results.at);
  PyMem_Free(plan->instructions.at);
  PyMem_Free(plan->cells.at);
  Py_TYPE(plan)->tp_free(plan);
}

PyTypeObject PlanType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.Plan",
    .tp_doc = "A launch plan.",
    .tp_basicsize = sizeof(Plan),
    .tp_new = plan_new,
    .tp_dealloc = (destructor)plan_dealloc,
};

int runner_from_tuple(PyObject *fields, Runner *runner) {
  PyObject *plan, *owner;
  if (!PyArg_ParseTuple(fields, "O!OO&O&", &PlanType, &plan, &owner, words_from_sequence, &runner->kernels,
                        words_from_sequence, &runner->constants))
    return 0;
  runner->plan = (Plan *)Py_NewRef(plan);
  runner->owner = Py_NewRef(owner);
  return 1;
}

static PyObject *runner_run(Runner *runner, PyObject *args) {
  Words sizes = {0}, arguments = {0};
  PyObject *results = NULL;
  if (PyArg_ParseTuple(args, "O&O&", words_from_sequence, &sizes, words_from_sequence, &arguments))
    results = runner->run(runner, sizes.at, arguments.at);
  PyMem_Free(sizes.at);
  PyMem_Free(arguments.at);
  return results;
}

static void runner_dealloc(Runner *runner) {
  Py_XDECREF((PyObject *)runner->plan);
  Py_XDECREF(runner->owner);
  PyMem_Free(runner->kernels.at);
  PyMem_Free(runner->constants.at);
  Py_TYPE(runner)->tp_free(runner);
}

PyTypeObject RunnerType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.Runner",
    .tp_doc = "A plan with its code loaded.",
    .tp_basicsize = sizeof(Runner),
    .tp_dealloc = (destructor)runner_dealloc,
    .tp_methods = (PyMethodDef[]){{"run", (PyCFunction)runner_run, METH_VARARGS, NULL}, {0}},
};
