// The quick cases of writing.py, which decides the rest.
#pragma once

#include "facts.h"

// True only if no two of the array's elements share a byte, and its owner lets it be written.
bool is_writable(const Leaf *array);
// True only if the arrays have no byte in common.
bool are_apart(const Leaf *a, const Leaf *b);
bool are_one_view(const Leaf *a, const Leaf *b);
