// Notices when PyTorch is watching its ops: a kernel reads a tensor's memory, which PyTorch cannot see.
#pragma once

#include "interpreter.h"

#include <stdbool.h>

// `_native.set_observers`.
PyObject *observers_register(PyObject *module, PyObject *args);
// Whether a tracer or a dispatch mode is active on this thread, or tensors may carry tangents.
bool torch_is_observed(void);
