// The first touch of fresh pages can cost several times what a kernel does, so released blocks wait here for
// reuse. The least recently released are freed when the idle ones exceed the cap.
#include "buffers.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ALIGNMENT ((size_t)64)
#define HUGE_PAGE ((size_t)2 << 20)
// From this size, glibc maps each block afresh.
#define ALWAYS_MAPPED ((size_t)32 << 20)
// Eight sizes per power of two: rounding wastes at most an eighth, and a slowly growing result keeps its block.
#define CLASS_BITS 3
#define CLASS_COUNT (64 << CLASS_BITS)
#define CANARY 0xA5

typedef struct {
  Block *newest, *oldest;
} List;

// An idle block is on two lists at once.
enum { BY_CLASS, BY_AGE };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static List by_class[CLASS_COUNT], by_age;
static size_t idle_bytes, idle_cap;
static _Atomic Guard guard;

static size_t round_up(size_t value, size_t multiple) { return (value + multiple - 1) & ~(multiple - 1); }

static void push(List *list, Block *block, int which) {
  block->links[which] = (Links){.older = list->newest};
  *(list->newest ? &list->newest->links[which].newer : &list->oldest) = block;
  list->newest = block;
}

static void unlink_from(List *list, Block *block, int which) {
  Links links = block->links[which];
  *(links.newer ? &links.newer->links[which].older : &list->newest) = links.older;
  *(links.older ? &links.older->links[which].newer : &list->oldest) = links.newer;
}

static void take_idle(Block *block) {
  unlink_from(&by_class[block->size_class], block, BY_CLASS);
  unlink_from(&by_age, block, BY_AGE);
  idle_bytes -= block->capacity;
}

static void destroy(Block *block) {
  if (block->mapping)
    munmap(block->mapping, block->mapped);
  else
    free(block->data);
  free(block);
}

// Needs the lock.
static void shrink_to(size_t limit) {
  while (idle_bytes > limit) {
    Block *block = by_age.oldest;
    take_idle(block);
    destroy(block);
  }
}

static bool map(Block *block, size_t bytes) {
  block->mapped = bytes;
  block->mapping = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return block->mapping != MAP_FAILED;
}

static bool allocate(Block *block) {
  if (block->capacity < HUGE_PAGE)
    return posix_memalign((void **)&block->data, ALIGNMENT, block->capacity) == 0;
  size_t whole_pages = round_up(block->capacity, HUGE_PAGE);
  if (!map(block, whole_pages + HUGE_PAGE))
    return false;
  block->data = (char *)round_up((uintptr_t)block->mapping, HUGE_PAGE);
#ifdef MADV_HUGEPAGE
  madvise(block->data, block->capacity, MADV_HUGEPAGE);
#endif
  return true;
}

// The layout is: a guard page, canary, the data, canary, a guard page. The data starts as canary too, so that
// an element that no kernel writes cannot pass for the right answer.
static bool allocate_guarded(Block *block, Guard side) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = round_up(block->size, page);
  if (!map(block, inner + 2 * page))
    return false;
  char *start = block->mapping + page;
  memset(start, CANARY, inner);
  block->data = side == GUARD_BEFORE ? start : start + inner - round_up(block->size, ALIGNMENT);
  if (mprotect(block->mapping, page, PROT_NONE) == 0 && mprotect(start + inner, page, PROT_NONE) == 0)
    return true;
  munmap(block->mapping, block->mapped);
  return false;
}

static Block *create(size_t size, size_t capacity, int size_class, Guard side) {
  Block *block = malloc(sizeof *block);
  if (!block)
    return NULL;
  *block = (Block){.size = size, .capacity = capacity, .size_class = size_class};
  if (side == GUARD_NONE ? allocate(block) : allocate_guarded(block, side))
    return block;
  free(block);
  return NULL;
}

Block *block_acquire(size_t size) {
  if (size > SIZE_MAX / 4)
    return NULL;
  Guard side = guard;
  if (side != GUARD_NONE)
    return create(size, size, -1, side);

  size_t last = (size < ALIGNMENT ? ALIGNMENT : size) - 1;
  int shift = 63 - __builtin_clzll(last) - CLASS_BITS;
  int size_class = (shift << CLASS_BITS) + (int)(last >> shift);
  size_t capacity = ((last >> shift) + 1) << shift;

  pthread_mutex_lock(&lock);
  Block *block = by_class[size_class].newest;
  if (block) {
    take_idle(block);
    block->size = size;
  }
  pthread_mutex_unlock(&lock);
  if (block || (block = create(size, capacity, size_class, GUARD_NONE)))
    return block;
  buffers_empty();
  return create(size, capacity, size_class, GUARD_NONE);
}

Block *block_from_malloc(size_t size) {
  if (guard != GUARD_NONE)
    return block_acquire(size);
  Block *block = malloc(sizeof *block);
  if (!block)
    return NULL;
  *block = (Block){.size = size, .capacity = size, .size_class = -1};
  if (posix_memalign((void **)&block->data, ALIGNMENT, size ? size : 1) != 0) {
    free(block);
    return NULL;
  }
#ifdef MADV_HUGEPAGE
  size_t whole_pages = size & ~(HUGE_PAGE - 1);
  if (size >= ALWAYS_MAPPED)
    madvise((char *)round_up((uintptr_t)block->data, HUGE_PAGE), whole_pages - HUGE_PAGE, MADV_HUGEPAGE);
#endif
  return block;
}

void block_release(Block *block) {
  if (!block)
    return;
  pthread_mutex_lock(&lock);
  bool kept = block->size_class >= 0 && block->capacity <= idle_cap;
  if (kept) {
    push(&by_class[block->size_class], block, BY_CLASS);
    push(&by_age, block, BY_AGE);
    idle_bytes += block->capacity;
    shrink_to(idle_cap);
  }
  pthread_mutex_unlock(&lock);
  if (!kept)
    destroy(block);
}

static bool is_canary(const char *begin, const char *end) {
  for (; begin < end; begin++)
    if ((unsigned char)*begin != CANARY)
      return false;
  return true;
}

bool block_is_intact(const Block *block) {
  if (!block || block->size_class >= 0 || !block->mapping)
    return true;
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  return is_canary(block->mapping + page, block->data) &&
         is_canary(block->data + block->size, block->mapping + block->mapped - page);
}

void buffers_empty(void) {
  pthread_mutex_lock(&lock);
  shrink_to(0);
  pthread_mutex_unlock(&lock);
}

size_t buffers_idle_bytes(void) {
  pthread_mutex_lock(&lock);
  size_t bytes = idle_bytes;
  pthread_mutex_unlock(&lock);
  return bytes;
}

size_t buffers_set_cap(size_t cap) {
  pthread_mutex_lock(&lock);
  size_t old = idle_cap;
  shrink_to(idle_cap = cap);
  pthread_mutex_unlock(&lock);
  return old;
}

void buffers_set_guard(Guard side) { guard = side; }

static void before_fork(void) { pthread_mutex_lock(&lock); }
static void after_fork(void) { pthread_mutex_unlock(&lock); }

void buffers_initialize(void) {
  size_t eighth = (size_t)sysconf(_SC_PHYS_PAGES) / 8 * (size_t)sysconf(_SC_PAGESIZE), most = (size_t)1 << 30;
  idle_cap = eighth < most ? eighth : most;
  pthread_atfork(before_fork, after_fork, after_fork);
}
