// Finds the Program and the sizes for a call, from those of earlier calls. The GIL guards it.
#pragma once

#include "interpreter.h"

extern PyTypeObject MemoType;
