// What CANN's host headers declare. It is precompiled, and put before every source of op_host/.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cfloat>
#include <cinttypes>
#include <climits>
#include <cmath>
#include <csignal>
#include <cstdarg>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "standin/contexts.h"
#include "standin/definition.h"
#include "standin/logging.h"
#include "standin/template_keys.h"

// Operators' sources rely on CANN's headers to bring these in.
namespace AscendC {}
using std::map;
using std::string;
using std::vector;
