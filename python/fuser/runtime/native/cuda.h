// Queues a plan's launches on the current stream of PyTorch or CuPy, with memory from that library.
#pragma once

#include "interpreter.h"

extern PyTypeObject CudaRunnerType;

// `_native.set_driver`.
PyObject *cuda_set_driver(PyObject *module, PyObject *args);
