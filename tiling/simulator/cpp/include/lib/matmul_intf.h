// A stand-in for the header of the vendor's Matmul object.
#pragma once

#include "kernel_operator.h"
#include "standin/matmul.h"
