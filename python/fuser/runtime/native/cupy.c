#include "cupy.h"

static PyObject *registered_type;
static struct {
  PyObject *data, *ptr, *device_id, *dtype, *shape, *strides;
} names;

#define INTERN(name) (names.name || (names.name = PyUnicode_InternFromString(#name)))

PyObject *cupy_register(PyObject *Py_UNUSED(module), PyObject *array_type) {
  if (!(INTERN(data) && INTERN(ptr) && INTERN(device_id) && INTERN(dtype) && INTERN(shape) && INTERN(strides)))
    return NULL;
  Py_XSETREF(registered_type, Py_NewRef(array_type));
  Py_RETURN_NONE;
}

bool is_cupy_array(PyObject *value) { return (PyObject *)Py_TYPE(value) == registered_type; }

static bool read_integer(PyObject *owner, PyObject *name, int64_t *integer) {
  PyObject *value = owner ? PyObject_GetAttr(owner, name) : NULL;
  *integer = value ? PyLong_AsLongLong(value) : -1;
  Py_XDECREF(value);
  return *integer != -1 || (owner && !PyErr_Occurred());
}

// Gives their number, or -1.
static int read_integers(PyObject *owner, PyObject *name, int64_t integers[NPY_MAXDIMS]) {
  PyObject *tuple = PyObject_GetAttr(owner, name);
  Py_ssize_t count = tuple && PyTuple_Check(tuple) ? PyTuple_GET_SIZE(tuple) : -1;
  for (Py_ssize_t i = 0; i < count; i++)
    if (i == NPY_MAXDIMS || ((integers[i] = PyLong_AsLongLong(PyTuple_GET_ITEM(tuple, i))) == -1 && PyErr_Occurred()))
      count = -1;
  Py_XDECREF(tuple);
  return (int)count;
}

static bool read_dtype(PyObject *array, CupyArray *read) {
  PyArray_Descr *dtype = (PyArray_Descr *)PyObject_GetAttr(array, names.dtype);
  bool is_native = dtype && PyArray_DescrCheck(dtype) && PyDataType_ISNOTSWAPPED(dtype);
  if (is_native) {
    read->type_number = dtype->type_num;
    read->itemsize = PyDataType_ELSIZE(dtype);
  }
  Py_XDECREF((PyObject *)dtype);
  return is_native;
}

bool cupy_read(PyObject *array, CupyArray *read) {
  PyObject *memory = PyObject_GetAttr(array, names.data);
  bool is_placed = read_integer(memory, names.ptr, &read->address) && read_integer(memory, names.device_id, &read->device);
  Py_XDECREF(memory);
  return is_placed && read_dtype(array, read) &&
         (read->rank = read_integers(array, names.shape, read->shape)) >= 0 &&
         read_integers(array, names.strides, read->strides) == read->rank;
}

bool cupy_address(PyObject *array, int64_t *address) {
  PyObject *memory = PyObject_GetAttr(array, names.data);
  bool is_read = read_integer(memory, names.ptr, address);
  Py_XDECREF(memory);
  return is_read;
}

bool cupy_stream_handle(PyObject *stream, int64_t *handle) { return read_integer(stream, names.ptr, handle); }
