// Runs a kernel's blocks on several threads. Nothing here touches Python.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_THREADS 256

// The least work, in bytes moved, that is worth a thread that is already awake.
#define WORK_PER_THREAD ((int64_t)96 << 10)

typedef void (*Kernel)(const int64_t *parameters, int64_t begin, int64_t end, void *scratch);

typedef struct {
  Kernel kernel;
  int64_t blocks, scratch_bytes, work;
} Task;

typedef enum { RUN_OK, RUN_OUT_OF_MEMORY, RUN_OVERRUN } Outcome;

// The entry points of an OpenMP runtime: GOMP_parallel, its owner's limit on threads, and omp_get_thread_num.
// Without the first, only the limit applies.
typedef struct {
  void (*parallel)(void (*body)(void *), void *data, unsigned threads, unsigned flags);
  int (*max_threads)(void);
  int (*thread_number)(void);
} OpenMP;

void workers_initialize(void);
void workers_set_threads(int threads);
void workers_set_openmp(OpenMP runtime);

// Returns once all blocks have run and their stores are visible. With `prefer_openmp`, it borrows the threads
// of the OpenMP runtime, if one was set.
Outcome workers_run(const Task *task, const int64_t *parameters, bool prefer_openmp);
