// A launch plan with every size worked out: all that is left is to allocate, launch and return.
#pragma once

#include "interpreter.h"

#include <stdbool.h>

typedef struct {
  Py_ssize_t count;
  int64_t *at;
} Words;

// A converter for PyArg_ParseTuple: a sequence of ints, each wrapped to 64 bits. The caller frees `at`.
int words_from_sequence(PyObject *sequence, Words *words);

extern PyTypeObject PreparedCallType;

// `arguments` has the address or the bits of each of the plan's arguments. Gives a tuple of the results.
PyObject *prepared_call_run(PyObject *call, const int64_t *arguments);
