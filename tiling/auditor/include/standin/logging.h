// Logging and check macros. An error is printed, since it says why the host refuses a shape.
#pragma once

#include <sstream>

#include "contexts.h"

namespace standin {

void log_error(const char* file, int line, const char* format, ...);

template <class... Parts>
void log_invalid(const char* file, int line, const char* what, const Parts&... parts) {
    std::ostringstream text;
    ((text << "; " << parts), ...);
    log_error(file, line, "invalid %s: %s", what, text.str().c_str() + 2);
}

}  // namespace standin

namespace Ops::Base {

std::string ToString(ge::DataType type);
std::string ToString(ge::Format format);
std::string ToString(const gert::Shape& shape);
std::string ToString(const std::vector<const gert::Shape*>& shapes);
inline const char* GetSafeStr(const char* text) { return text ? text : ""; }
inline const char* GetSafeStr(const std::string& text) { return text.c_str(); }
inline uint64_t GetTid() { return 0; }
template <class T>
std::string GetOpInfo(const T&) {
    return "";
}

}  // namespace Ops::Base

#define likely(x) (x)
#define unlikely(x) (x)
#define STANDIN_SILENT(...) ((void)0)
#define OP_LOGD STANDIN_SILENT
#define OP_LOGI STANDIN_SILENT
#define OP_LOGW STANDIN_SILENT
#define D_OP_LOGD STANDIN_SILENT
#define D_OP_LOGI STANDIN_SILENT
#define D_OP_LOGW STANDIN_SILENT
#define REPORT_INNER_ERR_MSG STANDIN_SILENT
#define STANDIN_ERROR(op, ...) ::standin::log_error(__FILE__, __LINE__, __VA_ARGS__)
#define OP_LOGE STANDIN_ERROR
#define D_OP_LOGE STANDIN_ERROR
#define OP_LOGE_WITHOUT_REPORT STANDIN_ERROR
#define OP_LOGE_LIBOPAPI_REPORT STANDIN_ERROR

#define OP_CHECK_IF(condition, log, leave) \
    do {                                   \
        if (condition) {                   \
            log;                           \
            leave;                         \
        }                                  \
    } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, STANDIN_ERROR(context, "%s is null", #pointer), return ge::GRAPH_FAILED)

#define STANDIN_INVALID(what, op, ...) ::standin::log_invalid(__FILE__, __LINE__, what, __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(...) STANDIN_INVALID("argument", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(...) STANDIN_INVALID("setting", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) STANDIN_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) STANDIN_INVALID("dtypes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) STANDIN_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) STANDIN_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) STANDIN_INVALID("formats", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) STANDIN_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) STANDIN_INVALID("list length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) STANDIN_INVALID("list length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(...) STANDIN_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) STANDIN_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) STANDIN_INVALID("ranks", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) STANDIN_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) STANDIN_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) STANDIN_INVALID("sizes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) STANDIN_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) STANDIN_INVALID("shapes", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) STANDIN_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) STANDIN_INVALID("stride", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(...) STANDIN_INVALID("tensor count", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) STANDIN_INVALID("tensor counts", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) STANDIN_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) STANDIN_INVALID("values", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) STANDIN_INVALID("value", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR(...) STANDIN_INVALID("attribute", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(...) STANDIN_INVALID("attribute size", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT(...) STANDIN_INVALID("input", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(...) STANDIN_INVALID("input dtype", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(...) STANDIN_INVALID("input format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(...) STANDIN_INVALID("input shape", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(...) STANDIN_INVALID("input size", __VA_ARGS__)
