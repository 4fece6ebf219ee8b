// Each thread starts on its own contiguous share of the blocks, so that repeated calls find their data in the
// same core's cache, and then takes chunks from the shares of the others. The caller is thread 0. It never
// waits for a worker to wake up: one that comes late finds its share done.
#include "workers.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#include "buffers.h"

// Long enough to span the Python between two calls in a loop, and short beside any other library's turn.
#define SPIN_NANOSECONDS 50000
// Waking a worker made a lone 1 MiB copy slower (31 against 25 us), and a 2 MiB one faster (51 against 58).
#define WORK_WORTH_WAKING ((int64_t)2 << 20)
// A chunk must dwarf the atomic that claims it, and be small enough for the threads to end together.
#define LEAST_WORK_PER_CHUNK ((int64_t)32 << 10)
#define MOST_CHUNKS_PER_SHARE 32

typedef struct {
  _Alignas(64) _Atomic int64_t next;
  int64_t end;
  Block *scratch;
} Share;

typedef struct {
  Kernel kernel;
  const int64_t *parameters;
  int64_t chunk;
  int threads;
  Share *shares;
} Job;

static struct {
  _Alignas(64) _Atomic uint64_t generation; // Counts the jobs posted.
  Job *_Atomic job;
  _Alignas(64) _Atomic int inside; // Workers that may be looking at `job`.
  _Atomic int asleep;
  _Alignas(64) pthread_mutex_t posting; // Held by the one caller whose job is posted; guards the next two.
  int started;
  int64_t last_finished;
  pthread_mutex_t sleeping;
  pthread_cond_t wake;
} pool;

static _Atomic int thread_limit = 1;
static OpenMP openmp;
static _Atomic bool openmp_usable;
static bool forked;

static int64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * (int64_t)1000000000 + time.tv_nsec;
}

static int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// On x86, streaming stores are not ordered by the usual atomics.
static void fence_stores(void) {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#else
  atomic_thread_fence(memory_order_release);
#endif
}

static void *scratch_of(const Share *share) { return share->scratch ? share->scratch->data : NULL; }

static void work_on(const Job *job, int thread) {
  if (thread >= job->threads)
    return;
  void *scratch = scratch_of(&job->shares[thread]);
  for (int step = 0; step < job->threads; step++) {
    Share *share = &job->shares[(thread + step) % job->threads];
    int64_t begin;
    while (share->next < share->end && (begin = atomic_fetch_add(&share->next, job->chunk)) < share->end)
      job->kernel(job->parameters, begin, min(begin + job->chunk, share->end), scratch);
  }
  fence_stores();
}

static void await_job_after(uint64_t seen) {
  for (int64_t deadline = now() + SPIN_NANOSECONDS; now() < deadline;)
    for (int spins = 0; spins < 16; spins++) {
      if (pool.generation != seen)
        return;
      relax();
    }
  pthread_mutex_lock(&pool.sleeping);
  pool.asleep++;
  while (pool.generation == seen)
    pthread_cond_wait(&pool.wake, &pool.sleeping);
  pool.asleep--;
  pthread_mutex_unlock(&pool.sleeping);
}

static void *worker_main(void *thread) {
  for (uint64_t seen = 0;;) {
    await_job_after(seen);
    seen = pool.generation;
    pool.inside++;
    const Job *job = pool.job;
    if (job)
      work_on(job, (int)(intptr_t)thread);
    pool.inside--;
  }
  return NULL;
}

// If the system refuses a thread, the others do its share.
static void start_workers(int count) {
  if (pool.started >= count)
    return;
  sigset_t all, old; // Signals belong to Python's own threads.
  sigfillset(&all);
  sigdelset(&all, SIGSEGV);
  sigdelset(&all, SIGBUS);
  pthread_sigmask(SIG_SETMASK, &all, &old);
  for (pthread_t thread; pool.started < count; pool.started++) {
    if (pthread_create(&thread, NULL, worker_main, (void *)(intptr_t)(pool.started + 1)) != 0)
      break;
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &old, NULL);
}

