// The Matmul object, in a kernel that runs on cube cores alone, with ND matrices in GM.
// Names and signatures follow the vendor's (asc-devkit 0da921b91, include/adv_api/matmul).
#pragma once

#include "cube.h"
#include "pipe.h"

#ifdef ASCENDC_CUBE_ONLY
#undef ASCEND_IS_AIV
#undef ASCEND_IS_AIC
#undef ASCEND_IS_NOT_AIV
#undef ASCEND_IS_NOT_AIC
#define ASCEND_IS_AIV constexpr(false)
#define ASCEND_IS_AIC constexpr(true)
#define ASCEND_IS_NOT_AIV constexpr(true)
#define ASCEND_IS_NOT_AIC constexpr(false)
#define __cube__
#endif

using AscendC::tiling::TCubeTiling;

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };

// A template changes how the object moves data, and never the result.
struct MatmulConfig {
    bool intrinsicsCheck = false, enUnitFlag = false;
};

template <class... Others>
constexpr MatmulConfig GetMDLConfig(bool intrinsicsLimit = false, Others...) {
    return {intrinsicsLimit};
}

template <class... Others>
constexpr MatmulConfig GetNormalConfig(bool intrinsicsLimit = false, Others...) {
    return {intrinsicsLimit};
}

constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig();

namespace AscendC {

template <TPosition POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false>
struct MatmulType {
    static_assert(POSITION == TPosition::GM && FORMAT == CubeFormat::ND,
                  "Matmul takes ND matrices in GM here");
    using T = TYPE;
    static constexpr bool isTrans = ISTRANS;
};

template <class A, class B, class C, class BIAS = C, const auto& CONFIG = CFG_NORM>
class MatmulImpl {
public:
    void Init(const TCubeTiling* tiling, TPipe* = nullptr) {
        piece_ = {*tiling}, piece_.result_pitch = tiling->N;
        SetSingleShape(tiling->singleCoreM, tiling->singleCoreN, tiling->singleCoreK);
    }
    void SetSubBlockIdx(uint8_t) {}

    void SetOrgShape(int m, int n, int k) { SetOrgShape(m, n, k, k); }
    void SetOrgShape(int m, int n, int ka, int kb, int kc = 0) {
        piece_.tiling.M = m, piece_.tiling.N = n, piece_.tiling.Ka = ka, piece_.tiling.Kb = kb;
        piece_.result_pitch = kc ? kc : n;
    }
    void SetSingleShape(int m, int n, int k) { SetTail(m, n, k); }
    void SetTail(int m = -1, int n = -1, int k = -1) {
        if (m != -1) piece_.rows = m;
        if (n != -1) piece_.columns = n;
        if (k != -1) piece_.k = k;
    }

    void SetTensorA(const GlobalTensor<typename A::T>& a, bool isTransposeA = false, STANDIN_SITE) {
        piece_.a = operand<A>(site, a.at, isTransposeA);
    }
    void SetTensorB(const GlobalTensor<typename B::T>& b, bool isTransposeB = false, STANDIN_SITE) {
        piece_.b = operand<B>(site, b.at, isTransposeB);
    }
    void SetBias(const GlobalTensor<typename BIAS::T>& bias) { piece_.bias = bias.at; }
    void DisableBias() { piece_.bias = {}; }
    void ClearBias() { DisableBias(); }

    template <bool sync = true>
    bool Iterate(bool enPartialSum = false, STANDIN_SITE) {
        if (enPartialSum) standin::not_modelled(site, "the partial sums of Matmul");
        return standin::next_block(site, piece_);
    }
    template <bool sync = true>
    void GetTensorC(const GlobalTensor<typename C::T>& c, uint8_t enAtomic = 0,
                    bool enSequentialWrite = false, STANDIN_SITE) {
        if (enAtomic > 1) standin::not_modelled(site, "the atomic maximum or minimum of Matmul");
        standin::store_block(site, piece_, c.at, enAtomic, enSequentialWrite);
    }
    template <bool sync = true>
    void IterateAll(const GlobalTensor<typename C::T>& c, uint8_t enAtomic = 0, STANDIN_SITE) {
        while (Iterate(false, site)) GetTensorC(c, enAtomic, false, site);
    }
    void End() {}

private:
    template <class TYPE>
    standin::CubeOperand operand(standin::Site site, standin::Gm at, bool is_transposed) {
        if (is_transposed && !TYPE::isTrans)
            standin::report_fault(site, "instruction_limit",
                                  "a transposed matrix needs ISTRANS in its MatmulType");
        piece_.block = standin::NONE;
        return {at, is_transposed};
    }

    standin::CubePiece piece_;
};

#ifdef ASCENDC_CUBE_ONLY  // without it, the vector cores send their calls to a cube core
template <class A, class B, class C, class BIAS = C, const auto& CONFIG = CFG_NORM>
using Matmul = MatmulImpl<A, B, C, BIAS, CONFIG>;
#endif

inline void InitCurObj(TPipe*) {}

template <class Object, class... Others>
void InitCurObj(TPipe* pipe, Object& object, const TCubeTiling* tiling, Others&&... others) {
    object.Init(tiling, pipe), InitCurObj(pipe, others...);
}

}  // namespace AscendC

namespace matmul = AscendC;

#define REGIST_MATMUL_OBJ(pipe, workspace, ...) AscendC::InitCurObj(pipe, __VA_ARGS__)
