// A stand-in for Ascend C's kernel_operator.h, with which g++ builds vector kernels for a CPU.
// Names and signatures follow the vendor's interface headers (asc-devkit 0da921b91, include/basic_api).
// The templates here only describe each call; standin/runtime.h, included once in a program, runs it.
#pragma once

#include "standin/arch3510.h"
#include "standin/arithmetic.h"
#include "standin/copies.h"
#include "standin/entry.h"
#include "standin/keywords.h"
#include "standin/library.h"
#include "standin/lists.h"
#include "standin/norms.h"
#include "standin/pipe.h"
#include "standin/reductions.h"
#include "standin/rows.h"
#include "standin/scalars.h"
#include "standin/selection.h"
#include "standin/slices.h"
#include "standin/system.h"
#include "standin/tiling.h"
#include "standin/transposes.h"
