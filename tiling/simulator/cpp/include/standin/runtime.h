// The runtime behind kernel_operator.h, and a main that runs one kernel of a shared library.
// Include it in one translation unit, with the generated standin_tables.h on the include path.
#pragma once

#include "runtime/copies.h"
#include "runtime/cube.h"
#include "runtime/gathers.h"
#include "runtime/lanewise.h"
#include "runtime/main.h"
#include "runtime/pointers.h"
#include "runtime/queues.h"
#include "runtime/reductions.h"
#include "runtime/rows.h"
#include "runtime/sorts.h"
#include "runtime/transposes.h"
