// The key is a prefix code: each value starts with the address of its type, which says what follows. So two
// calls have the same key only if they agree in all but their sizes, addresses and numbers.
#include "facts.h"

#include "arrays.h"
#include "cupy.h"

#define ALIGNMENT 16 // As in plan.py.
#define MAX_DEPTH 16

static bool put(Facts *facts, uint64_t word) {
  if (facts->key_length == MAX_KEY_WORDS)
    return false;
  facts->key[facts->key_length++] = word;
  return true;
}

static bool put_bytes(Facts *facts, const void *bytes, size_t size) {
  size_t words = (size + 7) / 8;
  if (words > MAX_KEY_WORDS - facts->key_length)
    return false;
  if (words) {
    facts->key[facts->key_length + words - 1] = 0;
    memcpy(&facts->key[facts->key_length], bytes, size);
  }
  facts->key_length += words;
  return true;
}

static bool put_identity(Facts *facts, void *object) {
  return put(facts, (uintptr_t)object) && (!facts->held || PyList_Append(facts->held, object) == 0);
}

static bool reserve_sizes(Facts *facts, Leaf *leaf, size_t count) {
  leaf->sizes = &facts->sizes[facts->size_count];
  return (facts->size_count += count) <= MAX_KEY_WORDS;
}

// `strides` count units of `unit` bytes. An array that has elements but no memory is left to Python.
static bool put_layout(Facts *facts, uint64_t dtype, int rank, const int64_t *shape, const int64_t *strides,
                       int64_t unit, Leaf *leaf, const char *address) {
  if (!put(facts, dtype << 32 | (uint64_t)rank) || !reserve_sizes(facts, leaf, 1 + 2 * (size_t)rank))
    return false;
  leaf->word = (intptr_t)address;
  leaf->sizes[0] = (uintptr_t)address % ALIGNMENT;
  bool is_empty = false;
  for (int axis = 0; axis < rank; axis++) {
    is_empty |= shape[axis] == 0;
    leaf->sizes[1 + axis] = shape[axis];
    if (__builtin_mul_overflow(strides[axis], unit, &leaf->sizes[1 + rank + axis]))
      return false;
  }
  return address || is_empty;
}

static bool put_integer(Facts *facts, PyObject *value, Leaf *leaf) {
  leaf->word = PyLong_AsLongLong(value);
  if ((leaf->word == -1 && PyErr_Occurred()) || !reserve_sizes(facts, leaf, 1))
    return false;
  leaf->sizes[0] = leaf->word;
  return true;
}

static bool put_float(Leaf *leaf, double value) {
  memcpy(&leaf->word, &value, sizeof value);
  return true;
}

static bool put_numpy_scalar(Facts *facts, PyObject *value) {
  PyArrayObject *array = (PyArrayObject *)PyArray_FromScalar(value, NULL);
  bool fits = array && !PyArray_ISFLEXIBLE(array) && !PyArray_ISDATETIME(array) &&
              put_bytes(facts, PyArray_DATA(array), (size_t)PyArray_ITEMSIZE(array));
  Py_XDECREF((PyObject *)array);
  return fits;
}

static bool is_told_by_identity(PyObject *value) {
  return value == Py_None || value == Py_Ellipsis || PyBool_Check(value) || PyType_Check(value) ||
         PyArray_DescrCheck(value) || PyFunction_Check(value) || PyCFunction_Check(value);
}

