// What shape inference and tiling are called with, and how they are registered.
#pragma once

#include "platform.h"
#include "tiling_data.h"

namespace gert {

struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return standin_start; }
    size_t GetInstanceNum() const { return standin_count; }
    size_t standin_start, standin_count;
};

struct RuntimeAttrs {
    size_t GetAttrNum() const;
    template <class T>
    const T* GetAttrPointer(size_t index) const {
        return static_cast<const T*>(at(index));
    }
    const int64_t* GetInt(size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(size_t index) const { return GetAttrPointer<char>(index); }
    auto GetListInt(size_t index) const { return GetAttrPointer<TypedContinuousVector<int64_t>>(index); }
    auto GetListFloat(size_t index) const { return GetAttrPointer<TypedContinuousVector<float>>(index); }
    auto GetListListInt(size_t index) const { return GetAttrPointer<ContinuousVectorVector>(index); }

private:
    const void* at(size_t index) const;
};

// An `index` counts the tensors that are present. A `parameter` counts those of the definition, where a
// list is one and an absent input keeps its place.
struct ComputeNodeInfo {
    const char* GetNodeName() const;
    const char* GetNodeType() const;
    const RuntimeAttrs* GetAttrs() const;
    size_t GetInputsNum() const;
    size_t GetOutputsNum() const;
    size_t GetIrInputsNum() const;
    size_t GetIrOutputsNum() const;
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t parameter) const;
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t parameter) const;
    const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const;
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const;
};

#define STANDIN_INPUT_QUERIES(Result, What)                                                               \
    Result GetInput##What(size_t index) const;                                                            \
    Result GetDynamicInput##What(size_t parameter, size_t position) const;                                \
    Result GetOptionalInput##What(size_t parameter) const { return GetDynamicInput##What(parameter, 0); } \
    Result GetRequiredInput##What(size_t parameter) const { return GetDynamicInput##What(parameter, 0); }

struct ExtendedKernelContext : ComputeNodeInfo {
    STANDIN_INPUT_QUERIES(const CompileTimeTensorDesc*, Desc)
    STANDIN_INPUT_QUERIES(const Tensor*, Tensor)
    const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return GetOutputTdInfo(index); }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
    size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
    auto GetIrInputInstanceInfo(size_t parameter) const { return GetInputInstanceInfo(parameter); }
    auto GetIrOutputInstanceInfo(size_t parameter) const { return GetOutputInstanceInfo(parameter); }
};

struct InferShapeContext : ExtendedKernelContext {
    STANDIN_INPUT_QUERIES(const Shape*, Shape)
    Shape* GetOutputShape(size_t index);
};

struct InferDataTypeContext : ExtendedKernelContext {
    STANDIN_INPUT_QUERIES(ge::DataType, DataType)
    ge::DataType GetOutputDataType(size_t index) const;
    ge::graphStatus SetOutputDataType(size_t index, ge::DataType type);
};

// Ranges matter only while a graph is compiled, so these are declared and never called.
struct InferShapeRangeContext : ExtendedKernelContext {
    STANDIN_INPUT_QUERIES(const Range<Shape>*, ShapeRange)
    STANDIN_INPUT_QUERIES(const Range<Tensor>*, TensorRange)
    Range<Shape>* GetOutputShapeRange(size_t index);
};

struct TilingParseContext : ExtendedKernelContext {
    fe::PlatFormInfos* GetPlatformInfo() const;
    const char* GetCompiledJson() const { return "{}"; }
    template <class T>
    T* GetCompiledInfo() const {
        return static_cast<T*>(standin_compile_info);
    }
    void* standin_compile_info = nullptr;
};

