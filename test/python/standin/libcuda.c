/* A stand-in libcuda.so.1. cuda-python finds every driver function through cuGetProcAddress_v2, so this only
 * has to pass the name on to Python, where the functions are written. */

#include <stdint.h>

enum { SUCCESS = 0, SYMBOL_NOT_FOUND = 1, DRIVER_VERSION = 13000 };

void *(*standin_resolve)(const char *name);

int cuDriverGetVersion(int *version) {
  *version = DRIVER_VERSION;
  return SUCCESS;
}

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
  *function = standin_resolve(name);
  if (status) *status = *function ? SUCCESS : SYMBOL_NOT_FOUND;
  return SUCCESS;
}
