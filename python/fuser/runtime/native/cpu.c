#include "cpu.h"

#include "arrays.h"
#include "plan.h"
#include "workers.h"

typedef struct {
  Runner base;
  PyObject *dtypes; // A tuple, with one for each result.
  Words dlpack_codes;
  int gives_tensors;
} CpuRunner;

typedef struct {
  const CpuRunner *runner;
  const int64_t *sizes, *arguments;
  Block **blocks;
  int64_t *addresses;
  int64_t status[3];
  int64_t wanted_bytes; // The size of the allocation that failed.
} Run;

static bool ensure_buffer(Run *run, int64_t buffer) {
  run->wanted_bytes = sizes_of_buffer(run->runner->base.plan, buffer, run->sizes)->bytes;
  if (!run->blocks[buffer] && !(run->blocks[buffer] = block_acquire((size_t)run->wanted_bytes)))
    return false;
  run->addresses[buffer] = (intptr_t)run->blocks[buffer]->data;
  return true;
}

static Outcome run_launch(Run *run, const Launch *launch, Kernel kernel) {
  for (Py_ssize_t i = 0; i < launch->born.count; i++)
    if (!ensure_buffer(run, launch->born.at[i]))
      return RUN_OUT_OF_MEMORY;
  const LaunchSizes *sized = sizes_of_launch(launch, run->sizes);
  int64_t parameters[launch->sources.count + 1], status = (intptr_t)run->status;
  pack_parameters(launch, sized, (Sources){run->arguments, run->addresses, run->runner->base.constants.at, &status},
                  parameters);
  Task task = {kernel, sized->grid[0], sized->scratch_bytes, sized->work};
  run->wanted_bytes = task.scratch_bytes;
  Outcome outcome = task.blocks ? workers_run(&task, parameters, run->runner->gives_tensors) : RUN_OK;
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
static Outcome run_launches(Run *run) {
  const Plan *plan = run->runner->base.plan;
  for (Py_ssize_t i = 0; i < plan->launch_count && !run->status[0]; i++) {
    Outcome outcome = run_launch(run, &plan->launches[i], (Kernel)(intptr_t)run->runner->base.kernels.at[i]);
    if (outcome != RUN_OK)
      return outcome;
  }
  for (Py_ssize_t i = 0; i < plan->results.count; i++) {
    if (!ensure_buffer(run, plan->results.at[i]))
      return RUN_OUT_OF_MEMORY;
    if (!block_is_intact(run->blocks[plan->results.at[i]]))
      return RUN_OVERRUN;
  }
  return RUN_OK;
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
  return false;
}

static PyObject *cpu_run(Runner *self, const int64_t *sizes, const int64_t *arguments) {
  const Plan *plan = self->plan;
  Block *blocks[plan->buffer_count + 1];
  int64_t addresses[plan->buffer_count + 1];
  memset(blocks, 0, sizeof blocks);
  Run run = {(const CpuRunner *)self, sizes, arguments, blocks, addresses, {0}, 0};

  PyThreadState *thread = is_long(plan, sizes) ? PyEval_SaveThread() : NULL;
  Outcome outcome = run_launches(&run);
  if (thread)
    PyEval_RestoreThread(thread);

  PyObject *results = NULL;
  if (outcome == RUN_OVERRUN)
    PyErr_SetString(PyExc_AssertionError, "a kernel wrote outside a guarded buffer");
  else if (outcome == RUN_OUT_OF_MEMORY)
    results = PyObject_CallMethod(self->owner, "raise_out_of_memory", "L", (long long)run.wanted_bytes);
  else if (run.status[0])
    results = PyObject_CallMethod(self->owner, "raise_index_error", "LLL", (long long)run.status[0],
                                  (long long)run.status[1], (long long)run.status[2]);
  else
    results = wrap_results(&run);
  for (Py_ssize_t i = 0; i < plan->buffer_count; i++)
    block_release(blocks[i]);
  return results;
}

static PyObject *cpu_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
  CpuRunner *runner = (CpuRunner *)type->tp_alloc(type, 0);
  PyObject *dtypes;
  if (!runner || !PyArg_ParseTuple(args, "O&O!O&p", runner_from_tuple, &runner->base, &PyTuple_Type, &dtypes,
                                   words_from_sequence, &runner->dlpack_codes, &runner->gives_tensors)) {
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
