// A launch plan, as native_plan.py encodes it. It was validated, so no position in it is checked again.
//
// Evaluating a plan gives a call's *sizes*: one block of words, with a BufferSizes for each buffer and then a
// LaunchSizes for each launch, and then the first value of each cell. Running it only has to add addresses and scalars.
#pragma once

#include "words.h"

#include <stdbool.h>

typedef struct {
  int64_t bytes, shape[];
} BufferSizes;

typedef struct {
  int64_t grid[3]; // All zero if the launch is skipped.
  int64_t scratch_bytes, work;
  int64_t parameters[]; // Those that come from registers are in place.
} LaunchSizes;

typedef struct {
  Py_ssize_t offset, itemsize;
  Words shape; // Registers.
} Buffer;

typedef struct {
  Py_ssize_t offset;
  Words sizes; // The registers of the grid, the scratch bytes and the work.
  Words sources, positions;
} Launch;

typedef struct {
  PyObject_HEAD Words steps, results;
  Words instructions, cells; // As control.py makes them, with the register of each cell.
  __int128 *registers;
  Py_ssize_t buffer_count, launch_count, size_count;
  Buffer *buffers;
  Launch *launches;
} Plan;

extern PyTypeObject PlanType;

// UNDECIDED leaves the call to Python: a number outgrew 128 bits, or a size needs an error message.
typedef enum { ACCEPTED, REFUSED, UNDECIDED } Verdict;

// `inputs` has the `Leaf.sizes` of each argument. This needs the GIL, which guards the registers.
Verdict plan_evaluate(const Plan *plan, const int64_t *const *inputs, int64_t *sizes);

// One step again, on words. It wraps where it would overflow.
int64_t plan_recompute(int64_t op, int64_t a, int64_t b, int64_t c);

static inline const BufferSizes *sizes_of_buffer(const Plan *plan, int64_t buffer, const int64_t *sizes) {
  return (const BufferSizes *)(sizes + plan->buffers[buffer].offset);
}

static inline const LaunchSizes *sizes_of_launch(const Launch *launch, const int64_t *sizes) {
  return (const LaunchSizes *)(sizes + launch->offset);
}

// The words that a launch's parameters can name, in the order of `Parameter.source` in native_plan.py.
enum { FROM_ARGUMENT, FROM_BUFFER, FROM_CONSTANT, FROM_STATUS, FROM_CELL, FROM_REGISTER };
typedef const int64_t *Sources[FROM_REGISTER];

static inline void pack_parameters(const Launch *launch, const LaunchSizes *sized, const Sources sources,
                                   int64_t *parameters) {
  for (Py_ssize_t i = 0; i < launch->sources.count; i++) {
    int64_t source = launch->sources.at[i];
    parameters[i] = source == FROM_REGISTER ? sized->parameters[i] : sources[source][launch->positions.at[i]];
  }
}

// What each target's loaded code starts with. `run` takes the address or the bits of each of the plan's
// arguments. It gives a tuple of the results, or NotImplemented if it has done nothing and Python must.
typedef struct Runner {
  PyObject_HEAD Plan *plan;
  PyObject *owner; // Keeps the code and constants loaded, and words the errors.
  Words kernels, constants;
  PyObject *(*run)(struct Runner *self, const int64_t *sizes, const int64_t *arguments);
} Runner;

extern PyTypeObject RunnerType;

// Reads (plan, owner, the address of each launch's kernel, the address of each constant).
int runner_from_tuple(PyObject *fields, Runner *runner);