struct TilingContext : ExtendedKernelContext {
    STANDIN_INPUT_QUERIES(const StorageShape*, Shape)
    const StorageShape* GetOutputShape(size_t index) const;
    fe::PlatFormInfos* GetPlatformInfo() const;
    const void* GetCompileInfo() const { return standin_compile_info; }
    template <class T>
    const T* GetCompileInfo() const {
        return static_cast<const T*>(standin_compile_info);
    }
    TilingData* GetRawTilingData() const;
    template <class T>
    T* GetTilingData() {
        TilingData* raw = GetRawTilingData();
        standin::note_struct(raw->GetData(), &standin::standin_struct<T>);
        raw->SetDataSize(sizeof(T));
        return sizeof(T) > raw->GetCapacity() ? nullptr : static_cast<T*>(raw->GetData());
    }
    size_t* GetWorkspaceSizes(size_t count);
    size_t GetWorkspaceNum() const { return standin_workspace_count; }
    ge::graphStatus SetTilingKey(uint64_t key) { return standin_key = key, 0; }
    uint64_t GetTilingKey() const { return standin_key; }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return standin_blocks = blocks, 0; }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }
    uint32_t GetBlockDim() const { return standin_blocks; }
    uint32_t GetSimdNumBlocks() const { return standin_blocks; }
    ge::graphStatus SetNeedAtomic(bool clear) { return standin_clears = clear, 0; }
    ge::graphStatus SetScheduleMode(uint32_t mode) { return standin_schedule = mode, 0; }
    uint32_t GetScheduleMode() const { return standin_schedule; }
    ge::graphStatus SetLocalMemorySize(uint32_t) { return 0; }
    ge::graphStatus SetDynUBufSize(uint32_t) { return 0; }
    ge::graphStatus SetTilingCond(int32_t) { return 0; }
    int32_t GetDeterministic() const { return 0; }
    int32_t GetDeterministicLevel() const { return 0; }
    bool InputIsView(size_t) const { return false; }

    void* standin_compile_info = nullptr;
    uint64_t standin_key = 0;
    uint32_t standin_blocks = 0, standin_schedule = 0;
    bool standin_clears = false;
    size_t standin_workspaces[16] = {}, standin_workspace_count = 0;
};

struct OpImplRegisterV2 {
    using InferShapeKernelFunc = ge::graphStatus (*)(InferShapeContext*);
    using InferShapeRangeKernelFunc = ge::graphStatus (*)(InferShapeRangeContext*);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);
    using TilingKernelFunc = ge::graphStatus (*)(TilingContext*);
    using TilingParseFunc = ge::graphStatus (*)(TilingParseContext*);
    using Self = OpImplRegisterV2;

    // Every registration under one name adds to the same record.
    static Self& named(const char* op);

    Self& InferShape(InferShapeKernelFunc function) { return infer_shape = function, *this; }
    Self& InferShapeRange(InferShapeRangeKernelFunc) { return *this; }
    Self& InferDataType(InferDataTypeKernelFunc function) { return infer_dtype = function, *this; }
    Self& InferOutDataTypeSameWithFirstInput() { return *this; }
    Self& Tiling(TilingKernelFunc function, size_t = 0) { return tiling = function, *this; }
    template <class Info>
    Self& TilingParse(TilingParseFunc function) {
        make_compile_info = []() -> void* { return new Info(); };
        return parse = function, *this;
    }
    Self& InputsDataDependency(std::initializer_list<int32_t> parameters);
    Self& TilingInputsDataDependency(std::initializer_list<int32_t> parameters);
    Self& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    template <class... Ignored>
    Self& GenSimplifiedKey(Ignored...) {
        return *this;
    }
    template <class... Ignored>
    Self& PrivateAttr(Ignored...) {
        return *this;
    }

    InferShapeKernelFunc infer_shape = nullptr;
    InferDataTypeKernelFunc infer_dtype = nullptr;
    TilingKernelFunc tiling = nullptr;
    TilingParseFunc parse = nullptr;
    void* (*make_compile_info)() = nullptr;
    uint64_t values_read = 0;  // a bit for each input parameter
};

}  // namespace gert

#define VAR_UNUSED __attribute__((unused))
#define STANDIN_JOIN_(a, b) a##b
#define STANDIN_JOIN(a, b) STANDIN_JOIN_(a, b)
#define IMPL_OP(op) \
    static auto& STANDIN_JOIN(standin_impl_, __COUNTER__) = ::gert::OpImplRegisterV2::named(#op)
#define IMPL_OP_OPTILING(op) IMPL_OP(op)
#define IMPL_OP_INFERSHAPE(op) IMPL_OP(op)
