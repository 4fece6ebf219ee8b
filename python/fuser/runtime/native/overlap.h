// The quick cases of writing.py, which decides the rest.
#pragma once

#include "facts.h"

// True only if no two of the array's elements share a byte, and its owner lets it be written.
bool is_writable(const Leaf *array);
// True only if the arrays have no byte in common.
bool are_apart(const Leaf *a, const Leaf *b);
bool are_one_view(const Leaf *a, const Leaf *b);

// The addresses from an array's lowest byte up to its highest. Those of any other leaf are both 0.
typedef struct {
  int64_t start, end;
  bool is_written;
} Span;

Span span_of(const Leaf *leaf);
// True only if no span that is written meets another. It sorts them.
bool are_all_apart(Span *spans, size_t count);
