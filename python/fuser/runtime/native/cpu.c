#include "cpu.h"

#include "arrays.h"
#include "control.h"
#include "workers.h"

typedef struct {
  Runner base;
  PyObject *dtypes; // A tuple, with one for each result.
  Words dlpack_codes;
  int gives_tensors, uses_pool;
} CpuRunner;

typedef struct {
  const CpuRunner *runner;
  const int64_t *sizes, *arguments;
  Block **blocks;
  int64_t *addresses;
  int64_t status[3];
  int64_t wanted_bytes; // The size of the allocation that failed.
  Outcome outcome;
  PyThreadState *thread; // Unless the call has the GIL.
  int64_t unwatched_work;
  bool has_raised; // A signal handler, or a library step.
} Run;

// A loop looks for Ctrl-C after this much work, which takes some tens of milliseconds. It needs the GIL for that.
#define WORK_BETWEEN_SIGNALS ((int64_t)1 << 30)
#define WORK_OF_AN_ITERATION 4096

static bool allocate(void *context, int64_t buffer) {
  Run *run = context;
  run->wanted_bytes = sizes_of_buffer(run->runner->base.plan, buffer, run->sizes)->bytes;
  run->blocks[buffer] = (run->runner->uses_pool ? block_acquire : block_from_malloc)((size_t)run->wanted_bytes);
  if (!run->blocks[buffer]) {
    run->outcome = RUN_OUT_OF_MEMORY;
    return false;
  }
  run->addresses[buffer] = (intptr_t)run->blocks[buffer]->data;
  return true;
}

static bool release(void *context, int64_t buffer) {
  Run *run = context;
  if (!block_is_intact(run->blocks[buffer]))
    run->outcome = RUN_OVERRUN;
  block_release(run->blocks[buffer]);
  run->blocks[buffer] = NULL;
  return run->outcome == RUN_OK;
}

static bool run_library_step(Run *run, int64_t position, const int64_t *parameters, Py_ssize_t count) {
  if (run->thread)
    PyEval_RestoreThread(run->thread);
  PyObject *done = PyObject_CallMethod(run->runner->base.owner, "run_library_step", "Ly#i", (long long)position,
                                       (const char *)parameters, 8 * count, run->runner->gives_tensors);
  run->has_raised = !done;
  Py_XDECREF(done);
  if (run->thread)
    run->thread = PyEval_SaveThread();
  return !run->has_raised;
}

static bool launch(void *context, int64_t position, const int64_t *cells) {
  Run *run = context;
  const Runner *runner = &run->runner->base;
  const Launch *launch = &runner->plan->launches[position];
  const LaunchSizes *sized = sizes_of_launch(launch, run->sizes);
  int64_t parameters[launch->sources.count + 1], status = (intptr_t)run->status;
  pack_parameters(launch, sized, (Sources){run->arguments, run->addresses, runner->constants.at, &status, cells},
                  parameters);
  if (!runner->kernels.at[position])
    return run_library_step(run, position, parameters, launch->sources.count);
  Task task = {(Kernel)(intptr_t)runner->kernels.at[position], sized->grid[0], sized->scratch_bytes, sized->work};
  run->wanted_bytes = task.scratch_bytes;
  run->unwatched_work += task.work < WORK_BETWEEN_SIGNALS ? task.work : WORK_BETWEEN_SIGNALS;
  if (task.blocks)
    run->outcome = workers_run(&task, parameters, run->runner->gives_tensors);
  return run->outcome == RUN_OK && !run->status[0];
}

static void swap(void *context, int64_t a, int64_t b) {
  Run *run = context;
  EXCHANGE(run->blocks, a, b);
  EXCHANGE(run->addresses, a, b);
}

static bool read_flag(void *context, int64_t buffer, bool *flag) {
  *flag = *(const char *)(intptr_t)((Run *)context)->addresses[buffer];
  return true;
}

static bool may_go_on(void *context) {
  Run *run = context;
  if ((run->unwatched_work += WORK_OF_AN_ITERATION) < WORK_BETWEEN_SIGNALS)
    return true;
  run->unwatched_work = 0;
  PyEval_RestoreThread(run->thread);
  run->has_raised = PyErr_CheckSignals() != 0;
  run->thread = PyEval_SaveThread();
  return !run->has_raised;
}

