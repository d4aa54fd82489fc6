// The declaration of a templated key: which bits of the key give each template argument of the entry.
#pragma once

#include "graph/c_types.h"
#include "kernel_operator.h"

#define ASCENDC_TPL_1_BW 1
#define ASCENDC_TPL_2_BW 2
#define ASCENDC_TPL_4_BW 4
#define ASCENDC_TPL_8_BW 8
#define ASCENDC_TPL_UI_RANGE 0
#define ASCENDC_TPL_UI_LIST 1
#define ASCENDC_TPL_UI_MIX 2
#define ASCENDC_TPL_AIV_ONLY 0
#define ASCENDC_TPL_AIC_ONLY 1
#define ASCENDC_TPL_MIX_AIV_1_0 4
#define ASCENDC_TPL_MIX_AIC_1_0 5
#define ASCENDC_TPL_MIX_AIC_1_1 6
#define ASCENDC_TPL_MIX_AIC_1_2 7

// The engine reads these from the preprocessed text, as the vendor's build does. A declared field is its
// kind, its name, its width in bits and its values. A selection lists values for each name.
// clang-format off
#define STANDIN_TEXT(...) #__VA_ARGS__
#define STANDIN_EXPANDED_TEXT(...) STANDIN_TEXT(__VA_ARGS__)
#define ASCENDC_TPL_ARGS_DECL(op, ...) static_assert(true, "standin key " STANDIN_EXPANDED_TEXT(__VA_ARGS__));
#define ASCENDC_TPL_SEL(...) static_assert(true, "standin selection " STANDIN_EXPANDED_TEXT(__VA_ARGS__));
#define ASCENDC_TPL_ARGS_SEL(...) {__VA_ARGS__}
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) [index, name, bits, __VA_ARGS__]
#define ASCENDC_TPL_UINT_SEL(name, ...) [index, name, __VA_ARGS__]
#define ASCENDC_TPL_BOOL_DECL(name, ...) [value, name, 1]
#define ASCENDC_TPL_DTYPE_DECL(name, ...) [value, name, 8]
#define ASCENDC_TPL_DATATYPE_DECL(name, ...) [value, name, 8]
#define ASCENDC_TPL_FORMAT_DECL(name, ...) [value, name, 8]
#define ASCENDC_TPL_KERNEL_TYPE_DECL(name, ...) [value, name, 8]
#define ASCENDC_TPL_BOOL_SEL(name, ...) [value, name, __VA_ARGS__]
#define ASCENDC_TPL_DTYPE_SEL(name, ...) [value, name, __VA_ARGS__]
#define ASCENDC_TPL_DATATYPE_SEL(name, ...) [value, name, __VA_ARGS__]
#define ASCENDC_TPL_FORMAT_SEL(name, ...) [value, name, __VA_ARGS__]
#define ASCENDC_TPL_SHARED_KERNEL_TYPE_SEL(name, ...) [value, name, __VA_ARGS__]
// clang-format on
