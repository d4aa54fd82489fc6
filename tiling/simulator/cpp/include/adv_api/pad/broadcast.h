// kernel_operator.h has Broadcast already, as the vendor's does.
#pragma once

#include "kernel_operator.h"
