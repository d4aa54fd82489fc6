// The call that is being served, and the bodies of standin/contexts.h, which read it.
#pragma once

namespace standin {

// The inputs, or the outputs.
struct Tensors {
    std::vector<gert::Tensor> present;
    std::vector<gert::AnchorInstanceInfo> parameters;

    gert::Tensor* at(size_t index) { return index < present.size() ? &present[index] : nullptr; }
    gert::AnchorInstanceInfo* parameter(size_t index) {
        return index < parameters.size() ? &parameters[index] : nullptr;
    }
    size_t index_of(size_t index, size_t position) {
        auto* found = parameter(index);
        return found && position < found->standin_count ? found->standin_start + position : SIZE_MAX;
    }
};

struct Call {
    std::string op;
    Tensors inputs, outputs;
    std::vector<const void*> attrs;
    std::list<std::string> storage;  // the bytes of values and attributes
    std::set<size_t> inferred;  // the outputs that shape inference asked for; the others keep their shapes
    const void* struct_type = nullptr;
    std::string error;  // the first that was logged
} call;

gert::TilingData tiling_data;
std::map<std::string, const void*> registered_structs;

void note_struct(const void* place, const void* type) {
    if (place == tiling_data.GetData()) call.struct_type = type;
}

bool register_struct(const char* name, const void* type) {
    return registered_structs.emplace(name, type).second;
}

void save_struct(void* place, size_t capacity, const void* data, size_t size, const void* type) {
    note_struct(place, type);
    memcpy_s(place, capacity, data, size);
}

struct Attached {
    void* place;
    const void *data, *type;
    size_t size;
} attached;

void attach_struct(void* place, const void* data, size_t size, const void* type) {
    if (place) attached = {place, data, type, size};
}

void detach_struct(const void* data, const void* type) {
    if (!data || data != attached.data || type != attached.type) return;
    save_struct(attached.place, attached.size, data, attached.size, type);
    attached = {};
}

void log_error(const char* file, int line, const char* format, ...) {
    if (!call.error.empty()) return;
    char text[512];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof text, format, values);
    va_end(values);
    call.error = std::string(basename(file)) + ':' + std::to_string(line) + ": " + text;
}

}  // namespace standin

namespace gert {

using standin::call;

size_t RuntimeAttrs::GetAttrNum() const { return call.attrs.size(); }
const void* RuntimeAttrs::at(size_t index) const {
    return index < call.attrs.size() ? call.attrs[index] : nullptr;
}

const char* ComputeNodeInfo::GetNodeName() const { return call.op.c_str(); }
const char* ComputeNodeInfo::GetNodeType() const { return call.op.c_str(); }
size_t ComputeNodeInfo::GetInputsNum() const { return call.inputs.present.size(); }
size_t ComputeNodeInfo::GetOutputsNum() const { return call.outputs.present.size(); }
size_t ComputeNodeInfo::GetIrInputsNum() const { return call.inputs.parameters.size(); }
size_t ComputeNodeInfo::GetIrOutputsNum() const { return call.outputs.parameters.size(); }
const AnchorInstanceInfo* ComputeNodeInfo::GetInputInstanceInfo(size_t i) const {
    return call.inputs.parameter(i);
}
const AnchorInstanceInfo* ComputeNodeInfo::GetOutputInstanceInfo(size_t i) const {
    return call.outputs.parameter(i);
}
const CompileTimeTensorDesc* ComputeNodeInfo::GetInputTdInfo(size_t i) const { return call.inputs.at(i); }
const CompileTimeTensorDesc* ComputeNodeInfo::GetOutputTdInfo(size_t i) const { return call.outputs.at(i); }

const RuntimeAttrs* ComputeNodeInfo::GetAttrs() const {
    static const RuntimeAttrs attrs{};
    return &attrs;
}

#define STANDIN_INPUT_ANSWERS(Context, Result, What, answer, absent)                 \
    Result Context::GetInput##What(size_t index) const {                             \
        const Tensor* tensor = call.inputs.at(index);                                \
        return tensor ? answer : absent;                                             \
    }                                                                                \
    Result Context::GetDynamicInput##What(size_t parameter, size_t position) const { \
        return GetInput##What(call.inputs.index_of(parameter, position));            \
    }

STANDIN_INPUT_ANSWERS(ExtendedKernelContext, const CompileTimeTensorDesc*, Desc, tensor, nullptr)
STANDIN_INPUT_ANSWERS(ExtendedKernelContext, const Tensor*, Tensor, tensor, nullptr)
STANDIN_INPUT_ANSWERS(InferShapeContext, const Shape*, Shape, &tensor->GetOriginShape(), nullptr)
STANDIN_INPUT_ANSWERS(InferDataTypeContext, ge::DataType, DataType, tensor->GetDataType(), ge::DT_UNDEFINED)
STANDIN_INPUT_ANSWERS(TilingContext, const StorageShape*, Shape, &tensor->GetShape(), nullptr)

Shape* InferShapeContext::GetOutputShape(size_t index) {
    Tensor* tensor = call.outputs.at(index);
    if (tensor && call.inferred.insert(index).second) tensor->standin_shape = {};
    return tensor ? &tensor->standin_shape.MutableOriginShape() : nullptr;
}

ge::DataType InferDataTypeContext::GetOutputDataType(size_t index) const {
    return call.outputs.at(index) ? call.outputs.at(index)->GetDataType() : ge::DT_UNDEFINED;
}

ge::graphStatus InferDataTypeContext::SetOutputDataType(size_t index, ge::DataType type) {
    Tensor* tensor = call.outputs.at(index);
    if (tensor) call.inferred.insert(index);
    return tensor ? (tensor->standin_dtype = type, ge::GRAPH_SUCCESS) : ge::GRAPH_FAILED;
}

const StorageShape* TilingContext::GetOutputShape(size_t index) const {
    return call.outputs.at(index) ? &call.outputs.at(index)->GetShape() : nullptr;
}

fe::PlatFormInfos* TilingParseContext::GetPlatformInfo() const { return &standin::platform_info; }
fe::PlatFormInfos* TilingContext::GetPlatformInfo() const { return &standin::platform_info; }
TilingData* TilingContext::GetRawTilingData() const { return &standin::tiling_data; }

size_t* TilingContext::GetWorkspaceSizes(size_t count) {
    return count > std::size(standin_workspaces) ? nullptr
                                                 : (standin_workspace_count = count, standin_workspaces);
}

}  // namespace gert
