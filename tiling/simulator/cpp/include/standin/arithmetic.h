// Instructions that work element by element, each in its count form and its mask-and-repeat form.
#pragma once

#include "tensors.h"

// The operands of the second form, with the strides of its parameter struct `p`.
#define STANDIN_STRIDED(name) {name.at, p.name##BlkStride, p.name##RepStride}

namespace AscendC {

// Further template arguments choose among the chip's approximations, which the stand-in does not have.
// An overload without STANDIN_SITE has the vendor's very signature, for kernels that take its address.
#define STANDIN_UNARY(Name)                                                                            \
    template <class T, class... None, std::enable_if_t<sizeof...(None) == 0, int> = 0>                 \
    void Name(standin::Local<T> dst, standin::Local<T> src, const int32_t& count, None...) {           \
        standin::lanewise(standin::caller(), #Name, dst.at, {src.at}, count);                          \
    }                                                                                                  \
    template <class T, auto...>                                                                        \
    void Name(standin::Local<T> dst, standin::Local<T> src, const int32_t& count, STANDIN_SITE) {      \
        standin::lanewise(site, #Name, dst.at, {src.at}, count);                                       \
    }                                                                                                  \
    template <class T, bool isSetMask = true, auto...>                                                 \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Mask mask, standin::Byte repeats, \
              const UnaryRepeatParams& p, STANDIN_SITE) {                                              \
        standin::lanewise(site, #Name, STANDIN_STRIDED(dst), {STANDIN_STRIDED(src)},                   \
                          {mask, repeats, isSetMask});                                                 \
    }

#define STANDIN_BINARY(Name, Source, ...)                                                                    \
    template <__VA_ARGS__, class... None, std::enable_if_t<sizeof...(None) == 0, int> = 0>                   \
    void Name(standin::Local<T> dst, standin::Local<Source> src0, standin::Local<Source> src1,               \
              const int32_t& count, None...) {                                                               \
        standin::lanewise(standin::caller(), #Name, dst.at, {src0.at, src1.at}, count);                      \
    }                                                                                                        \
    template <__VA_ARGS__, auto...>                                                                          \
    void Name(standin::Local<T> dst, standin::Local<Source> src0, standin::Local<Source> src1,               \
              const int32_t& count, STANDIN_SITE) {                                                          \
        standin::lanewise(site, #Name, dst.at, {src0.at, src1.at}, count);                                   \
    }                                                                                                        \
    template <__VA_ARGS__, class M, class R,                                                                 \
              std::enable_if_t<std::is_same_v<void(M, R), void(uint64_t, uint8_t)>, int> = 0>                \
    void Name(standin::Local<T> dst, standin::Local<Source> src0, standin::Local<Source> src1, M mask,       \
              R repeats, const BinaryRepeatParams& p) {                                                      \
        standin::lanewise(standin::caller(), #Name, STANDIN_STRIDED(dst),                                    \
                          {STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)}, {mask, repeats, true});            \
    }                                                                                                        \
    template <__VA_ARGS__, bool isSetMask = true, auto...>                                                   \
    void Name(standin::Local<T> dst, standin::Local<Source> src0, standin::Local<Source> src1,               \
              standin::Mask mask, standin::Byte repeats, const BinaryRepeatParams& p, STANDIN_SITE) {        \
        standin::lanewise(site, #Name, STANDIN_STRIDED(dst), {STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)}, \
                          {mask, repeats, isSetMask});                                                       \
    }

#define STANDIN_WITH_SCALAR(Name, Source, Value, ...)                                                        \
    template <__VA_ARGS__, class... None, std::enable_if_t<sizeof...(None) == 0, int> = 0>                   \
    void Name(standin::Local<T> dst, standin::Local<Source> src, Value value, const int32_t& count,          \
              None...) {                                                                                     \
        standin::lanewise(standin::caller(), #Name, dst.at, {src.at, standin::scalar(value)}, count);        \
    }                                                                                                        \
    template <__VA_ARGS__, bool isSetMask = true, auto...>                                                   \
    void Name(standin::Local<T> dst, standin::Local<Source> src, Value value, const int32_t& count,          \
              STANDIN_SITE) {                                                                                \
        standin::lanewise(site, #Name, dst.at, {src.at, standin::scalar(value)}, count);                     \
    }                                                                                                        \
    template <__VA_ARGS__, bool isSetMask = true, auto...>                                                   \
    void Name(standin::Local<T> dst, standin::Local<Source> src, Value value, standin::Mask mask,            \
              standin::Byte repeats, const UnaryRepeatParams& p, STANDIN_SITE) {                             \
        standin::lanewise(site, #Name, STANDIN_STRIDED(dst), {STANDIN_STRIDED(src), standin::scalar(value)}, \
                          {mask, repeats, isSetMask});                                                       \
    }

STANDIN_UNARY(Abs)
STANDIN_UNARY(Exp)
STANDIN_UNARY(Ln)
STANDIN_UNARY(Neg)
STANDIN_UNARY(Not)
STANDIN_UNARY(Reciprocal)
STANDIN_UNARY(Relu)
STANDIN_UNARY(Rsqrt)
STANDIN_UNARY(Sqrt)
STANDIN_BINARY(Add, T, class T)
STANDIN_BINARY(And, T, class T)
STANDIN_BINARY(Div, T, class T)
STANDIN_BINARY(Max, T, class T)
STANDIN_BINARY(Min, T, class T)
STANDIN_BINARY(Mul, T, class T)
STANDIN_BINARY(Or, T, class T)
STANDIN_BINARY(Sub, T, class T)
STANDIN_BINARY(AbsSub, T, class T)
STANDIN_BINARY(AddRelu, T, class T)
STANDIN_BINARY(FusedAbsSub, T, class T)
STANDIN_BINARY(FusedMulAdd, T, class T)
STANDIN_BINARY(FusedMulAddRelu, T, class T)
STANDIN_BINARY(MulAddRelu, T, class T)
STANDIN_BINARY(Prelu, T, class T)
STANDIN_BINARY(SubRelu, T, class T)
STANDIN_BINARY(AddReluCast, U, class T, class U)
STANDIN_BINARY(ExpSub, U, class T, class U)
STANDIN_BINARY(FusedExpSub, U, class T, class U)
STANDIN_BINARY(MulCast, U, class T, class U)
STANDIN_BINARY(SubReluCast, U, class T, class U)
STANDIN_BINARY(MulAddDst, U, class T, class U)
STANDIN_WITH_SCALAR(Adds, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Maxs, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Mins, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Muls, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(LeakyRelu, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(ShiftLeft, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(ShiftRight, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Ands, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Divs, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Ors, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Subs, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Axpy, U, const U&, class T, class U)
#undef STANDIN_UNARY
#undef STANDIN_BINARY
#undef STANDIN_WITH_SCALAR

#if __NPU_ARCH__ == 3510
// On the 950 the scalar may come first.
#define STANDIN_SCALAR_FIRST(Name)                                                                   \
    template <class T, auto...>                                                                      \
    void Name(standin::Local<T> dst, standin::Scalar<T> value, standin::Local<T> src, int32_t count, \
              STANDIN_SITE) {                                                                        \
        standin::lanewise(site, #Name, dst.at, {standin::scalar(value), src.at}, count);             \
    }
STANDIN_SCALAR_FIRST(Adds)
STANDIN_SCALAR_FIRST(Divs)
STANDIN_SCALAR_FIRST(Maxs)
STANDIN_SCALAR_FIRST(Mins)
STANDIN_SCALAR_FIRST(Muls)
STANDIN_SCALAR_FIRST(Subs)
#undef STANDIN_SCALAR_FIRST

template <class T, class U>
void ShiftLeft(standin::Local<T> dst, standin::Local<T> src, standin::Local<U> places, int32_t count,
               STANDIN_SITE) {
    standin::lanewise(site, "ShiftLeft", dst.at, {src.at, places.template ReinterpretCast<T>().at}, count);
}

template <class T, class U>
void ShiftRight(standin::Local<T> dst, standin::Local<T> src, standin::Local<U> places, int32_t count,
                STANDIN_SITE) {
    standin::lanewise(site, "ShiftRight", dst.at, {src.at, places.template ReinterpretCast<T>().at}, count);
}

template <class T, RoundMode mode>
void Truncate(standin::Local<T> dst, standin::Local<T> src, uint32_t count, STANDIN_SITE) {
    const char* name = mode == RoundMode::CAST_FLOOR   ? "Floor"
                       : mode == RoundMode::CAST_CEIL  ? "Ceil"
                       : mode == RoundMode::CAST_TRUNC ? "Trunc"
                                                       : "Rint";
    standin::lanewise(site, name, dst.at, {src.at}, int32_t(count));
}
#endif

template <class T, bool isSetMask = true>
void ShiftRight(standin::Local<T> dst, standin::Local<T> src, standin::Scalar<T> places, standin::Mask mask,
                standin::Byte repeats, const UnaryRepeatParams& p, bool rounds, STANDIN_SITE) {
    standin::lanewise(site, rounds ? "ShiftRightRounded" : "ShiftRight", STANDIN_STRIDED(dst),
                      {STANDIN_STRIDED(src), standin::scalar(places)}, {mask, repeats, isSetMask});
}

template <class T>
void Duplicate(standin::Local<T> dst, const T& value, int32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Duplicate", dst.at, {standin::scalar(value)}, count);
}

template <class T, bool isSetMask = true>
void Duplicate(standin::Local<T> dst, const T& value, standin::Mask mask, standin::Byte repeats,
               uint16_t blockStride, standin::Byte repeatStride, STANDIN_SITE) {
    standin::lanewise(site, "Duplicate", {dst.at, blockStride, repeatStride}, {standin::scalar(value)},
                      {mask, repeats, isSetMask});
}

template <class T>
void CreateVecIndex(LocalTensor<T> dst, const T& first, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "CreateVecIndex", dst.at, {standin::scalar(first)}, int32_t(count));
}

template <class T>
void CreateVecIndex(standin::Local<T> dst, const T& first, standin::Mask mask, standin::Byte repeats,
                    uint16_t blockStride, standin::Byte repeatStride, STANDIN_SITE) {
    standin::lanewise(site, "CreateVecIndex", {dst.at, blockStride, repeatStride}, {standin::scalar(first)},
                      {mask, repeats, true});
}

template <class T, class U>
void Cast(standin::Local<T> dst, standin::Local<U> src, const RoundMode& mode, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Cast", dst.at, {src.at}, int32_t(count), int(mode));
}

template <class T, class U, bool isSetMask = true>
void Cast(standin::Local<T> dst, standin::Local<U> src, const RoundMode& mode, standin::Mask mask,
          standin::Byte repeats, const UnaryRepeatParams& p, STANDIN_SITE) {
    standin::lanewise(site, "Cast", STANDIN_STRIDED(dst), {STANDIN_STRIDED(src)}, {mask, repeats, isSetMask},
                      int(mode));
}

}  // namespace AscendC
