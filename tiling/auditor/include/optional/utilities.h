// The helpers of opbase. Many operators define their own under the same names, so this is not precompiled.
#pragma once

namespace Ops::Base {

template <class T>
T FloorDiv(T x, T y) {
    return y ? x / y : x;
}

template <class T>
T FloorAlign(T x, T unit) {
    return unit ? x / unit * unit : 0;
}

template <class T>
T CeilDiv(T x, T y) {
    return y ? x / y + (x % y && (x < 0) == (y < 0)) : x;
}

// Saturates.
template <class T>
T CeilAlign(T x, T unit) {
    T result;
    return __builtin_mul_overflow(CeilDiv(x, unit), unit, &result) ? std::numeric_limits<T>::max() : result;
}

template <class T>
bool IsFloatEqual(T a, T b) {
    return a == b || std::fabs(a - b) <= std::numeric_limits<T>::epsilon();
}

inline uint64_t LastPow2(uint64_t n) { return n ? uint64_t(1) << (63 - __builtin_clzll(n)) : 1; }

#define STANDIN_QUERY(name, answer)                                 \
    template <class Context>                                        \
    uint32_t name(const Context*) {                                 \
        platform_ascendc::PlatformAscendC chip(nullptr);            \
        uint64_t ub;                                                \
        chip.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub); \
        return answer;                                              \
    }

STANDIN_QUERY(GetAivCoreNum, chip.GetCoreNumAiv())
STANDIN_QUERY(GetAicCoreNum, chip.GetCoreNumAic())
STANDIN_QUERY(GetWorkspaceSize, chip.GetLibApiWorkSpaceSize())
STANDIN_QUERY(GetUbSize, ub)
STANDIN_QUERY(GetUbBlockSize, 32)
STANDIN_QUERY(GetVRegSize, 256)
STANDIN_QUERY(GetCacheLineSize, 256)
STANDIN_QUERY(GetSectorCacheLineSize, 128)
STANDIN_QUERY(GetNddmaDcacheSize, 8192)
STANDIN_QUERY(GetSimtMaxThreadNum, 2048)

template <class Rank, class Axis>
bool CheckAxisBounds(Rank rank, Axis axis) {
    return rank ? -int64_t(rank) <= int64_t(axis) && int64_t(axis) < int64_t(rank) : axis == 0;
}

void SetUnknownRank(gert::Shape& shape);
bool IsUnknownRank(const gert::Shape& shape);
void SetUnknownShape(int64_t rank, gert::Shape& shape);
bool IsUnknownShape(const gert::Shape& shape);

bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result);
bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result);
ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context);
ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs);
ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context);

bool standin_integers(const gert::Tensor* tensor, gert::Shape& values);
ge::graphStatus standin_reduce(const gert::Shape& shape, std::vector<int64_t> axes, bool keep,
                               gert::Shape& result);

template <class T>
ge::graphStatus ReduceDimsWithKeepDims(const gert::Shape* shape, const T* axes, int32_t count,
                                       gert::Shape* result) {
    return standin_reduce(*shape, std::vector<int64_t>(axes, axes + count), true, *result);
}

template <class T>
ge::graphStatus ReduceDimsWithoutKeepDims(const gert::Shape* shape, const T* axes, int32_t count,
                                          gert::Shape* result) {
    return standin_reduce(*shape, std::vector<int64_t>(axes, axes + count), false, *result);
}

template <class T>
ge::graphStatus ReduceDims(const gert::Shape* shape, const gert::Tensor* axes, int32_t count, bool keep,
                           gert::Shape* result) {
    const T* first = axes->GetData<T>();
    return standin_reduce(*shape, std::vector<int64_t>(first, first + count), keep, *result);
}

template <class T>
bool GetValueToShape(const gert::Tensor* tensor, gert::Shape& shape) {
    return standin_integers(tensor, shape);
}

template <class Context>
bool GetConstIntToShape(const Context* context, int64_t index, gert::Shape& shape) {
    return standin_integers(context->GetInputTensor(index), shape);
}

template <class Context, class T>
bool GetConstInt(const Context* context, int64_t index, T& value) {
    gert::Shape values;
    if (!GetConstIntToShape(context, index, values) || values.IsScalar()) return false;
    return value = T(values.GetDim(0)), true;
}

}  // namespace Ops::Base
