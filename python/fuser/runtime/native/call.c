// cpu.py builds these objects from validated plans, so the positions in them are not checked again.
#include "call.h"

#include "arrays.h"
#include "workers.h"

// What a parameter's value means. cpu.py has the same numbers.
enum { SLOT_LITERAL, SLOT_ARGUMENT, SLOT_BUFFER, SLOT_STATUS };

// Parameters and buffers are listed on the stack.
#define MAX_WORDS (1 << 16)

typedef struct {
  Task task;
  Words slots, values;
  Words born, dead; // Buffers to allocate before the launch, and to release after it.
} Launch;

typedef struct {
  Py_ssize_t buffer;
  ArrayType type;
} Result;

typedef struct {
  PyObject_HEAD PyObject *executable; // Owns the code and constants, and words the errors.
  Words buffer_bytes;
  Py_ssize_t launch_count, result_count;
  Launch *launches;
  Result *results;
  int gives_tensors;
  bool releases_gil;
} PreparedCall;

typedef struct {
  Block **blocks;
  int64_t status[3];
  int64_t wanted_bytes; // The size of the allocation that failed.
} Run;

int words_from_sequence(PyObject *sequence, Words *words) {
  PyObject *items = PySequence_Fast(sequence, "expected a sequence of integers");
  if (!items)
    return 0;
  words->count = PySequence_Fast_GET_SIZE(items);
  if (words->count > MAX_WORDS)
    PyErr_Format(PyExc_ValueError, "a call may have at most %d buffers or parameters", MAX_WORDS);
  else if (!(words->at = PyMem_New(int64_t, (size_t)words->count)))
    PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < words->count && !PyErr_Occurred(); i++)
    words->at[i] = (int64_t)PyLong_AsUnsignedLongLongMask(PySequence_Fast_GET_ITEM(items, i));
  Py_DECREF(items);
  return !PyErr_Occurred();
}

static bool ensure_buffer(const PreparedCall *call, Run *run, int64_t buffer) {
  run->wanted_bytes = call->buffer_bytes.at[buffer];
  return run->blocks[buffer] || (run->blocks[buffer] = block_acquire((size_t)run->wanted_bytes));
}

static Outcome run_launch(const PreparedCall *call, const Launch *launch, const int64_t *arguments, Run *run) {
  for (Py_ssize_t i = 0; i < launch->born.count; i++)
    if (!ensure_buffer(call, run, launch->born.at[i]))
      return RUN_OUT_OF_MEMORY;
  int64_t parameters[launch->slots.count + 1];
  for (Py_ssize_t i = 0; i < launch->slots.count; i++) {
    int64_t slot = launch->slots.at[i], value = launch->values.at[i];
    parameters[i] = slot == SLOT_ARGUMENT ? arguments[value]
                    : slot == SLOT_BUFFER ? (intptr_t)run->blocks[value]->data
                    : slot == SLOT_STATUS ? (intptr_t)run->status
                                          : value;
  }
  run->wanted_bytes = launch->task.scratch_bytes;
  Outcome outcome = launch->task.blocks ? workers_run(&launch->task, parameters, call->gives_tensors) : RUN_OK;
  for (Py_ssize_t i = 0; i < launch->dead.count; i++) {
    Block **block = &run->blocks[launch->dead.at[i]];
    if (!block_is_intact(*block))
      outcome = RUN_OVERRUN;
    block_release(*block);
    *block = NULL;
  }
  return outcome;
}

// Does not need the GIL.
static Outcome run_launches(const PreparedCall *call, const int64_t *arguments, Run *run) {
  for (Py_ssize_t i = 0; i < call->launch_count && !run->status[0]; i++) {
    Outcome outcome = run_launch(call, &call->launches[i], arguments, run);
    if (outcome != RUN_OK)
      return outcome;
  }
  for (Py_ssize_t i = 0; i < call->result_count; i++) {
    if (!ensure_buffer(call, run, call->results[i].buffer))
      return RUN_OUT_OF_MEMORY;
    if (!block_is_intact(run->blocks[call->results[i].buffer]))
      return RUN_OVERRUN;
  }
  return RUN_OK;
}

static PyObject *wrap_results(const PreparedCall *call, Block **blocks) {
  PyObject *results = PyTuple_New(call->result_count);
  for (Py_ssize_t i = 0; results && i < call->result_count; i++) {
    const Result *result = &call->results[i];
    Block *block = blocks[result->buffer];
    blocks[result->buffer] = NULL;
    PyObject *array = (call->gives_tensors ? tensor_from_block : numpy_array_from_block)(&result->type, block);
    if (array)
      PyTuple_SET_ITEM(results, i, array);
    else
      Py_CLEAR(results);
  }
  return results;
}