static void run_on_pool(Job *job, int64_t work) {
  if (pthread_mutex_trylock(&pool.posting) != 0) { // Another caller has the workers, so the cores are busy.
    work_on(job, 0);
    return;
  }
  start_workers(job->threads - 1);
  pool.job = job;
  pool.generation++;
  // A launch that closely follows another is likely one of a series, which repays the waking.
  if (pool.asleep && (work >= WORK_WORTH_WAKING || now() - pool.last_finished < SPIN_NANOSECONDS)) {
    pthread_mutex_lock(&pool.sleeping);
    pthread_mutex_unlock(&pool.sleeping);
    pthread_cond_broadcast(&pool.wake);
  }
  work_on(job, 0);
  pool.job = NULL;
  for (int64_t spins = 0; pool.inside; spins++) {
    if (spins < 4096)
      relax();
    else // The worker may be waiting for this very core.
      sched_yield();
  }
  pool.last_finished = now();
  pthread_mutex_unlock(&pool.posting);
}

static void openmp_body(void *job) { work_on(job, openmp.thread_number()); }

Outcome workers_run(const Task *task, const int64_t *parameters, bool prefer_openmp) {
  int threads = (int)min(min(thread_limit, task->blocks), task->work / WORK_PER_THREAD);
  if (threads > 1 && prefer_openmp && openmp.max_threads)
    threads = (int)min(threads, openmp.max_threads());
  bool use_openmp = prefer_openmp && openmp_usable;
  if (threads < 1)
    threads = 1;

  Outcome outcome = RUN_OK;
  Share shares[threads];
  int64_t each = task->blocks / threads, extra = task->blocks % threads;
  for (int thread = 0; thread < threads; thread++) {
    Share *share = &shares[thread];
    atomic_init(&share->next, thread * each + min(thread, extra));
    share->end = (thread + 1) * each + min(thread + 1, extra);
    share->scratch = task->scratch_bytes ? block_acquire((size_t)task->scratch_bytes) : NULL;
    if (task->scratch_bytes && !share->scratch)
      outcome = RUN_OUT_OF_MEMORY;
  }

  if (outcome == RUN_OK && threads == 1) {
    task->kernel(parameters, 0, task->blocks, scratch_of(shares));
    fence_stores();
  } else if (outcome == RUN_OK) {
    int64_t chunks = min(MOST_CHUNKS_PER_SHARE, task->work / threads / LEAST_WORK_PER_CHUNK);
    Job job = {task->kernel, parameters, (each + chunks - 1) / chunks, threads, shares};
    if (use_openmp) // Asking for fewer threads than its default would make the runtime end the rest.
      openmp.parallel(openmp_body, &job, 0, 0);
    else
      run_on_pool(&job, task->work);
  }

  for (int thread = 0; thread < threads; thread++) {
    if (!block_is_intact(shares[thread].scratch))
      outcome = RUN_OVERRUN;
    block_release(shares[thread].scratch);
  }
  return outcome;
}

void workers_set_threads(int threads) { thread_limit = (int)min(threads, MAX_THREADS); }

void workers_set_openmp(OpenMP runtime) {
  openmp = runtime;
  openmp_usable = runtime.parallel && !forked;
}

static void reset_pool(void) {
  pool.job = NULL;
  pool.inside = pool.asleep = pool.started = 0;
  pthread_mutex_init(&pool.posting, NULL);
  pthread_mutex_init(&pool.sleeping, NULL);
  pthread_cond_init(&pool.wake, NULL);
}

// A child has none of its parent's threads. Ours start again on demand; OpenMP would wait for its own forever.
static void after_fork_in_child(void) {
  forked = true;
  openmp_usable = false;
  reset_pool();
}

void workers_initialize(void) {
  reset_pool();
  pthread_atfork(NULL, NULL, after_fork_in_child);
}
