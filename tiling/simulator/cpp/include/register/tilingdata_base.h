// The vendor's build turns these macros into a plain struct for the kernel. The engine does so too.
#pragma once

#include "kernel_operator.h"

#define BEGIN_TILING_DATA_DEF(...)
#define TILING_DATA_FIELD_DEF(...)
#define TILING_DATA_FIELD_DEF_ARR(...)
#define TILING_DATA_FIELD_DEF_STRUCT(...)
#define END_TILING_DATA_DEF
#define REGISTER_TILING_DATA_CLASS(...)
