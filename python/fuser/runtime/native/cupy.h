// Reads CuPy's arrays through their attributes, since CuPy has no C API. Every function needs the GIL.
#pragma once

#include "interpreter.h"

#include <stdbool.h>

typedef struct {
  int64_t address, device, itemsize;
  int type_number, rank;
  int64_t shape[NPY_MAXDIMS], strides[NPY_MAXDIMS]; // Strides are in bytes.
} CupyArray;

// `_native.register_cupy`.
PyObject *cupy_register(PyObject *module, PyObject *array_type);
bool is_cupy_array(PyObject *value);

// These are false on failure, perhaps with an error set.
bool cupy_read(PyObject *array, CupyArray *read);
bool cupy_address(PyObject *array, int64_t *address);
bool cupy_stream_handle(PyObject *stream, int64_t *handle);
