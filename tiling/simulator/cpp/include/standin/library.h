// The vendor's high-level functions of single elements. Here each is one exact operation; on the chip most
// are polynomials, among which further template arguments choose.
#pragma once

#include "tensors.h"

namespace standin {
using Temporary = Local<uint8_t>;
}

namespace AscendC {

// Each function may be given a temporary, and a count. `whole` is the count where it is given none.
#define STANDIN_LIBRARY(Name, whole, operands, ...)                                                     \
    template <class T, bool = false, class... None, std::enable_if_t<sizeof...(None) == 0, int> = 0>    \
    void Name(standin::Local<T> dst, __VA_ARGS__, uint32_t count, None...) {                            \
        standin::library(standin::caller(), #Name, dst.at, {STANDIN_LIST operands}, nullptr,            \
                         int32_t(count));                                                               \
    }                                                                                                   \
    template <class T, auto...>                                                                         \
    void Name(standin::Local<T> dst, __VA_ARGS__, standin::Temporary temporary, uint32_t count,         \
              STANDIN_SITE) {                                                                           \
        standin::library(site, #Name, dst.at, {STANDIN_LIST operands}, &temporary.at, int32_t(count));  \
    }                                                                                                   \
    template <class T, auto...>                                                                         \
    void Name(standin::Local<T> dst, __VA_ARGS__, uint32_t count, STANDIN_SITE) {                       \
        standin::library(site, #Name, dst.at, {STANDIN_LIST operands}, nullptr, int32_t(count));        \
    }                                                                                                   \
    template <class T, auto...>                                                                         \
    void Name(standin::Local<T> dst, __VA_ARGS__, standin::Temporary temporary, STANDIN_SITE) {         \
        standin::library(site, #Name, dst.at, {STANDIN_LIST operands}, &temporary.at, whole.GetSize()); \
    }                                                                                                   \
    template <class T, auto...>                                                                         \
    void Name(standin::Local<T> dst, __VA_ARGS__, STANDIN_SITE) {                                       \
        standin::library(site, #Name, dst.at, {STANDIN_LIST operands}, nullptr, whole.GetSize());       \
    }
#define STANDIN_LIST(...) __VA_ARGS__
#define STANDIN_UNARY(Name) STANDIN_LIBRARY(Name, x, (x.at), standin::Local<T> x)
#define STANDIN_BINARY(Name) STANDIN_LIBRARY(Name, x, (x.at, y.at), standin::Local<T> x, standin::Local<T> y)
STANDIN_UNARY(Acos)
STANDIN_UNARY(Acosh)
STANDIN_UNARY(Asin)
STANDIN_UNARY(Asinh)
STANDIN_UNARY(Atan)
STANDIN_UNARY(Atanh)
STANDIN_UNARY(Ceil)
STANDIN_UNARY(Cos)
STANDIN_UNARY(Cosh)
STANDIN_UNARY(Digamma)
STANDIN_UNARY(Erf)
STANDIN_UNARY(Erfc)
STANDIN_UNARY(FasterGelu)
STANDIN_UNARY(FasterGeluV2)
STANDIN_UNARY(Floor)
STANDIN_UNARY(Frac)
STANDIN_UNARY(Gelu)
STANDIN_UNARY(Lgamma)
STANDIN_UNARY(Log)
STANDIN_UNARY(Log10)
STANDIN_UNARY(Log2)
STANDIN_UNARY(Rint)
STANDIN_UNARY(Round)
STANDIN_UNARY(Sigmoid)
STANDIN_UNARY(Sign)
STANDIN_UNARY(Silu)
STANDIN_UNARY(Sin)
STANDIN_UNARY(Sinh)
STANDIN_UNARY(Tan)
STANDIN_UNARY(Tanh)
STANDIN_UNARY(Trunc)
STANDIN_BINARY(Fmod)
STANDIN_BINARY(GeGLU)
STANDIN_BINARY(Hypot)
STANDIN_BINARY(Power)
STANDIN_BINARY(ReGlu)
STANDIN_BINARY(Xor)
STANDIN_LIBRARY(Power, x, (x.at, standin::scalar(y)), standin::Local<T> x, const standin::Same<T>& y)
STANDIN_LIBRARY(Power, y, (standin::scalar(x), y.at), const standin::Same<T>& x, standin::Local<T> y)
STANDIN_LIBRARY(SwiGLU, x, (x.at, y.at, standin::scalar(T(beta))), standin::Local<T> x, standin::Local<T> y,
                float beta)
#undef STANDIN_UNARY
#undef STANDIN_BINARY
#undef STANDIN_LIBRARY

// The 950's functions take their options first, and a count always.
#define STANDIN_COUNTED(Name, operands, ...)                                                           \
    template <auto..., class T, class U>                                                               \
    void Name(standin::Local<U> dst, __VA_ARGS__, uint32_t count, STANDIN_SITE) {                      \
        standin::library(site, #Name, dst.at, {STANDIN_LIST operands}, nullptr, int32_t(count));       \
    }                                                                                                  \
    template <auto..., class T, class U>                                                               \
    void Name(standin::Local<U> dst, __VA_ARGS__, standin::Temporary temporary, uint32_t count,        \
              STANDIN_SITE) {                                                                          \
        standin::library(site, #Name, dst.at, {STANDIN_LIST operands}, &temporary.at, int32_t(count)); \
    }
#define STANDIN_UNARY(Name) STANDIN_COUNTED(Name, (x.at), standin::Local<T> x)
#define STANDIN_BINARY(Name) STANDIN_COUNTED(Name, (x.at, y.at), standin::Local<T> x, standin::Local<T> y)
STANDIN_UNARY(BitwiseNot)
STANDIN_UNARY(IsFinite)
STANDIN_UNARY(IsInf)
STANDIN_UNARY(IsNan)
STANDIN_UNARY(LogicalNot)
STANDIN_BINARY(BitwiseAnd)
STANDIN_BINARY(BitwiseOr)
STANDIN_BINARY(BitwiseXor)
STANDIN_BINARY(LogicalAnd)
STANDIN_BINARY(LogicalOr)
STANDIN_BINARY(LogicalXor)
STANDIN_COUNTED(Fma, (x.at, y.at, z.at), standin::Local<T> x, standin::Local<T> y, standin::Local<T> z)
STANDIN_COUNTED(Clamp, (x.at, standin::scalar(low), standin::scalar(high)), standin::Local<T> x,
                standin::Same<T> low, standin::Same<T> high)
#undef STANDIN_UNARY
#undef STANDIN_BINARY
#undef STANDIN_COUNTED
#undef STANDIN_LIST

#define STANDIN_BOUND(Name)                                                                             \
    template <class T, auto...>                                                                         \
    void Name(standin::Local<T> dst, standin::Local<T> x, standin::Same<T> bound, uint32_t count,       \
              STANDIN_SITE) {                                                                           \
        standin::library(site, #Name, dst.at, {x.at, standin::scalar(bound)}, nullptr, int32_t(count)); \
    }                                                                                                   \
    template <class T, auto...>                                                                         \
    void Name(standin::Local<T> dst, standin::Local<T> x, standin::Temporary, standin::Same<T> bound,   \
              uint32_t count, STANDIN_SITE) {                                                           \
        Name(dst, x, bound, count, site);                                                               \
    }
STANDIN_BOUND(ClampMax)
STANDIN_BOUND(ClampMin)
#undef STANDIN_BOUND

template <class T, auto...>
void Swish(standin::Local<T> dst, standin::Local<T> x, uint32_t count, standin::Same<T> beta, STANDIN_SITE) {
    standin::library(site, "Swish", dst.at, {x.at, standin::scalar(beta)}, nullptr, int32_t(count));
}

template <class T, auto...>
void Exp(standin::Local<T> dst, standin::Local<T> x, standin::Temporary temporary, uint32_t count,
         STANDIN_SITE) {
    standin::library(site, "Exp", dst.at, {x.at}, &temporary.at, int32_t(count));
}

template <class T, class U, auto...>
void Axpy(standin::Local<T> dst, standin::Local<U> x, standin::Same<U> factor, standin::Temporary temporary,
          uint32_t count, STANDIN_SITE) {
    standin::library(site, "Axpy", dst.at, {x.at, standin::scalar(factor)}, &temporary.at, int32_t(count));
}

template <class T>
void Arange(standin::Local<T> dst, standin::Same<T> first, standin::Same<T> step, int32_t count,
            STANDIN_SITE) {
    standin::composite(site, "Arange", {dst.at}, {double(first), double(step), double(count)});
}

template <class T>
void ArithProgression(standin::Local<T> dst, standin::Same<T> first, standin::Same<T> step, int32_t count,
                      STANDIN_SITE) {
    Arange(dst, first, step, count, site);
}

#define STANDIN_OPTIONS(Name, ...)      \
    enum class Name##Algo{__VA_ARGS__}; \
    struct Name##Config {               \
        Name##Algo algo;                \
    };
STANDIN_OPTIONS(Erf, PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION)
STANDIN_OPTIONS(Sin, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
STANDIN_OPTIONS(Cos, POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION)
STANDIN_OPTIONS(Tanh, INTRINSIC, SUBSECTION_COMPENSATION)
STANDIN_OPTIONS(Power, INTRINSIC, DOUBLE_FLOAT_TECH)
STANDIN_OPTIONS(Div, INTRINSIC, DIFF_COMPENSATION, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_TRUE,
                PRECISION_0ULP_FTZ_FALSE, PRECISION_1ULP_FTZ_FALSE)
STANDIN_OPTIONS(Exp, INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE)
STANDIN_OPTIONS(Ln, INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE)
STANDIN_OPTIONS(Sqrt, INTRINSIC, FAST_INVERSE, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_FALSE,
                PRECISION_1ULP_FTZ_FALSE)
#undef STANDIN_OPTIONS

enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };
constexpr uint32_t FMOD_ITERATION_NUM_MAX = 11;
struct FmodConfig {
    FmodAlgo algo = FmodAlgo::NORMAL;
    uint32_t iterationNum = FMOD_ITERATION_NUM_MAX;
};

}  // namespace AscendC
