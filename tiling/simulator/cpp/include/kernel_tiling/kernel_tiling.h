// Kernels include this out of habit. What the vendor declares here serves the host or the cube unit.
#pragma once

#include "kernel_operator.h"
