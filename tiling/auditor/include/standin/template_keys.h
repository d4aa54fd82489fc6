// A tiling key that packs the template arguments of the kernel's entry, the first in the lowest bits.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <vector>

namespace standin {

struct KeyField {
    KeyField(int bits);                                            // stores the value itself
    KeyField(int bits, std::initializer_list<uint64_t> declared);  // stores its position among those declared
    int bits;
    std::vector<uint64_t> values;
};

uint64_t encode_key(const std::vector<KeyField>& fields, std::initializer_list<uint64_t> arguments);

}  // namespace standin

constexpr uint64_t INVALID_TILING_KEY = UINT64_MAX;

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

#define ASCENDC_TPL_DTYPE_DECL(...) ::standin::KeyField(8)
#define ASCENDC_TPL_DATATYPE_DECL(...) ::standin::KeyField(8)
#define ASCENDC_TPL_FORMAT_DECL(...) ::standin::KeyField(8)
#define ASCENDC_TPL_KERNEL_TYPE_DECL(...) ::standin::KeyField(8)
#define ASCENDC_TPL_BOOL_DECL(...) ::standin::KeyField(1)
#define ASCENDC_TPL_UINT_DECL(name, bits, ...) ::standin::KeyField(bits, {__VA_ARGS__})
#define ASCENDC_TPL_ARGS_DECL(op, ...) \
    static const std::vector<::standin::KeyField> standin_key_fields { __VA_ARGS__ }
#define ASCENDC_TPL_SEL(...)
#define GET_TPL_TILING_KEY(...) ::standin::encode_key(standin_key_fields, {__VA_ARGS__})
#define ASCENDC_TPL_SEL_PARAM(context, ...) (context)->SetTilingKey(GET_TPL_TILING_KEY(__VA_ARGS__))
