// Runs a plan on the CPU: allocates from the pool, launches on the workers, and makes the results.
#pragma once

#include "interpreter.h"

extern PyTypeObject CpuRunnerType;
