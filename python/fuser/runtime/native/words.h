// Lists of 64-bit integers, which is how Python describes plans and calls to this module.
#pragma once

#include "interpreter.h"

typedef struct {
  Py_ssize_t count;
  int64_t *at;
} Words;

// A converter for PyArg_ParseTuple: a sequence of ints, each wrapped to 64 bits. The caller frees `at`.
static inline int words_from_sequence(PyObject *sequence, Words *words) {
  PyObject *items = PySequence_Fast(sequence, "expected a sequence of integers");
  if (!items)
    return 0;
  words->count = PySequence_Fast_GET_SIZE(items);
  if (!(words->at = PyMem_New(int64_t, (size_t)words->count)))
    PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < words->count && !PyErr_Occurred(); i++)
    words->at[i] = (int64_t)PyLong_AsUnsignedLongLongMask(PySequence_Fast_GET_ITEM(items, i));
  Py_DECREF(items);
  return !PyErr_Occurred();
}
