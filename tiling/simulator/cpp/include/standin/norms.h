// The vendor's high-level normalisations, and their gradients.
#pragma once

#include "rows.h"

namespace AscendC {

struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};
struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};
using NormalizePara = LayerNormPara;

enum class ReducePattern : uint32_t { AR, RA };
struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};
inline constexpr LayerNormConfig LNCFG_NORM;
inline constexpr NormalizeConfig NLCFG_NORM;

struct LayerNormGradShapeInfo {
    DataFormat dataFormat = DataFormat::ND;
};

}  // namespace AscendC

namespace standin {

// The operands of the runtime's `normalise`. Each function has some of them.
struct Norm {
    Ub dst, mean, variance, rstd, src, gamma, beta, residual;
};

inline void normalise(Site site, const char* name, Norm n, AscendC::LayerNormPara rows, double epsilon,
                      double factor = 1) {
    composite(site, name, {n.dst, n.mean, n.variance, n.rstd, n.src, n.gamma, n.beta, n.residual},
              {double(rows.aLength), double(rows.rLengthWithPadding), double(rows.rLength), epsilon, factor});
}

template <class Tiling>
AscendC::LayerNormPara rows_of(const Tiling& t) {
    return {t.bLength * t.sLength, t.originalHLength, t.hLength};
}

inline Ub unless(bool is_absent, Ub at) { return is_absent ? Ub() : at; }

}  // namespace standin

namespace AscendC {

// clang-format off
#define STANDIN_NORMS(...) \
    template <class T, auto...> \
    void RmsNorm(standin::Local<T> dst, standin::Local<T> src, standin::Local<T> gamma, __VA_ARGS__ \
                 standin::Same<T> epsilon, const RmsNormTiling& t, STANDIN_SITE) { \
        standin::normalise(site, "RmsNorm", {dst.at, {}, {}, {}, src.at, gamma.at}, standin::rows_of(t), epsilon); \
    } \
    template <class T, auto...> \
    void LayerNorm(standin::Local<T> dst, standin::Local<T> mean, standin::Local<T> variance, standin::Local<T> src, \
                   standin::Local<T> gamma, standin::Local<T> beta, __VA_ARGS__ standin::Same<T> epsilon, \
                   const LayerNormTiling& t, STANDIN_SITE) { \
        standin::normalise(site, "LayerNorm", {dst.at, mean.at, variance.at, {}, src.at, gamma.at, beta.at}, \
                           standin::rows_of(t), epsilon); \
    } \
    template <class U, class T, bool = false, LayerNormConfig config = LNCFG_NORM> \
    void LayerNorm(standin::Local<T> dst, standin::Local<float> mean, standin::Local<float> spread, \
                   standin::Local<T> src, standin::Local<U> gamma, standin::Local<U> beta, float epsilon, __VA_ARGS__ \
                   const LayerNormPara& rows, const LayerNormSeparateTiling&, STANDIN_SITE) { \
        standin::normalise(site, "LayerNorm", {dst.at, mean.at, standin::unless(config.isOutputRstd, spread.at), \
                           standin::unless(!config.isOutputRstd, spread.at), src.at, \
                           standin::unless(config.isNoGamma, gamma.at), standin::unless(config.isNoBeta, beta.at)}, \
                           rows, epsilon); \
    } \
    template <class U, class T, bool = false, NormalizeConfig config = NLCFG_NORM> \
    void Normalize(standin::Local<T> dst, standin::Local<float> rstd, standin::Local<float> mean, \
                   standin::Local<float> variance, standin::Local<T> src, standin::Local<U> gamma, \
                   standin::Local<U> beta, __VA_ARGS__ float epsilon, const NormalizePara& rows, STANDIN_SITE) { \
        standin::normalise(site, "Normalize", {dst.at, mean.at, variance.at, standin::unless(config.isOnlyOutput, rstd.at), \
                           src.at, standin::unless(config.isNoGamma, gamma.at), standin::unless(config.isNoBeta, beta.at)}, \
                           rows, epsilon); \
    } \
    /* The vendor's page calls the third result rstd, but its example expects the variance. */ \
    template <class T, auto...> \
    void DeepNorm(standin::Local<T> dst, standin::Local<T> mean, standin::Local<T> variance, standin::Local<T> src, \
                  standin::Local<T> residual, standin::Local<T> beta, standin::Local<T> gamma, __VA_ARGS__ \
                  standin::Same<T> alpha, standin::Same<T> epsilon, const DeepNormTiling& t, STANDIN_SITE) { \
        standin::normalise(site, "DeepNorm", {dst.at, mean.at, variance.at, {}, src.at, gamma.at, beta.at, residual.at}, \
                           standin::rows_of(t), epsilon, alpha); \
    } \
    template <class T, auto...> \
    void LayerNormGrad(standin::Local<T> dx, standin::Local<T> normed, standin::Local<T> dy, standin::Local<T> x, \
                       standin::Local<T> variance, standin::Local<T> mean, standin::Local<T> gamma, __VA_ARGS__ \
                       standin::Same<T> epsilon, const LayerNormGradTiling& t, LayerNormGradShapeInfo = {}, \
                       STANDIN_SITE) { \
        standin::composite(site, "LayerNormGrad", {dx.at, normed.at, dy.at, x.at, variance.at, mean.at, gamma.at}, \
                           {1.0 * t.bLength * t.sLength, 1.0 * t.hLength, 1.0 * t.originalHLength, epsilon}); \
    } \
    template <class T, auto...> \
    void LayerNormGradBeta(standin::Local<T> dgamma, standin::Local<T> dbeta, standin::Local<T> normed, \
                           standin::Local<T> dy, __VA_ARGS__ const LayerNormGradBetaTiling& t, STANDIN_SITE) { \
        standin::composite(site, "LayerNormGradBeta", {dgamma.at, dbeta.at, normed.at, dy.at}, \
                           {1.0 * t.bLength * t.sLength, 1.0 * t.hLength}); \
    }

STANDIN_BOTH_FORMS(STANDIN_NORMS)
// clang-format on

}  // namespace AscendC
