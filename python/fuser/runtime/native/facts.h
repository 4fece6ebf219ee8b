// Writes down everything about a call's arguments that the choice of a Program and its sizes can depend on.
#pragma once

#include "interpreter.h"

#include <stdbool.h>

// Larger calls take the Python path.
#define MAX_LEAVES 512
#define MAX_OBJECTS 256
#define MAX_KEY_WORDS 4096

typedef struct {
  PyObject *object; // A strong reference: another thread could empty a list while the kernels run.
  int64_t word;     // An array's address, an integer, the bits of a float as a double, or else 0.
  int64_t *sizes;   // An array's misalignment, shape and strides in bytes, or an integer's value.
  int rank;
  int64_t itemsize; // 0 unless it is an array.
} Leaf;

typedef struct {
  size_t key_length, size_count, leaf_count, object_count;
  PyObject *args, *kwargs;
  PyObject *forms; // How to take objects apart, as `Flattener.forms` says.
  PyObject *held; // If this is a list, it receives the objects that the key names by their address.
  uint64_t key[MAX_KEY_WORDS];  // The call's kind.
  int64_t sizes[MAX_KEY_WORDS]; // What a launch plan reads, which differs among calls of one kind.
  Leaf leaves[MAX_LEAVES]; // In the order of `flatten((args, kwargs))`.
  PyObject *objects[MAX_OBJECTS]; // Strong references to those that were taken apart.
} Facts;

// False, with no error set, for a call that a key cannot describe. Either way, `facts_release` must follow.
bool facts_gather(Facts *facts, PyObject *args, PyObject *kwargs, PyObject *forms, PyObject *held);
void facts_release(Facts *facts);
