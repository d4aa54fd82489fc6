// What CANN's log.h brings in from its logging library. No level is ever switched on.
#pragma once

#define DLOG_DEBUG 0
#define DLOG_INFO 1
#define DLOG_WARN 2
#define DLOG_ERROR 3

enum { OP = 63 };  // the module that operators log as

inline int32_t CheckLogLevel(int32_t, int32_t) { return 0; }
inline int32_t AlogCheckDebugLevel(uint32_t, int32_t) { return 0; }
