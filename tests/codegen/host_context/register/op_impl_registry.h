// As much of the framework's contexts as generated host code uses, with the signatures of hicann/metadef.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace ge {
using graphStatus = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xffffffff;
// In the order of tiling.core.dtypes.ALL.
enum DataType {
    DT_FLOAT16, DT_BF16, DT_FLOAT, DT_DOUBLE, DT_INT8, DT_INT16, DT_INT32, DT_INT64,
    DT_UINT8, DT_UINT16, DT_UINT32, DT_UINT64, DT_BOOL, DT_COMPLEX32, DT_COMPLEX64, DT_COMPLEX128,
};
}  // namespace ge

namespace fe {
struct PlatFormInfos {
    uint32_t cores;
    uint64_t ub_bytes;
};
}  // namespace fe

namespace gert {

struct Shape {
    size_t GetDimNum() const { return dims.size(); }
    int64_t GetDim(size_t axis) const { return dims.at(axis); }
    void SetDimNum(size_t rank) { dims.resize(rank); }
    void SetDim(size_t axis, int64_t size) { dims.at(axis) = size; }
    std::vector<int64_t> dims;
};

struct StorageShape {
    const Shape& GetStorageShape() const { return shape; }
    Shape shape;
};

struct CompileTimeTensorDesc {
    ge::DataType GetDataType() const { return dtype; }
    ge::DataType dtype;
};

struct Context {
    size_t GetComputeNodeInputNum() const { return shapes.size(); }
    const CompileTimeTensorDesc* GetInputDesc(size_t i) const { return &descs.at(i); }
    std::vector<StorageShape> shapes;
    std::vector<CompileTimeTensorDesc> descs;
};

struct InferShapeContext : Context {
    const Shape* GetInputShape(size_t i) const { return &shapes.at(i).shape; }
    Shape* GetOutputShape(size_t i) { return i == outputs.size() ? &outputs.emplace_back() : nullptr; }
    std::vector<Shape> outputs;
};

struct InferDataTypeContext : Context {
    ge::DataType GetInputDataType(size_t i) const { return descs.at(i).dtype; }
    ge::graphStatus SetOutputDataType(size_t i, ge::DataType dtype) {
        outputs.push_back(dtype);
        return i + 1 != outputs.size();
    }
    std::vector<ge::DataType> outputs;
};

struct TilingContext : Context {
    const StorageShape* GetInputShape(size_t i) const { return &shapes.at(i); }
    fe::PlatFormInfos* GetPlatformInfo() const { return platform; }
    ge::graphStatus SetBlockDim(uint32_t count) { return block_dim = count, 0; }
    ge::graphStatus SetTilingKey(uint64_t value) { return key = value, 0; }
    ge::graphStatus SetScheduleMode(uint32_t mode) { return schedule_mode = mode, 0; }
    size_t* GetWorkspaceSizes(size_t count) { return count == 1 ? &workspace : nullptr; }

    // As in the framework, the memory is not cleared.
    template <class T>
    T* GetTilingData() {
        data.assign(sizeof(T), 0xa5);
        return reinterpret_cast<T*>(data.data());
    }

    fe::PlatFormInfos* platform;
    uint64_t block_dim = 0, key = -1, schedule_mode = 0;
    size_t workspace = -1;
    std::vector<uint8_t> data;
};

struct TilingParseContext {};

struct Registry {
    Registry& Tiling(ge::graphStatus (*function)(TilingContext*)) { return tiling = function, *this; }
    Registry& InferShape(ge::graphStatus (*function)(InferShapeContext*)) { return shapes = function, *this; }
    Registry& InferDataType(ge::graphStatus (*function)(InferDataTypeContext*)) { return types = function, *this; }

    template <class T>
    Registry& TilingParse(ge::graphStatus (*)(TilingParseContext*)) { return *this; }

    ge::graphStatus (*tiling)(TilingContext*);
    ge::graphStatus (*shapes)(InferShapeContext*);
    ge::graphStatus (*types)(InferDataTypeContext*);
};

Registry& registered(const char* type);

}  // namespace gert

#define IMPL_OP_OPTILING(type) gert::Registry& tiling_registry = gert::registered(#type)
#define IMPL_OP_INFERSHAPE(type) gert::Registry& shape_registry = gert::registered(#type)
