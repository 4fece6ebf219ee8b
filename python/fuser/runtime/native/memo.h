// A bounded hash table from the facts of a call to a prepared call. The GIL guards it.
#pragma once

#include "interpreter.h"

extern PyTypeObject MemoType;
