#include "overlap.h"

static int64_t extent_of(const Leaf *array, int axis) { return array->sizes[1 + axis]; }

// The distance between neighbours on an axis, or 0 if there are none.
static int64_t step_of(const Leaf *array, int axis) {
  return extent_of(array, axis) > 1 ? llabs(array->sizes[1 + array->rank + axis]) : 0;
}

static bool is_empty(const Leaf *array) {
  for (int axis = 0; axis < array->rank; axis++)
    if (extent_of(array, axis) == 0)
      return true;
  return false;
}

static int64_t lowest_address(const Leaf *array) {
  int64_t address = array->word;
  for (int axis = 0; axis < array->rank; axis++)
    if (array->sizes[1 + array->rank + axis] < 0)
      address -= step_of(array, axis) * (extent_of(array, axis) - 1);
  return address;
}

// The bytes that the axes span together, leaving out those whose steps are multiples of a nonzero `period`.
static int64_t span_within(const Leaf *array, int64_t period) {
  int64_t span = array->itemsize;
  for (int axis = 0; axis < array->rank; axis++)
    if (!period || step_of(array, axis) % period)
      span += step_of(array, axis) * (extent_of(array, axis) - 1);
  return span;
}

bool is_writable(const Leaf *array) {
  if (PyArray_CheckExact(array->object)) {
    // NumPy marks the results of broadcast_arrays with a flag that its headers do not name.
    int flags = PyArray_FLAGS((PyArrayObject *)array->object);
    if (!(flags & NPY_ARRAY_WRITEABLE) || flags < 0)
      return false;
  }
  for (int axis = 0; axis < array->rank; axis++) {
    int64_t step = step_of(array, axis), below = array->itemsize;
    for (int other = 0; other < array->rank; other++)
      if (other != axis && step_of(array, other) <= step)
        below += step_of(array, other) * (extent_of(array, other) - 1);
    if (extent_of(array, axis) > 1 && step < below)
      return is_empty(array);
  }
  return true;
}

// Modulo a row's length, the left and the right half of a matrix are two runs that do not meet.
static bool are_apart_modulo(const Leaf *a, const Leaf *b, int64_t period) {
  int64_t distance = ((lowest_address(b) - lowest_address(a)) % period + period) % period;
  return span_within(a, period) <= distance && distance + span_within(b, period) <= period;
}

bool are_apart(const Leaf *a, const Leaf *b) {
  int64_t distance = lowest_address(b) - lowest_address(a);
  if (distance >= span_within(a, 0) || -distance >= span_within(b, 0) || is_empty(a) || is_empty(b))
    return true;
  for (int axis = 0; axis < a->rank; axis++)
    if (step_of(a, axis) && are_apart_modulo(a, b, step_of(a, axis)))
      return true;
  return false;
}

Span span_of(const Leaf *leaf) {
  if (!leaf->itemsize)
    return (Span){0};
  int64_t start = lowest_address(leaf);
  return (Span){.start = start, .end = start + span_within(leaf, 0)};
}

static int by_start(const void *a, const void *b) {
  int64_t first = ((const Span *)a)->start, second = ((const Span *)b)->start;
  return (first > second) - (first < second);
}

bool are_all_apart(Span *spans, size_t count) {
  qsort(spans, count, sizeof *spans, by_start);
  int64_t end_of_any = 0, end_of_written = 0;
  for (const Span *span = spans; span < spans + count; span++) {
    if (span->start < (span->is_written ? end_of_any : end_of_written))
      return false;
    if (span->end > end_of_any)
      end_of_any = span->end;
    if (span->is_written)
      end_of_written = span->end;
  }
  return true;
}

bool are_one_view(const Leaf *a, const Leaf *b) {
  return a->word == b->word && a->rank == b->rank && memcmp(a->sizes, b->sizes, 8 + 16 * (size_t)a->rank) == 0;
}