static bool put_leaf(Facts *facts, PyObject *value, Leaf *leaf) {
  if (PyArray_CheckExact(value)) {
    PyArrayObject *array = (PyArrayObject *)value;
    return PyArray_ISNOTSWAPPED(array) &&
           put_layout(facts, (uint64_t)PyArray_TYPE(array), PyArray_NDIM(array), (int64_t *)PyArray_DIMS(array),
                      (int64_t *)PyArray_STRIDES(array), 1, leaf, PyArray_DATA(array));
  }
  if (is_registered_tensor(value)) {
    DLTensor tensor;
    return tensor_read(value, &tensor) && put(facts, (uint64_t)tensor.device_type << 32 | (uint32_t)tensor.device_id) &&
           put_layout(facts, (uint64_t)tensor.lanes << 16 | (uint64_t)tensor.code << 8 | tensor.bits, tensor.ndim,
                      tensor.shape, tensor.strides, tensor.bits / 8, leaf, (char *)tensor.data + tensor.byte_offset);
  }
  if (is_cupy_array(value)) {
    CupyArray array;
    return cupy_read(value, &array) && put(facts, (uint64_t)array.device) &&
           put_layout(facts, (uint64_t)array.type_number, array.rank, array.shape, array.strides, 1, leaf,
                      (char *)array.address);
  }
  if (PyLong_CheckExact(value) || PyArray_IsScalar(value, Integer))
    return put_integer(facts, value, leaf);
  if (PyFloat_Check(value)) // NumPy's float64 too.
    return put_float(leaf, PyFloat_AS_DOUBLE(value));
  if (PyArray_IsScalar(value, Float))
    return put_float(leaf, PyArrayScalar_VAL(value, Float));
  if (PyUnicode_CheckExact(value)) {
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(value, &size);
    return text && put(facts, (uint64_t)size) && put_bytes(facts, text, (size_t)size);
  }
  if (is_told_by_identity(value))
    return put_identity(facts, value);
  return PyArray_IsScalar(value, Generic) && put_numpy_scalar(facts, value);
}

static bool put_dict_key(Facts *facts, PyObject *key) {
  Leaf leaf = {0};
  return (PyUnicode_CheckExact(key) || PyLong_CheckExact(key)) && put_identity(facts, Py_TYPE(key)) &&
         put_leaf(facts, key, &leaf) && put(facts, (uint64_t)leaf.word);
}

static bool put_value(Facts *facts, PyObject *value, int depth);

// A 0 ends the items, since no type is at that address.
static bool put_items(Facts *facts, PyObject *container, int depth) {
  bool fits = depth <= MAX_DEPTH;
  Py_INCREF(container);
  if (PyDict_CheckExact(container)) {
    PyObject *key, *item;
    for (Py_ssize_t position = 0; fits && PyDict_Next(container, &position, &key, &item);)
      fits = put_dict_key(facts, key) && put_value(facts, item, depth + 1);
  } else {
    for (Py_ssize_t i = 0; fits && i < PySequence_Fast_GET_SIZE(container); i++)
      fits = put_value(facts, PySequence_Fast_GET_ITEM(container, i), depth + 1);
  }
  Py_DECREF(container);
  return fits && put(facts, 0);
}

static bool put_value(Facts *facts, PyObject *value, int depth) {
  if (!put_identity(facts, Py_TYPE(value)))
    return false;
  // A subclass of tuple that is no namedtuple is a leaf to Python; memo.c then finds that the leaves differ.
  if (PyTuple_Check(value) || PyList_CheckExact(value) || PyDict_CheckExact(value))
    return put_items(facts, value, depth);
  if (facts->leaf_count == MAX_LEAVES)
    return false;
  Leaf *leaf = &facts->leaves[facts->leaf_count++];
  *leaf = (Leaf){.object = Py_NewRef(value)};
  return put_leaf(facts, value, leaf);
}

bool facts_gather(Facts *facts, PyObject *args, PyObject *kwargs, PyObject *held) {
  facts->key_length = facts->size_count = facts->leaf_count = 0;
  facts->held = held;
  if (put_items(facts, args, 0) && put_items(facts, kwargs, 0))
    return true;
  PyErr_Clear();
  return false;
}

void facts_release(Facts *facts) {
  for (size_t i = 0; i < facts->leaf_count; i++)
    Py_DECREF(facts->leaves[i].object);
}
