// Instructions that work element by element, each in its count form and its mask-and-repeat form.
#pragma once

#include "tensors.h"

// The operands of the second form, with the strides of its parameter struct `p`.
#define STANDIN_STRIDED(name) {name.at, p.name##BlkStride, p.name##RepStride}

namespace AscendC {

#define STANDIN_UNARY(Name)                                                                       \
    template <class T>                                                                            \
    void Name(standin::Local<T> dst, standin::Local<T> src, const int32_t& count, STANDIN_SITE) { \
        standin::lanewise(site, #Name, dst.at, {src.at}, count);                                  \
    }                                                                                             \
    template <class T, bool isSetMask = true>                                                     \
    void Name(standin::Local<T> dst, standin::Local<T> src, standin::Mask mask, uint8_t repeats,  \
              const UnaryRepeatParams& p, STANDIN_SITE) {                                         \
        standin::lanewise(site, #Name, STANDIN_STRIDED(dst), {STANDIN_STRIDED(src)},              \
                          {mask, repeats, isSetMask});                                            \
    }

#define STANDIN_BINARY(Name, Source, ...)                                                                    \
    template <__VA_ARGS__>                                                                                   \
    void Name(standin::Local<T> dst, standin::Local<Source> src0, standin::Local<Source> src1,               \
              const int32_t& count, STANDIN_SITE) {                                                          \
        standin::lanewise(site, #Name, dst.at, {src0.at, src1.at}, count);                                   \
    }                                                                                                        \
    template <__VA_ARGS__, bool isSetMask = true>                                                            \
    void Name(standin::Local<T> dst, standin::Local<Source> src0, standin::Local<Source> src1,               \
              standin::Mask mask, uint8_t repeats, const BinaryRepeatParams& p, STANDIN_SITE) {              \
        standin::lanewise(site, #Name, STANDIN_STRIDED(dst), {STANDIN_STRIDED(src0), STANDIN_STRIDED(src1)}, \
                          {mask, repeats, isSetMask});                                                       \
    }

#define STANDIN_WITH_SCALAR(Name, Source, Value, ...)                                                        \
    template <__VA_ARGS__, bool isSetMask = true>                                                            \
    void Name(standin::Local<T> dst, standin::Local<Source> src, Value value, const int32_t& count,          \
              STANDIN_SITE) {                                                                                \
        standin::lanewise(site, #Name, dst.at, {src.at, standin::scalar(value)}, count);                     \
    }                                                                                                        \
    template <__VA_ARGS__, bool isSetMask = true>                                                            \
    void Name(standin::Local<T> dst, standin::Local<Source> src, Value value, standin::Mask mask,            \
              uint8_t repeats, const UnaryRepeatParams& p, STANDIN_SITE) {                                   \
        standin::lanewise(site, #Name, STANDIN_STRIDED(dst), {STANDIN_STRIDED(src), standin::scalar(value)}, \
                          {mask, repeats, isSetMask});                                                       \
    }

STANDIN_UNARY(Abs)
STANDIN_UNARY(Exp)
STANDIN_UNARY(Ln)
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
STANDIN_BINARY(MulAddDst, U, class T, class U)
STANDIN_WITH_SCALAR(Adds, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Maxs, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Mins, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(Muls, T, standin::Scalar<T>, class T)
STANDIN_WITH_SCALAR(LeakyRelu, T, const T&, class T)
STANDIN_WITH_SCALAR(ShiftLeft, T, const T&, class T)
STANDIN_WITH_SCALAR(ShiftRight, T, const T&, class T)
STANDIN_WITH_SCALAR(Axpy, U, const U&, class T, class U)
#undef STANDIN_UNARY
#undef STANDIN_BINARY
#undef STANDIN_WITH_SCALAR

template <class T>
void Duplicate(standin::Local<T> dst, const T& value, const int32_t& count, STANDIN_SITE) {
    standin::lanewise(site, "Duplicate", dst.at, {standin::scalar(value)}, count);
}

template <class T, bool isSetMask = true>
void Duplicate(standin::Local<T> dst, const T& value, standin::Mask mask, uint8_t repeats,
               uint16_t blockStride, uint8_t repeatStride, STANDIN_SITE) {
    standin::lanewise(site, "Duplicate", {dst.at, blockStride, repeatStride}, {standin::scalar(value)},
                      {mask, repeats, isSetMask});
}

template <class T>
void CreateVecIndex(LocalTensor<T> dst, const T& first, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "CreateVecIndex", dst.at, {standin::scalar(first)}, int32_t(count));
}

template <class T, class U>
void Cast(standin::Local<T> dst, standin::Local<U> src, const RoundMode& mode, uint32_t count, STANDIN_SITE) {
    standin::lanewise(site, "Cast", dst.at, {src.at}, int32_t(count), int(mode));
}

template <class T, class U, bool isSetMask = true>
void Cast(standin::Local<T> dst, standin::Local<U> src, const RoundMode& mode, standin::Mask mask,
          uint8_t repeats, const UnaryRepeatParams& p, STANDIN_SITE) {
    standin::lanewise(site, "Cast", STANDIN_STRIDED(dst), {STANDIN_STRIDED(src)}, {mask, repeats, isSetMask},
                      int(mode));
}

template <class T, bool isSetMask = true>
void ReduceSum(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, int32_t count,
               STANDIN_SITE) {
    standin::reduce(site, "ReduceSum", dst.at, src.at, work.at, count, false);
}

template <class T>
void ReduceMax(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, int32_t count,
               bool withIndex = false, STANDIN_SITE) {
    standin::reduce(site, "ReduceMax", dst.at, src.at, work.at, count, withIndex);
}

template <class T>
void ReduceMin(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> work, int32_t count,
               bool withIndex = false, STANDIN_SITE) {
    standin::reduce(site, "ReduceMin", dst.at, src.at, work.at, count, withIndex);
}

}  // namespace AscendC
