// PyTorch's Python functions would answer the same, but would add a tenth to the time of a small call.
#include "observers.h"

#define KEY_COUNT 3

static bool (*is_key_included)(uint16_t);
static uint16_t keys[KEY_COUNT];
static PyObject *forward_ad, *level_name, *no_level;

PyObject *observers_register(PyObject *Py_UNUSED(module), PyObject *args) {
  unsigned long long address;
  PyObject *variables;
  if (!PyArg_ParseTuple(args, "K(HHH)O!", &address, &keys[0], &keys[1], &keys[2], &PyDict_Type, &variables) ||
      !(level_name = PyUnicode_InternFromString("_current_level")) || !(no_level = PyLong_FromLong(-1)))
    return NULL;
  forward_ad = Py_NewRef(variables);
  is_key_included = (void *)address;
  Py_RETURN_NONE;
}

bool torch_is_observed(void) {
  for (int i = 0; i < KEY_COUNT; i++)
    if (is_key_included(keys[i]))
      return true;
  return PyDict_GetItem(forward_ad, level_name) != no_level;
}
