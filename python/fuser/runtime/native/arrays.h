// Reads NumPy arrays and PyTorch tensors, and makes them from pooled blocks. Every function needs the GIL.
#pragma once

#include "interpreter.h"

#include "buffers.h"

// The part of DLPack's ABI (major version 1) that describes a tensor. Strides count elements.
typedef struct {
  void *data;
  int32_t device_type, device_id, ndim;
  uint8_t code, bits;
  uint16_t lanes;
  int64_t *shape, *strides;
  uint64_t byte_offset;
} DLTensor;

typedef struct {
  PyArray_Descr *dtype;
  int dlpack_code, rank;
  const int64_t *shape;
} ArrayType;

extern PyTypeObject BlockOwnerType;

// Each gives a C-contiguous array that takes over the block. On failure they give NULL with an error set.
PyObject *numpy_array_from_block(const ArrayType *type, Block *block);
PyObject *tensor_from_block(const ArrayType *type, Block *block);

// `exchange` is the capsule of DLPack's C exchange table that serves the classes in the tuple `types`.
bool tensors_register(PyObject *types, PyObject *exchange, PyObject *is_grad_enabled);
bool is_registered_tensor(PyObject *value);
// False, with no error set, unless this is plain memory, on the host or a GPU, that no gradient flows to.
bool tensor_read(PyObject *value, DLTensor *tensor);
// These two set an error if they fail.
bool tensor_address(PyObject *value, int64_t *address);
bool tensors_current_stream(int ordinal, int64_t *stream);
