// This is the common case of cuda.py and gpu.py. A call that needs more, because its stream is being captured
// or an index error is waiting, is handed back to them before anything is done.
#include "cuda.h"

#include "arrays.h"
#include "control.h"
#include "cupy.h"

enum { CUDA_SUCCESS = 0, CUDA_ERROR_INVALID_VALUE = 1 };
enum { CAPTURE_MODE_RELAXED = 2, LEGACY_STREAM = 1 };

// Handles are pointers, and so as wide as these words. cuda_launch.py lists the functions in this order.
static struct {
  int (*cuCtxGetCurrent)(int64_t *context);
  int (*cuCtxPushCurrent)(int64_t context);
  int (*cuCtxPopCurrent)(int64_t *context);
  int (*cuThreadExchangeStreamCaptureMode)(int *mode);
  int (*cuStreamIsCapturing)(int64_t stream, int *status);
  int (*cuStreamSynchronize)(int64_t stream);
  int (*cuLaunchKernel)(int64_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared_bytes, int64_t stream,
                        void **parameters, void **extra);
  int (*cuMemcpyDtoHAsync)(void *destination, int64_t source, size_t bytes, int64_t stream);
} driver;

PyObject *cuda_set_driver(PyObject *Py_UNUSED(module), PyObject *addresses) {
  Words words = {0};
  if (words_from_sequence(addresses, &words) && 8 * (size_t)words.count != sizeof driver)
    PyErr_SetString(PyExc_ValueError, "these are not the driver's functions");
  if (!PyErr_Occurred())
    memcpy(&driver, words.at, sizeof driver);
  PyMem_Free(words.at);
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

// _native.pyi says what each field holds.
typedef struct {
  Runner base;
  PyObject *fields; // The arguments that it was made from, which keep the objects below alive.
  long long context;
  int ordinal;
  Words blocks;
  PyObject *empty, *dtypes, *keywords, *torch_device, *cupy_stream;
  PyObject *streams, *watched, *spare_statuses;
  long long deferred_status;
  int64_t last_stream;
} CudaRunner;

// A Status of status.py.
enum { STATUS_DEVICE_ADDRESS, STATUS_HOST_ADDRESS };

typedef struct {
  CudaRunner *runner;
  const int64_t *sizes, *arguments;
  PyObject **arrays;
  int64_t *addresses;
  int64_t stream, status_address;
  PyObject *status; // Borrowed from the spare ones, if this call waits for its index checks.

  // The first failure. It is put into words once the thread's context is as it was.
  const char *failed_function;
  int code;
  const Launch *failed_launch;
  PyObject *allocation_error;
  int64_t failed_buffer;
  PyObject *interruption;
} Run;

static bool succeeds(Run *run, const char *function, int code) {
  if (code != CUDA_SUCCESS && !run->failed_function) {
    run->failed_function = function;
    run->code = code;
  }
  return code == CUDA_SUCCESS;
}

#define CALL(run, function, ...) succeeds(run, #function, driver.function(__VA_ARGS__))

static bool is_torch(const CudaRunner *runner) { return runner->cupy_stream == Py_None; }

static bool find_stream(Run *run) {
  CudaRunner *runner = run->runner;
  bool found;
  if (is_torch(runner)) {
    found = tensors_current_stream(runner->ordinal, &run->stream);
  } else {
    PyObject *stream = PyObject_CallNoArgs(runner->cupy_stream);
    found = cupy_stream_handle(stream, &run->stream);
    Py_XDECREF(stream);
  }
  if (!run->stream)
    run->stream = LEGACY_STREAM;
  return found;
}

// The code is not unloaded until each stream that it ran on has caught up.
static bool note_stream(CudaRunner *runner, int64_t stream) {
  if (stream != runner->last_stream) {
    PyObject *handle = PyLong_FromLongLong(stream);
    if (handle && PySet_Add(runner->streams, handle) == 0)
      runner->last_stream = stream;
    Py_XDECREF(handle);
    PyErr_Clear();
  }
  return stream == runner->last_stream;
}

static bool is_flagged(PyObject *host_address) { return *(volatile int64_t *)PyLong_AsVoidPtr(host_address) != 0; }

static bool has_deferred_error(const CudaRunner *runner) {
  PyObject *host_address;
  for (Py_ssize_t position = 0; PyDict_Next(runner->watched, &position, &host_address, NULL);)
    if (is_flagged(host_address))
      return true;
  return false;
}

// False if the call needs a status and none is spare.
static bool find_status(Run *run) {
  PyObject *spare = run->runner->spare_statuses;
  run->status_address = run->runner->deferred_status;
  if (spare == Py_None)
    return true;
  Py_ssize_t last = PyList_GET_SIZE(spare) - 1;
  if (last < 0)
    return false;
  run->status = PyList_GET_ITEM(spare, last); // The list's reference becomes this call's.
  run->status_address = PyLong_AsLongLong(PyTuple_GET_ITEM(run->status, STATUS_DEVICE_ADDRESS));
  Py_SET_SIZE(spare, last);
  return true;
}

static PyObject *tuple_of(const int64_t *words, Py_ssize_t count) {
  PyObject *tuple = PyTuple_New(count);
  for (Py_ssize_t i = 0; tuple && i < count; i++) {
    PyObject *item = PyLong_FromLongLong(words[i]);
    if (item)
      PyTuple_SET_ITEM(tuple, i, item);
    else
      Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *shape_of(const Run *run, int64_t buffer) {
  const Plan *plan = run->runner->base.plan;
  return tuple_of(sizes_of_buffer(plan, buffer, run->sizes)->shape, plan->buffers[buffer].shape.count);
}

static PyObject *take_exception(void) {
  PyObject *type, *exception, *traceback;
  PyErr_Fetch(&type, &exception, &traceback);
  PyErr_NormalizeException(&type, &exception, &traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return exception;
}

static bool allocate(void *context, int64_t buffer) {
  Run *run = context;
  const CudaRunner *runner = run->runner;
  PyObject *shape = shape_of(run, buffer);
  PyObject *arguments[] = {shape, PyTuple_GET_ITEM(runner->dtypes, buffer), runner->torch_device};
  PyObject *array = run->arrays[buffer] =
      shape ? PyObject_Vectorcall(runner->empty, arguments, 1, runner->keywords) : NULL;
  Py_XDECREF(shape);
  if (array && (is_torch(runner) ? tensor_address : cupy_address)(array, &run->addresses[buffer]))
    return true;
  run->allocation_error = take_exception();
  run->failed_buffer = buffer;
  return false;
}

static bool launch(void *context, int64_t position, const int64_t *cells) {
  Run *run = context;
  const CudaRunner *runner = run->runner;
  const Launch *launch = &runner->base.plan->launches[position];
  const LaunchSizes *sized = sizes_of_launch(launch, run->sizes);
  const int64_t *grid = sized->grid, *block = &runner->blocks.at[3 * position];
  if (!grid[0])
    return true;
  int64_t parameters[launch->sources.count + 1];
  void *pointers[launch->sources.count + 1];
  pack_parameters(launch, sized,
                  (Sources){run->arguments, run->addresses, runner->base.constants.at, &run->status_address, cells},
                  parameters);
  for (Py_ssize_t i = 0; i < launch->sources.count; i++)
    pointers[i] = &parameters[i];
  int code = CUDA_ERROR_INVALID_VALUE;
  if ((grid[0] | grid[1] | grid[2] | sized->scratch_bytes) <= INT32_MAX) {
    // A launch blocks while the GPU's queue is full, and what is ahead in it may be a Python callback.
    PyThreadState *thread = PyEval_SaveThread();
    code = driver.cuLaunchKernel(runner->base.kernels.at[position], grid[0], grid[1], grid[2], block[0], block[1],
                                 block[2], sized->scratch_bytes, run->stream, pointers, NULL);
    PyEval_RestoreThread(thread);
  }
  if (code != CUDA_SUCCESS)
    run->failed_launch = launch;
  return succeeds(run, "cuLaunchKernel", code);
}

static bool release(void *context, int64_t buffer) {
  Py_CLEAR(((Run *)context)->arrays[buffer]);
  return true;
}

static void swap(void *context, int64_t a, int64_t b) {
  Run *run = context;
  EXCHANGE(run->arrays, a, b);
  EXCHANGE(run->addresses, a, b);
}

static bool read_flag(void *context, int64_t buffer, bool *flag) {
  Run *run = context;
  PyThreadState *thread = PyEval_SaveThread();
  bool is_read = CALL(run, cuMemcpyDtoHAsync, flag, run->addresses[buffer], sizeof *flag, run->stream) &&
                 CALL(run, cuStreamSynchronize, run->stream);
  PyEval_RestoreThread(thread);
  return is_read;
}

static bool may_go_on(void *context) {
  Run *run = context;
  if (PyErr_CheckSignals() != 0)
    run->interruption = take_exception();
  return !run->interruption;
}

// False if the call is left to Python. After a failure it still waits, so that nothing writes its status later.
static bool run_on_stream(Run *run) {
  int is_capturing;
  if (driver.cuStreamIsCapturing(run->stream, &is_capturing) != CUDA_SUCCESS || is_capturing ||
      !note_stream(run->runner, run->stream) || !find_status(run))
    return false;
  follow_plan(run->runner->base.plan, run->sizes, (Target){allocate, release, launch, swap, read_flag, may_go_on}, run);
  if (run->status) {
    PyThreadState *thread = PyEval_SaveThread();
    CALL(run, cuStreamSynchronize, run->stream);
    PyEval_RestoreThread(thread);
  }
  return true;
}

// As in `driver.primary_context`.
static bool run_in_context(Run *run) {
  int64_t current;
  if (!CALL(run, cuCtxGetCurrent, &current))
    return true;
  bool must_switch = current != run->runner->context, is_served = true;
  if (must_switch && !CALL(run, cuCtxPushCurrent, run->runner->context))
    return true;
  int mode = CAPTURE_MODE_RELAXED;
  if (CALL(run, cuThreadExchangeStreamCaptureMode, &mode)) {
    is_served = run_on_stream(run);
    CALL(run, cuThreadExchangeStreamCaptureMode, &mode);
  }
  if (must_switch)
    CALL(run, cuCtxPopCurrent, &current);
  return is_served;
}

static PyObject *raise_failure(const Run *run) {
  PyObject *owner = run->runner->base.owner;
  if (run->allocation_error)
    return PyObject_CallMethod(owner, "raise_allocation_error", "LNO", (long long)run->failed_buffer,
                               shape_of(run, run->failed_buffer), run->allocation_error);
  if (!run->failed_launch)
    return PyObject_CallMethod(owner, "raise_driver_error", "si", run->failed_function, run->code);
  const LaunchSizes *sized = sizes_of_launch(run->failed_launch, run->sizes);
  return PyObject_CallMethod(owner, "raise_launch_error", "nNLi", run->failed_launch - run->runner->base.plan->launches,
                             tuple_of(sized->grid, 3), (long long)sized->scratch_bytes, run->code);
}

// Makes the status spare again, and raises what it reports.
static bool settle_status(const Run *run) {
  if (!is_flagged(PyTuple_GET_ITEM(run->status, STATUS_HOST_ADDRESS)))
    return PyList_Append(run->runner->spare_statuses, run->status) == 0;
  PyObject *none = PyObject_CallMethod(run->runner->base.owner, "settle", "(O)", run->status);
  Py_XDECREF(none);
  return none;
}

static PyObject *outcome_of(Run *run) {
  if (run->status && !settle_status(run))
    return NULL;
  if (run->interruption) {
    PyErr_SetObject((PyObject *)Py_TYPE(run->interruption), run->interruption);
    return NULL;
  }
  if (run->allocation_error || run->failed_function)
    return raise_failure(run);
  const Words *wanted = &run->runner->base.plan->results;
  PyObject *results = PyTuple_New(wanted->count);
  for (Py_ssize_t i = 0; results && i < wanted->count; i++)
    PyTuple_SET_ITEM(results, i, Py_NewRef(run->arrays[wanted->at[i]]));
  return results;
}

static PyObject *cuda_run(Runner *self, const int64_t *sizes, const int64_t *arguments) {
  PyObject *arrays[self->plan->buffer_count + 1];
  int64_t addresses[self->plan->buffer_count + 1];
  memset(arrays, 0, sizeof arrays);
  Run run = {.runner = (CudaRunner *)self, .sizes = sizes, .arguments = arguments, .arrays = arrays,
             .addresses = addresses};
  if (!find_stream(&run))
    return NULL;
  if (has_deferred_error(run.runner) || !run_in_context(&run))
    Py_RETURN_NOTIMPLEMENTED;
  PyObject *results = outcome_of(&run);
  for (Py_ssize_t i = 0; i < self->plan->buffer_count; i++)
    Py_XDECREF(arrays[i]);
  Py_XDECREF(run.status);
  Py_XDECREF(run.allocation_error);
  Py_XDECREF(run.interruption);
  return results;
}

static PyObject *cuda_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  CudaRunner *runner = (CudaRunner *)type->tp_alloc(type, 0);
  if (!runner ||
      !PyArg_ParseTuple(args, "O&(LiO&O!)(OO!O!OO)(O!OL)", runner_from_tuple, &runner->base, &runner->context,
                        &runner->ordinal, words_from_sequence, &runner->blocks, &PySet_Type, &runner->streams,
                        &runner->empty, &PyTuple_Type, &runner->dtypes, &PyTuple_Type, &runner->keywords,
                        &runner->torch_device, &runner->cupy_stream, &PyDict_Type, &runner->watched,
                        &runner->spare_statuses, &runner->deferred_status)) {
    Py_XDECREF((PyObject *)runner);
    return NULL;
  }
  runner->fields = Py_NewRef(args);
  runner->base.run = cuda_run;
  return (PyObject *)runner;
}

static void cuda_dealloc(CudaRunner *runner) {
  Py_XDECREF(runner->fields);
  PyMem_Free(runner->blocks.at);
  RunnerType.tp_dealloc((PyObject *)runner);
}

PyTypeObject CudaRunnerType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.CudaRunner",
    .tp_doc = "A plan with its code loaded on one GPU, for the arrays of one library.",
    .tp_basicsize = sizeof(CudaRunner),
    .tp_base = &RunnerType,
    .tp_new = cuda_new,
    .tp_dealloc = (destructor)cuda_dealloc,
};
