// The forms that only the 950 has: a tensor's first element as the scalar, and interleaving.
#pragma once

#include "tensors.h"

#if __NPU_ARCH__ == 3510
namespace AscendC {

struct BinaryDefaultType {};
struct BinaryConfig {
    int8_t scalarTensorIndex = 1;
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;

}  // namespace AscendC

namespace standin {

inline void with_element(Site site, const char* name, Ub dst, Ub src0, Ub src1, AscendC::BinaryConfig config,
                         int32_t count, int mode = 0) {
    if (config.scalarTensorIndex) lanewise(site, name, dst, {src0, element(site, name, src1)}, count, mode);
    else lanewise(site, name, dst, {element(site, name, src0), src1}, count, mode);
}

}  // namespace standin

namespace AscendC {

#define STANDIN_WITH_ELEMENT(Name)                                                                  \
    template <class = void, bool = true, BinaryConfig config = DEFAULT_BINARY_CONFIG, class T>      \
    void Name(standin::Local<T> dst, standin::Local<T> src0, standin::Local<T> src1, int32_t count, \
              STANDIN_SITE) {                                                                       \
        standin::with_element(site, #Name, dst.at, src0.at, src1.at, config, count);                \
    }
STANDIN_WITH_ELEMENT(Adds)
STANDIN_WITH_ELEMENT(Ands)
STANDIN_WITH_ELEMENT(Divs)
STANDIN_WITH_ELEMENT(Maxs)
STANDIN_WITH_ELEMENT(Mins)
STANDIN_WITH_ELEMENT(Muls)
STANDIN_WITH_ELEMENT(Ors)
STANDIN_WITH_ELEMENT(Subs)
#undef STANDIN_WITH_ELEMENT

template <class = void, class = void, bool = true, BinaryConfig config = DEFAULT_BINARY_CONFIG, class T,
          class U>
void Compares(standin::Local<U> dst, standin::Local<T> src0, standin::Local<T> src1, CMPMODE mode,
              uint32_t count, STANDIN_SITE) {
    standin::with_element(site, "Compares", dst.at, src0.at, src1.at, config, count, int(mode));
}

template <class, class U, BinaryConfig config, class T>
void Select(standin::Local<T> dst, standin::Local<U> bits, standin::Local<T> src0, standin::Local<T> src1,
            SELMODE mode, uint32_t count, STANDIN_SITE) {
    standin::Operand sources[] = {src0.at, src1.at}, &scalar = sources[config.scalarTensorIndex];
    scalar = standin::element(site, "Select", scalar.at);
    standin::lanewise(site, "Select", dst.at, {bits.at, sources[0], sources[1]}, int32_t(count), int(mode));
}

template <class T>
void Duplicate(standin::Local<T> dst, standin::Local<T> src, int32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Duplicate", dst.at, {standin::element(site, "Duplicate", src.at)}, count);
}

template <class T>
void Interleave(standin::Local<T> dst0, standin::Local<T> dst1, standin::Local<T> src0,
                standin::Local<T> src1, int32_t count, STANDIN_SITE) {
    standin::composite(site, "Interleave", {dst0.at, dst1.at, src0.at, src1.at}, {double(count)});
}

template <class T>
void DeInterleave(standin::Local<T> dst0, standin::Local<T> dst1, standin::Local<T> src0,
                  standin::Local<T> src1, int32_t count, STANDIN_SITE) {
    standin::composite(site, "DeInterleave", {dst0.at, dst1.at, src0.at, src1.at}, {double(count)});
}

template <class T>
void DeInterleave(standin::Local<T> dst0, standin::Local<T> dst1, standin::Local<T> src, int32_t count,
                  STANDIN_SITE) {
    standin::composite(site, "DeInterleave", {dst0.at, dst1.at, src.at, {}}, {double(count / 2)});
}

}  // namespace AscendC
#endif
