// kernel_operator.h has ListTensorDesc already.
#pragma once

#include "kernel_operator.h"
