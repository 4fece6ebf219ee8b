// Follows a plan's instructions, which control.py defines, on behalf of a target.
#pragma once

#include "plan.h"

enum { ALLOCATE, RELEASE, LAUNCH, SWAP, START, LEAVE_AT, LEAVE_UNLESS, COMPUTE, REPEAT };

typedef struct {
  int64_t op, first, second, third, rest[2];
} Instruction;

// Each function that gives a bool gives false to end the call.
typedef struct {
  bool (*allocate)(void *run, int64_t buffer);
  bool (*release)(void *run, int64_t buffer);
  bool (*launch)(void *run, int64_t launch, const int64_t *cells);
  void (*swap)(void *run, int64_t a, int64_t b);
  bool (*read_flag)(void *run, int64_t buffer, bool *flag);
  bool (*may_go_on)(void *run); // Asked after each iteration.
} Target;

// It is inlined with a constant `target`, whose functions are then called directly.
static inline __attribute__((always_inline)) void follow_plan(const Plan *plan, const int64_t *sizes, Target target,
                                                              void *run) {
  int64_t cells[plan->cells.count + 1];
  memcpy(cells, sizes + plan->size_count - plan->cells.count, 8 * (size_t)plan->cells.count);
  const Instruction *code = (const Instruction *)plan->instructions.at;
  const Instruction *end = (const Instruction *)(plan->instructions.at + plan->instructions.count);
  bool goes_on = true, flag = false;
  for (const Instruction *next = code; goes_on && next < end;) {
    const Instruction *at = next++;
    switch (at->op) {
    case ALLOCATE: goes_on = target.allocate(run, at->first); break;
    case RELEASE: goes_on = target.release(run, at->first); break;
    case LAUNCH: goes_on = target.launch(run, at->first, cells); break;
    case SWAP: target.swap(run, at->first, at->second); break;
    case START: cells[at->first] = 0; break;
    case LEAVE_AT: next = cells[at->first] < cells[at->second] ? next : code + at->third; break;
    case LEAVE_UNLESS:
      goes_on = target.read_flag(run, at->first, &flag);
      next = flag ? next : code + at->third;
      break;
    case COMPUTE:
      cells[at->first] = plan_recompute(at->second, cells[at->third], cells[at->rest[0]], cells[at->rest[1]]);
      break;
    case REPEAT:
      cells[at->first]++;
      next = code + at->second;
      goes_on = target.may_go_on(run);
      break;
    }
  }
}

#define EXCHANGE(array, a, b)                                                                                      \
  do {                                                                                                             \
    __typeof__(*(array)) held = (array)[a];                                                                        \
    (array)[a] = (array)[b];                                                                                       \
    (array)[b] = held;                                                                                             \
  } while (0)
