// The key is a prefix code: each value starts with the address of its type, which says what follows. So two
// calls have the same key only if they agree in all but their sizes, addresses and numbers.
#include "facts.h"

#include "arrays.h"
#include "cupy.h"

#define ALIGNMENT 16 // As in plan.py.
#define MAX_DEPTH 16
// On the way to a NumPy array, calls would cost as many instructions as the work does.
#define INLINED static inline __attribute__((always_inline))

// Words that stand where the address of a type or a tuple could.
enum { END, ABSENT, OWN_METHOD, REPEATED };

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
INLINED bool put_layout(Facts *facts, uint64_t dtype, int rank, const int64_t *shape, const int64_t *strides,
                        int64_t unit, Leaf *leaf, const char *address) {
  leaf->rank = rank;
  if (!put(facts, dtype << 32 | (uint64_t)rank) || !reserve_sizes(facts, leaf, 1 + 2 * (size_t)rank))
    return false;
  leaf->word = (intptr_t)address;
  int64_t *sizes = leaf->sizes;
  sizes[0] = (uintptr_t)address % ALIGNMENT;
  bool is_empty = false;
  for (int axis = 0; axis < rank; axis++) {
    is_empty |= shape[axis] == 0;
    sizes[1 + axis] = shape[axis];
    if (__builtin_mul_overflow(strides[axis], unit, &sizes[1 + rank + axis]))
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

// The names of the attributes to read, None for a leaf, or NULL if Python has not met the like of it.
static PyObject *look_up_form(const Facts *facts, Py_ssize_t id) {
  PyObject *key = PyLong_FromSsize_t(id), *form = key ? PyDict_GetItem(facts->forms, key) : NULL;
  Py_XDECREF(key);
  return form ? PyTuple_GET_ITEM(form, 1) : NULL;
}

static PyObject *form_of_singleton(const Facts *facts, PyObject *value) {
  return look_up_form(facts, ~(Py_ssize_t)value);
}

static bool is_told_by_identity(const Facts *facts, PyObject *value) {
  return value == Py_None || value == Py_Ellipsis || PyBool_Check(value) || PyArray_DescrCheck(value) ||
         form_of_singleton(facts, value);
}

static bool put_constant(Facts *facts, PyObject *value, int depth);

static bool put_bounds(Facts *facts, PyObject *value, int depth) {
  bool fits = true;
  for (const char *const *name = (const char *[]){"start", "stop", "step", NULL}; fits && *name; name++) {
    PyObject *bound = PyObject_GetAttrString(value, *name);
    fits = bound && put_constant(facts, bound, depth + 1);
    Py_XDECREF(bound);
  }
  return fits;
}

static bool put_members(Facts *facts, PyObject *value, int depth) {
  PyObject *members = PySequence_Tuple(value);
  bool fits = members;
  for (Py_ssize_t i = 0; fits && i < PyTuple_GET_SIZE(members); i++)
    fits = put_constant(facts, PyTuple_GET_ITEM(members, i), depth + 1);
  Py_XDECREF(members);
  return fits && put(facts, END);
}

// As `describe_leaf` sees it: with a last axis for the two parts.
static bool put_complex_array(Facts *facts, PyArrayObject *array, Leaf *leaf) {
  int64_t shape[NPY_MAXDIMS + 1], strides[NPY_MAXDIMS + 1];
  int rank = PyArray_NDIM(array);
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = PyArray_DIM(array, axis);
    strides[axis] = PyArray_STRIDE(array, axis);
  }
  shape[rank] = 2;
  strides[rank] = PyArray_ITEMSIZE(array) / 2;
  return put_layout(facts, (uint64_t)PyArray_TYPE(array), rank + 1, shape, strides, 1, leaf, PyArray_DATA(array));
}

INLINED bool put_numpy_array(Facts *facts, PyArrayObject *array, Leaf *leaf) {
  leaf->itemsize = PyArray_ITEMSIZE(array) / (PyArray_ISCOMPLEX(array) ? 2 : 1);
  if (PyArray_ISCOMPLEX(array))
    return PyArray_ISNOTSWAPPED(array) && put_complex_array(facts, array, leaf);
  return PyArray_ISNOTSWAPPED(array) &&
         put_layout(facts, (uint64_t)PyArray_TYPE(array), PyArray_NDIM(array), (int64_t *)PyArray_DIMS(array),
                    (int64_t *)PyArray_STRIDES(array), 1, leaf, PyArray_DATA(array));
}

// Anything but a NumPy array.
static bool put_leaf(Facts *facts, PyObject *value, Leaf *leaf, int depth) {
  if (is_registered_tensor(value)) {
    DLTensor tensor;
    if (!tensor_read(value, &tensor))
      return false;
    leaf->itemsize = tensor.bits / 8;
    return put(facts, (uint64_t)tensor.device_type << 32 | (uint32_t)tensor.device_id) &&
           put_layout(facts, (uint64_t)tensor.lanes << 16 | (uint64_t)tensor.code << 8 | tensor.bits, tensor.ndim,
                      tensor.shape, tensor.strides, tensor.bits / 8, leaf, (char *)tensor.data + tensor.byte_offset);
  }
  if (is_cupy_array(value)) {
    CupyArray array;
    if (!cupy_read(value, &array))
      return false;
    leaf->itemsize = array.itemsize;
    return put(facts, (uint64_t)array.device) &&
           put_layout(facts, (uint64_t)array.type_number, array.rank, array.shape, array.strides, 1, leaf,
                      (char *)array.address);
  }
  if (PyLong_CheckExact(value) || PyArray_IsScalar(value, Integer))
    return put_integer(facts, value, leaf);
  if (PyFloat_CheckExact(value) || Py_IS_TYPE(value, &PyDoubleArrType_Type))
    return put_float(leaf, PyFloat_AS_DOUBLE(value));
  if (PyArray_IsScalar(value, Float))
    return put_float(leaf, PyArrayScalar_VAL(value, Float));
  if (PyUnicode_CheckExact(value)) {
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(value, &size);
    return text && put(facts, (uint64_t)size) && put_bytes(facts, text, (size_t)size);
  }
  if (is_told_by_identity(facts, value))
    return put_identity(facts, value);
  if (PySlice_Check(value) || PyRange_Check(value))
    return put_bounds(facts, value, depth);
  if (PyTuple_CheckExact(value) || PyAnySet_CheckExact(value))
    return put_members(facts, value, depth);
  return PyArray_IsScalar(value, Generic) && put_numpy_scalar(facts, value);
}

// A dict's key or a part of a leaf, in which even numbers belong to the call's kind.
static bool put_constant(Facts *facts, PyObject *value, int depth) {
  Leaf leaf = {0};
  bool is_array = PyArray_CheckExact(value) || is_registered_tensor(value) || is_cupy_array(value);
  return depth <= MAX_DEPTH && !is_array && put_identity(facts, Py_TYPE(value)) &&
         put_leaf(facts, value, &leaf, depth) && put(facts, (uint64_t)leaf.word);
}

static Leaf *add_leaf(Facts *facts, PyObject *value) {
  if (facts->leaf_count == MAX_LEAVES)
    return NULL;
  facts->leaves[facts->leaf_count] = (Leaf){.object = Py_NewRef(value)};
  return &facts->leaves[facts->leaf_count++];
}

static bool put_other_value(Facts *facts, PyObject *value, int depth);

INLINED bool put_value(Facts *facts, PyObject *value, int depth) {
  if (!put_identity(facts, Py_TYPE(value)))
    return false;
  if (!PyArray_CheckExact(value))
    return put_other_value(facts, value, depth);
  Leaf *leaf = add_leaf(facts, value);
  return leaf && put_numpy_array(facts, (PyArrayObject *)value, leaf);
}

static bool put_items(Facts *facts, PyObject *container, int depth) {
  bool fits = depth <= MAX_DEPTH;
  Py_INCREF(container);
  if (PyDict_CheckExact(container)) {
    PyObject *key, *item;
    for (Py_ssize_t position = 0; fits && PyDict_Next(container, &position, &key, &item);)
      fits = put_constant(facts, key, depth) && put_value(facts, item, depth + 1);
  } else {
    for (Py_ssize_t i = 0; fits && i < PySequence_Fast_GET_SIZE(container); i++)
      fits = put_value(facts, PySequence_Fast_GET_ITEM(container, i), depth + 1);
  }
  Py_DECREF(container);
  return fits && put(facts, END);
}

// As `Flattener.take_attribute` does. A name of None asks for the owner's identity.
static bool put_attribute(Facts *facts, PyObject *owner, PyObject *name, getattrofunc read, int depth) {
  if (name == Py_None)
    return put_identity(facts, owner);
  PyObject *value = read(owner, name);
  if (!value) {
    bool is_absent = PyErr_ExceptionMatches(PyExc_AttributeError);
    PyErr_Clear();
    return is_absent && put(facts, ABSENT);
  }
  bool fits = PyMethod_Check(value) && PyMethod_GET_SELF(value) == owner
                  ? put(facts, OWN_METHOD) && put_identity(facts, PyMethod_GET_FUNCTION(value))
                  : put_value(facts, value, depth + 1);
  Py_DECREF(value);
  return fits;
}

// An object, or a list or dict that counts as one because the function changes its arguments.
static bool put_object(Facts *facts, PyObject *value, PyObject *names, getattrofunc read, int depth) {
  for (size_t i = 0; i < facts->object_count; i++)
    if (facts->objects[i] == value)
      return put(facts, REPEATED) && put(facts, i);
  if (depth > MAX_DEPTH || facts->object_count == MAX_OBJECTS || !put_identity(facts, names))
    return false;
  facts->objects[facts->object_count++] = Py_NewRef(value);
  if (PyList_CheckExact(value) || PyDict_CheckExact(value))
    return put_items(facts, value, depth);
  bool fits = true;
  Py_INCREF(names); // Reading an attribute can run any Python code.
  for (Py_ssize_t i = 0; fits && i < PyTuple_GET_SIZE(names); i++)
    fits = put_attribute(facts, value, PyTuple_GET_ITEM(names, i), read, depth);
  Py_DECREF(names);
  return fits;
}

static bool may_have_form(const Facts *facts, PyObject *value) {
  return PyDict_GET_SIZE(facts->forms) && !PyFloat_CheckExact(value) && !PyLong_CheckExact(value) &&
         !PyODict_CheckExact(value) && !is_registered_tensor(value);
}

static bool put_other_value(Facts *facts, PyObject *value, int depth) {
  PyObject *names = NULL;
  if (may_have_form(facts, value)) {
    if ((names = look_up_form(facts, (Py_ssize_t)Py_TYPE(value))))
      return put_object(facts, value, names, PyObject_GenericGetAttr, depth);
    if ((names = form_of_singleton(facts, value)) && names != Py_None)
      return put_object(facts, value, names, PyObject_GetAttr, depth);
  }
  // A subclass of tuple that is no namedtuple is a leaf to Python; memo.c then finds that the leaves differ.
  if (!names && (PyTuple_Check(value) || PyList_CheckExact(value) || PyDict_CheckExact(value)))
    return put_items(facts, value, depth);
  Leaf *leaf = add_leaf(facts, value);
  return leaf && put_leaf(facts, value, leaf, depth);
}

bool facts_gather(Facts *facts, PyObject *args, PyObject *kwargs, PyObject *forms, PyObject *held) {
  facts->key_length = facts->size_count = facts->leaf_count = facts->object_count = 0;
  facts->args = args;
  facts->kwargs = kwargs;
  facts->forms = forms;
  facts->held = held;
  if (put_items(facts, args, 0) && (PyDict_GET_SIZE(kwargs) ? put_items(facts, kwargs, 0) : put(facts, END)))
    return true;
  PyErr_Clear();
  return false;
}

void facts_release(Facts *facts) {
  for (size_t i = 0; i < facts->leaf_count; i++)
    Py_DECREF(facts->leaves[i].object);
  for (size_t i = 0; i < facts->object_count; i++)
    Py_DECREF(facts->objects[i]);
}
