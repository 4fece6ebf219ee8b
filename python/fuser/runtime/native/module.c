// The module fuser.runtime._native. _native.pyi documents what it offers.
#define FUSER_IMPORTS_NUMPY
#include "interpreter.h"

#include "arrays.h"
#include "cpu.h"
#include "cuda.h"
#include "cupy.h"
#include "memo.h"
#include "observers.h"
#include "route.h"
#include "workers.h"

static PyObject *set_threads(PyObject *Py_UNUSED(module), PyObject *args) {
  int threads;
  if (!PyArg_ParseTuple(args, "i", &threads))
    return NULL;
  workers_set_threads(threads);
  Py_RETURN_NONE;
}

static PyObject *set_openmp(PyObject *Py_UNUSED(module), PyObject *args) {
  unsigned long long parallel, max_threads, thread_number;
  if (!PyArg_ParseTuple(args, "KKK", &parallel, &max_threads, &thread_number))
    return NULL;
  workers_set_openmp((OpenMP){(void *)parallel, (void *)max_threads, (void *)thread_number});
  Py_RETURN_NONE;
}

static PyObject *register_tensors(PyObject *Py_UNUSED(module), PyObject *args) {
  PyObject *types, *exchange, *is_grad_enabled;
  if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &types, &exchange, &is_grad_enabled))
    return NULL;
  bool registered = tensors_register(types, exchange, is_grad_enabled);
  return PyErr_Occurred() ? NULL : PyBool_FromLong(registered);
}

static PyObject *empty_pool(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  buffers_empty();
  Py_RETURN_NONE;
}

static PyObject *pool_bytes(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args)) {
  return PyLong_FromSize_t(buffers_idle_bytes());
}

static PyObject *set_pool_cap(PyObject *Py_UNUSED(module), PyObject *bytes) {
  size_t cap = PyLong_AsSize_t(bytes);
  return PyErr_Occurred() ? NULL : PyLong_FromSize_t(buffers_set_cap(cap));
}

static PyObject *set_guard(PyObject *Py_UNUSED(module), PyObject *args) {
  int side;
  if (!PyArg_ParseTuple(args, "i", &side))
    return NULL;
  buffers_set_guard((Guard)side);
  Py_RETURN_NONE;
}

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "fuser.runtime._native",
    .m_doc = "The call path, and the CPU's worker pool and buffer pool.",
    .m_size = -1,
    .m_methods =
        (PyMethodDef[]){
            {"set_threads", set_threads, METH_VARARGS, NULL},
            {"set_openmp", set_openmp, METH_VARARGS, NULL},
            {"set_observers", observers_register, METH_VARARGS, NULL},
            {"register_tensors", register_tensors, METH_VARARGS, NULL},
            {"register_cupy", cupy_register, METH_O, NULL},
            {"set_driver", cuda_set_driver, METH_O, NULL},
            {"empty_pool", empty_pool, METH_NOARGS, NULL},
            {"pool_bytes", pool_bytes, METH_NOARGS, NULL},
            {"set_pool_cap", set_pool_cap, METH_O, NULL},
            {"set_guard", set_guard, METH_VARARGS, NULL},
            {0},
        },
};

PyMODINIT_FUNC PyInit__native(void) {
  if (PyArray_ImportNumPyAPI() < 0 || PyType_Ready(&BlockOwnerType) < 0)
    return NULL;
  buffers_initialize();
  workers_initialize();
  PyObject *module = PyModule_Create(&definition);
  PyTypeObject *types[] = {&PlanType, &RunnerType, &CpuRunnerType, &CudaRunnerType, &RouteType, &MemoType};
  for (size_t i = 0; module && i < Py_ARRAY_LENGTH(types); i++)
    if (PyModule_AddType(module, types[i]) < 0)
      Py_CLEAR(module);
  return module;
}