PyObject *prepared_call_run(PyObject *self, const int64_t *arguments) {
  const PreparedCall *call = (PreparedCall *)self;
  Block *blocks[call->buffer_bytes.count + 1];
  memset(blocks, 0, sizeof blocks);
  Run run = {.blocks = blocks};

  PyThreadState *thread = call->releases_gil ? PyEval_SaveThread() : NULL;
  Outcome outcome = run_launches(call, arguments, &run);
  if (thread)
    PyEval_RestoreThread(thread);

  PyObject *results = NULL;
  if (outcome == RUN_OVERRUN)
    PyErr_SetString(PyExc_AssertionError, "a kernel wrote outside a guarded buffer");
  else if (outcome == RUN_OUT_OF_MEMORY)
    results = PyObject_CallMethod(call->executable, "raise_out_of_memory", "L", (long long)run.wanted_bytes);
  else if (run.status[0])
    results = PyObject_CallMethod(call->executable, "raise_index_error", "LLL", (long long)run.status[0],
                                  (long long)run.status[1], (long long)run.status[2]);
  else
    results = wrap_results(call, blocks);
  for (Py_ssize_t i = 0; i < call->buffer_bytes.count; i++)
    block_release(blocks[i]);
  return results;
}

static PyObject *call_run(PyObject *self, PyObject *sequence) {
  Words arguments = {0};
  PyObject *results = words_from_sequence(sequence, &arguments) ? prepared_call_run(self, arguments.at) : NULL;
  PyMem_Free(arguments.at);
  return results;
}

static bool parse_launch(PyObject *fields, Launch *launch) {
  unsigned long long address;
  long long blocks, scratch_bytes, work;
  if (!PyArg_ParseTuple(fields, "KLLLO&O&O&O&", &address, &blocks, &scratch_bytes, &work, words_from_sequence,
                        &launch->slots, words_from_sequence, &launch->values, words_from_sequence, &launch->born,
                        words_from_sequence, &launch->dead))
    return false;
  launch->task = (Task){(Kernel)(uintptr_t)address, blocks, scratch_bytes, work};
  return true;
}

static bool parse_result(PyObject *fields, Result *result) {
  PyArray_Descr *dtype;
  Words shape = {0};
  bool parsed = PyArg_ParseTuple(fields, "nO!iO&", &result->buffer, &PyArrayDescr_Type, &dtype,
                                 &result->type.dlpack_code, words_from_sequence, &shape);
  result->type.shape = shape.at;
  result->type.rank = (int)shape.count;
  if (parsed)
    result->type.dtype = (PyArray_Descr *)Py_NewRef((PyObject *)dtype);
  return parsed;
}

static bool parse_call(PyObject *args, PreparedCall *call) {
  PyObject *executable, *launches, *results;
  if (!PyArg_ParseTuple(args, "OO&O!O!p", &executable, words_from_sequence, &call->buffer_bytes, &PyList_Type,
                        &launches, &PyList_Type, &results, &call->gives_tensors))
    return false;
  call->executable = Py_NewRef(executable);
  call->launches = PyMem_Calloc((size_t)PyList_GET_SIZE(launches), sizeof(Launch));
  call->results = PyMem_Calloc((size_t)PyList_GET_SIZE(results), sizeof(Result));
  if (!call->launches || !call->results)
    return PyErr_NoMemory();
  call->launch_count = PyList_GET_SIZE(launches);
  call->result_count = PyList_GET_SIZE(results);
  for (Py_ssize_t i = 0; i < call->launch_count; i++) {
    if (!parse_launch(PyList_GET_ITEM(launches, i), &call->launches[i]))
      return false;
    // Winning the GIL back from a busy thread takes milliseconds, so a call of a few microseconds keeps it.
    call->releases_gil |= call->launches[i].task.work >= 2 * WORK_PER_THREAD;
  }
  for (Py_ssize_t i = 0; i < call->result_count; i++)
    if (!parse_result(PyList_GET_ITEM(results, i), &call->results[i]))
      return false;
  return true;
}

static PyObject *call_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  PyObject *self = type->tp_alloc(type, 0);
  if (self && !parse_call(args, (PreparedCall *)self))
    Py_CLEAR(self);
  return self;
}

static void call_dealloc(PreparedCall *call) {
  for (Launch *launch = call->launches; launch < call->launches + call->launch_count; launch++) {
    PyMem_Free(launch->slots.at);
    PyMem_Free(launch->values.at);
    PyMem_Free(launch->born.at);
    PyMem_Free(launch->dead.at);
  }
  for (Result *result = call->results; result < call->results + call->result_count; result++) {
    Py_XDECREF((PyObject *)result->type.dtype);
    PyMem_Free(result->type.shape);
  }
  PyMem_Free(call->launches);
  PyMem_Free(call->results);
  PyMem_Free(call->buffer_bytes.at);
  Py_XDECREF(call->executable);
  Py_TYPE(call)->tp_free(call);
}

PyTypeObject PreparedCallType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.PreparedCall",
    .tp_doc = "A launch plan with every size worked out.",
    .tp_basicsize = sizeof(PreparedCall),
    .tp_new = call_new,
    .tp_dealloc = (destructor)call_dealloc,
    .tp_methods = (PyMethodDef[]){{"run", call_run, METH_O, NULL}, {0}},
};
