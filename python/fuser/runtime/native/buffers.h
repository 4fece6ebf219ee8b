// A bounded pool of 64-byte-aligned memory. Every function may be called from any thread, without the GIL.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct Block Block;

typedef struct {
  Block *newer, *older;
} Links;

struct Block {
  char *data;
  size_t size; // What the holder asked for.
  size_t capacity;
  char *mapping; // NULL where the block came from malloc.
  size_t mapped;
  int size_class; // Negative for one that the pool never keeps.
  Links links[2];
};

// For tests: which end of each new block touches a page that faults. The other end has a canary.
typedef enum { GUARD_NONE, GUARD_AFTER, GUARD_BEFORE } Guard;

void buffers_initialize(void);

// Gives NULL when memory runs out.
Block *block_acquire(size_t size);
// The same, but its release frees it at once, for other users of malloc.
Block *block_from_malloc(size_t size);
// Only the last user of a block releases it. NULL is ignored.
void block_release(Block *block);
// False if something wrote beside a guarded block.
bool block_is_intact(const Block *block);

void buffers_empty(void);
size_t buffers_idle_bytes(void);
// Frees idle blocks to fit the new cap, and gives the old one.
size_t buffers_set_cap(size_t cap);
void buffers_set_guard(Guard guard);