// Does not need the GIL.
static void run_launches(Run *run) {
  const Plan *plan = run->runner->base.plan;
  follow_plan(plan, run->sizes, (Target){allocate, release, launch, swap, read_flag, may_go_on}, run);
  for (Py_ssize_t i = 0; i < plan->results.count; i++)
    if (!block_is_intact(run->blocks[plan->results.at[i]]))
      run->outcome = RUN_OVERRUN;
}

static PyObject *wrap_results(Run *run) {
  const CpuRunner *runner = run->runner;
  const Plan *plan = runner->base.plan;
  PyObject *results = PyTuple_New(plan->results.count);
  for (Py_ssize_t i = 0; results && i < plan->results.count; i++) {
    int64_t buffer = plan->results.at[i];
    ArrayType type = {
        .dtype = (PyArray_Descr *)PyTuple_GET_ITEM(runner->dtypes, i),
        .dlpack_code = (int)runner->dlpack_codes.at[i],
        .rank = (int)plan->buffers[buffer].shape.count,
        .shape = sizes_of_buffer(plan, buffer, run->sizes)->shape,
    };
    Block *block = run->blocks[buffer];
    run->blocks[buffer] = NULL;
    PyObject *array = (runner->gives_tensors ? tensor_from_block : numpy_array_from_block)(&type, block);
    if (array)
      PyTuple_SET_ITEM(results, i, array);
    else
      Py_CLEAR(results);
  }
  return results;
}

// Winning the GIL back from a busy thread takes milliseconds, so a call of a few microseconds keeps it.
static bool is_long(const Plan *plan, const int64_t *sizes) {
  for (Py_ssize_t i = 0; i < plan->launch_count; i++)
    if (sizes_of_launch(&plan->launches[i], sizes)->work >= 2 * WORK_PER_THREAD)
      return true;
  return plan->cells.count > 0; // It has a loop.
}

static PyObject *cpu_run(Runner *self, const int64_t *sizes, const int64_t *arguments) {
  const Plan *plan = self->plan;
  Block *blocks[plan->buffer_count + 1];
  int64_t addresses[plan->buffer_count + 1];
  memset(blocks, 0, sizeof blocks);
  Run run = {.runner = (const CpuRunner *)self, .sizes = sizes, .arguments = arguments, .blocks = blocks,
             .addresses = addresses};

  run.thread = is_long(plan, sizes) ? PyEval_SaveThread() : NULL;
  run_launches(&run);
  if (run.thread)
    PyEval_RestoreThread(run.thread);

  PyObject *results = NULL;
  if (run.outcome == RUN_OVERRUN)
    PyErr_SetString(PyExc_AssertionError, "a kernel wrote outside a guarded buffer");
  else if (run.outcome == RUN_OUT_OF_MEMORY)
    results = PyObject_CallMethod(self->owner, "raise_out_of_memory", "L", (long long)run.wanted_bytes);
  else if (run.status[0])
    results = PyObject_CallMethod(self->owner, "raise_index_error", "LLL", (long long)run.status[0],
                                  (long long)run.status[1], (long long)run.status[2]);
  else if (!run.has_raised)
    results = wrap_results(&run);
  for (Py_ssize_t i = 0; i < plan->buffer_count; i++)
    block_release(blocks[i]);
  return results;
}

static PyObject *cpu_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  CpuRunner *runner = (CpuRunner *)type->tp_alloc(type, 0);
  PyObject *dtypes;
  if (!runner || !PyArg_ParseTuple(args, "O&O!O&pp", runner_from_tuple, &runner->base, &PyTuple_Type, &dtypes,
                                   words_from_sequence, &runner->dlpack_codes, &runner->gives_tensors,
                                   &runner->uses_pool)) {
    Py_XDECREF((PyObject *)runner);
    return NULL;
  }
  runner->dtypes = Py_NewRef(dtypes);
  runner->base.run = cpu_run;
  return (PyObject *)runner;
}

static void cpu_dealloc(CpuRunner *runner) {
  Py_XDECREF(runner->dtypes);
  PyMem_Free(runner->dlpack_codes.at);
  RunnerType.tp_dealloc((PyObject *)runner);
}

PyTypeObject CpuRunnerType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.CpuRunner",
    .tp_doc = "A plan with its code loaded on the CPU.",
    .tp_basicsize = sizeof(CpuRunner),
    .tp_base = &RunnerType,
    .tp_new = cpu_new,
    .tp_dealloc = (destructor)cpu_dealloc,
};
