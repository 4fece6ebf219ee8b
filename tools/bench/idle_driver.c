// A libcuda.so.1 whose calls do nothing, so that what a call takes is fuser's own time on the host.
// It also makes PyTorch's tensors look as if they were on its GPU.
#include <stdint.h>
#include <string.h>

enum { CONTEXT = 0x100, DLPACK_CUDA = 2, COMPUTE_CAPABILITY_MAJOR = 75 };

int64_t launch_count;

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found);

int cuDriverGetVersion(int *version) { return *version = 13000, 0; }

static int do_nothing(void) { return 0; }
static int give_zero(void *ignored, int *out) { return *out = 0; }
static int give_context(int64_t *out) { return *out = CONTEXT, 0; }
static int give_attribute(int *out, int attribute) { return *out = attribute == COMPUTE_CAPABILITY_MAJOR ? 9 : 0, 0; }
static int count_launch(void) { return launch_count++, 0; }

int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found) {
  static const struct {
    const char *name;
    void *function;
  } special[] = {
      {"cuGetProcAddress", cuGetProcAddress_v2}, {"cuDevicePrimaryCtxRetain", give_context},
      {"cuCtxGetCurrent", give_context},         {"cuDeviceGetAttribute", give_attribute},
      {"cuStreamIsCapturing", give_zero},        {"cuLaunchKernel", count_launch},
  };
  *function = do_nothing;
  for (size_t i = 0; i < sizeof special / sizeof *special; i++)
    if (strcmp(name, special[i].name) == 0)
      *function = special[i].function;
  if (found)
    *found = 0;
  return 0;
}

// The start of a DLTensor, and DLPack's C exchange table.
typedef struct {
  void *data;
  int32_t device_type, device_id;
} Tensor;

typedef struct {
  void *unchanged[5];
  int (*read)(void *object, Tensor *tensor);
  int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} Exchange;

static Exchange own, disguised;

static int read_as_cuda(void *object, Tensor *tensor) {
  int failed = own.read(object, tensor);
  tensor->device_type = DLPACK_CUDA;
  tensor->device_id = 0;
  return failed;
}

static int default_stream(int32_t device_type, int32_t device_id, void **stream) { return *stream = NULL, 0; }

Exchange *disguise(const Exchange *table) {
  disguised = own = *table;
  disguised.read = read_as_cuda;
  disguised.current_stream = default_stream;
  return &disguised;
}
