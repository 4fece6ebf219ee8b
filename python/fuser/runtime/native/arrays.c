// A block goes back to the pool only from the destructor of its owner, which every view keeps alive.
#include "arrays.h"

#include "observers.h"

enum { DLPACK_CPU = 1, DLPACK_CUDA = 2 };

typedef struct {
  PyObject_HEAD Block *block;
} BlockOwner;

static void owner_dealloc(BlockOwner *self) {
  block_release(self->block);
  PyObject_Free(self);
}

// NumPy lets an array become writeable again only if its base offers a writeable buffer.
static int owner_get_buffer(BlockOwner *self, Py_buffer *view, int flags) {
  return PyBuffer_FillInfo(view, (PyObject *)self, self->block->data, (Py_ssize_t)self->block->size, 0, flags);
}

PyTypeObject BlockOwnerType = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "fuser.runtime._native.BlockOwner",
    .tp_doc = "Keeps a result's memory out of the pool.",
    .tp_basicsize = sizeof(BlockOwner),
    .tp_dealloc = (destructor)owner_dealloc,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = (getbufferproc)owner_get_buffer},
};

PyObject *numpy_array_from_block(const ArrayType *type, Block *block) {
  BlockOwner *owner = PyObject_New(BlockOwner, &BlockOwnerType);
  if (!owner) {
    block_release(block);
    return NULL;
  }
  owner->block = block;
  Py_INCREF(type->dtype);
  PyObject *array = PyArray_NewFromDescr(&PyArray_Type, type->dtype, type->rank, (npy_intp *)type->shape, NULL,
                                         block->data, NPY_ARRAY_CARRAY, NULL);
  if (!array)
    Py_DECREF(owner);
  else if (PyArray_SetBaseObject((PyArrayObject *)array, (PyObject *)owner) < 0)
    Py_CLEAR(array);
  return array;
}

// DLManagedTensorVersioned, followed by the shape and strides that it points to.
typedef struct ManagedTensor {
  uint32_t major, minor;
  void *manager;
  void (*deleter)(struct ManagedTensor *);
  uint64_t flags;
  DLTensor tensor;
  int64_t sizes[];
} ManagedTensor;

// DLPackExchangeAPI, as far as it is used.
typedef struct {
  uint32_t major, minor;
  void *older_table, *allocate, *managed_from_object;
  int (*managed_to_object)(ManagedTensor *, void **);
  int (*tensor_from_object)(void *, DLTensor *);
  int (*current_stream)(int32_t device_type, int32_t device_id, int64_t *stream);
} ExchangeTable;

static struct {
  const ExchangeTable *exchange;
  PyObject *types, *is_grad_enabled, *requires_grad, *is_neg;
} torch;

bool tensors_register(PyObject *types, PyObject *exchange, PyObject *is_grad_enabled) {
  const ExchangeTable *table = PyCapsule_GetPointer(exchange, "dlpack_exchange_api");
  if (!table || table->major != 1 || !table->tensor_from_object)
    return false;
  // Looking these descriptors up on every call would cost as much as using them.
  torch.requires_grad = PyObject_GetAttrString(PyTuple_GET_ITEM(types, 0), "requires_grad");
  torch.is_neg = torch.requires_grad ? PyObject_GetAttrString(PyTuple_GET_ITEM(types, 0), "is_neg") : NULL;
  if (!torch.is_neg || !Py_TYPE(torch.requires_grad)->tp_descr_get)
    return false;
  torch.exchange = table;
  torch.is_grad_enabled = Py_NewRef(is_grad_enabled);
  torch.types = Py_NewRef(types);
  return true;
}

bool is_registered_tensor(PyObject *value) {
  for (Py_ssize_t i = 0; torch.types && i < PyTuple_GET_SIZE(torch.types); i++)
    if (PyTuple_GET_ITEM(torch.types, i) == (PyObject *)Py_TYPE(value))
      return true;
  return false;
}

// Consumes the answer. A failure is dropped here, and met again by the Python path, which explains it.
static bool is_false(PyObject *answer) {
  bool result = answer == Py_False;
  if (!answer)
    PyErr_Clear();
  Py_XDECREF(answer);
  return result;
}

// A view of a tensor that has no memory has its offset for an address. Real memory is seldom this low.
static bool has_memory(PyObject *value, const DLTensor *tensor) {
  uintptr_t address = (uintptr_t)tensor->data + tensor->byte_offset;
  if (address >> 40)
    return true;
  for (int axis = 0; axis < tensor->ndim; axis++)
    if (tensor->shape[axis] == 0)
      return true;
  PyObject *offset = PyObject_CallMethod(value, "storage_offset", NULL);
  bool has = offset && address != PyLong_AsSize_t(offset) * (tensor->bits / 8);
  Py_XDECREF(offset);
  PyErr_Clear();
  return has;
}

bool tensor_read(PyObject *value, DLTensor *tensor) {
  if (torch_is_observed())
    return false;
  if (!is_false(Py_TYPE(torch.requires_grad)->tp_descr_get(torch.requires_grad, value, NULL)) &&
      !is_false(PyObject_CallNoArgs(torch.is_grad_enabled)))
    return false;
  if (!is_false(PyObject_CallOneArg(torch.is_neg, value)))
    return false;
  if (torch.exchange->tensor_from_object(value, tensor) != 0) {
    PyErr_Clear();
    return false;
  }
  return (tensor->device_type == DLPACK_CPU || tensor->device_type == DLPACK_CUDA) &&
         (tensor->strides || tensor->ndim == 0) && has_memory(value, tensor);
}

bool tensor_address(PyObject *value, int64_t *address) {
  DLTensor tensor;
  if (torch.exchange->tensor_from_object(value, &tensor) != 0)
    return false;
  *address = (intptr_t)tensor.data + (int64_t)tensor.byte_offset;
  return true;
}

bool tensors_current_stream(int ordinal, int64_t *stream) {
  return torch.exchange->current_stream(DLPACK_CUDA, ordinal, stream) == 0;
}

// PyTorch may call this from any thread, without the GIL.
static void delete_managed(ManagedTensor *managed) {
  block_release(managed->manager);
  free(managed);
}

PyObject *tensor_from_block(const ArrayType *type, Block *block) {
  ManagedTensor *managed = malloc(sizeof *managed + 2 * (size_t)type->rank * sizeof(int64_t));
  if (!managed) {
    block_release(block);
    return PyErr_NoMemory();
  }
  *managed = (ManagedTensor){.major = 1, .manager = block, .deleter = delete_managed};
  DLTensor *tensor = &managed->tensor;
  *tensor = (DLTensor){
      .data = block->data,
      .device_type = DLPACK_CPU,
      .ndim = type->rank,
      .code = (uint8_t)type->dlpack_code,
      .bits = (uint8_t)(8 * PyDataType_ELSIZE(type->dtype)),
      .lanes = 1,
      .shape = managed->sizes,
      .strides = managed->sizes + type->rank,
  };
  int64_t stride = 1;
  for (int axis = type->rank - 1; axis >= 0; axis--) {
    tensor->shape[axis] = type->shape[axis];
    tensor->strides[axis] = stride;
    stride *= type->shape[axis] ? type->shape[axis] : 1;
  }
  void *object;
  return torch.exchange->managed_to_object(managed, &object) == 0 ? object : NULL;
}
