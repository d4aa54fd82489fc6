// The bodies of standin/definition.h. A definition is recorded as JSON, and the engine makes sense of it.
#pragma once

namespace standin {

std::vector<std::pair<const char*, ops::OpDef* (*)()>> definitions;

bool add_operator(const char* file, ops::OpDef* (*define)()) {
    return definitions.emplace_back(file, define), true;
}

template <class T>
T& named(std::list<T>& items, const char* name) {
    for (T& item : items) {
        if (item.standin_name == name) return item;
    }
    items.push_back({name});
    add(items.back().standin_json, "name", name);
    return items.back();
}

template <class T>
std::string objects(const std::list<T>& items) {
    std::string all;
    for (const T& item : items) append(all, '{' + item.standin_json + '}');
    return '[' + all + ']';
}

std::string members_of(const ops::OpAICoreConfig& config) {
    std::string members = config.standin_json;
    append(members, "\"inputs\":" + objects(config.standin_inputs));
    append(members, "\"outputs\":" + objects(config.standin_outputs));
    return members;
}

}  // namespace standin

namespace gert {

OpImplRegisterV2& OpImplRegisterV2::named(const char* op) {
    static std::map<std::string, OpImplRegisterV2> registry;
    return registry[op];
}

OpImplRegisterV2& OpImplRegisterV2::InputsDataDependency(std::initializer_list<int32_t> parameters) {
    for (int32_t parameter : parameters) values_read |= uint64_t(1) << parameter;
    return *this;
}

OpImplRegisterV2& OpImplRegisterV2::TilingInputsDataDependency(std::initializer_list<int32_t> parameters) {
    return InputsDataDependency(parameters);
}

}  // namespace gert

namespace ops {

using gert::OpImplRegisterV2;
using standin::add;

#define STANDIN_SETTING(Class, signature, name, value) \
    Class& Class::signature { return add(standin_json, name, value), *this; }

STANDIN_SETTING(OpParamDef, ParamType(Option option), "option", int(option))
STANDIN_SETTING(OpParamDef, DataType(std::vector<ge::DataType> types), "dtypes", types)
STANDIN_SETTING(OpParamDef, DataTypeList(std::vector<ge::DataType> types), "any_dtype", types)
STANDIN_SETTING(OpParamDef, Format(std::vector<ge::Format> formats), "formats", formats)
STANDIN_SETTING(OpParamDef, FormatList(std::vector<ge::Format> formats), "any_format", formats)
STANDIN_SETTING(OpParamDef, ValueDepend(Option option, DependScope), "values_read", option != IGNORE)
STANDIN_SETTING(OpParamDef, Scalar(), "scalar", true)
STANDIN_SETTING(OpParamDef, ScalarList(), "scalar_list", true)
STANDIN_SETTING(OpParamDef, InitValue(uint64_t value), "initial", value)
STANDIN_SETTING(OpParamDef, InitValue(const ScalarVar& value), "initial", value.value)
STANDIN_SETTING(OpParamDef, InitValue(const std::vector<ScalarVar>& values), "initial", values.at(0).value)
STANDIN_SETTING(OpParamDef, OutputShapeDependOnCompute(), "computed_shape", true)
STANDIN_SETTING(OpAttrDef, AttrType(Option option), "option", int(option))
STANDIN_SETTING(OpAICoreConfig, ExtendCfgInfo(const char* key, const char* value), key, value)

OpParamDef& OpParamDef::Follow(const char* input, FollowType what) {
    if (what == FollowType::ALL || what == FollowType::DTYPE) add(standin_json, "dtype_of", input);
    if (what == FollowType::ALL || what == FollowType::SHAPE) add(standin_json, "shape_of", input);
    return *this;
}

#define STANDIN_ATTRIBUTE(method, Value, type)         \
    STANDIN_SETTING(OpAttrDef, method(), "type", type) \
    OpAttrDef& OpAttrDef::method(Value value) { return add(standin_json, "default", value), method(); }

STANDIN_ATTRIBUTE(Bool, bool, "bool")
STANDIN_ATTRIBUTE(Int, int64_t, "int")
STANDIN_ATTRIBUTE(Float, float, "float")
STANDIN_ATTRIBUTE(String, const char*, "str")
STANDIN_ATTRIBUTE(ListBool, std::vector<bool>, "list[bool]")
STANDIN_ATTRIBUTE(ListInt, std::vector<int64_t>, "list[int]")
STANDIN_ATTRIBUTE(ListFloat, std::vector<float>, "list[float]")
STANDIN_ATTRIBUTE(ListListInt, std::vector<std::vector<int64_t>>, "list[list[int]]")

OpAICoreConfig::OpAICoreConfig(const char*) {}
OpAICoreConfig::OpAICoreConfig(const OpAICoreConfig&) = default;
OpAICoreConfig::~OpAICoreConfig() = default;
OpParamDef& OpAICoreConfig::Input(const char* name) { return standin::named(standin_inputs, name); }
OpParamDef& OpAICoreConfig::Output(const char* name) { return standin::named(standin_outputs, name); }

OpAICoreDef& OpAICoreDef::SetTiling(OpImplRegisterV2::TilingKernelFunc function) {
    return OpImplRegisterV2::named(standin_name.c_str()).Tiling(function), *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip) { return AddConfig(chip, OpAICoreConfig()); }

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip, const OpAICoreConfig& config) {
    return standin::append(standin_chips, standin::json(chip) + ":{" + standin::members_of(config) + '}'),
           *this;
}

OpAICoreDef& OpAICoreDef::LaunchWithZeroEleOutputTensors(bool launches) {
    return standin_launches_empty = launches, *this;
}

OpDef::OpDef(const char* name) { core_.standin_name = name; }
OpDef::~OpDef() = default;
OpParamDef& OpDef::Input(const char* name) { return common_.Input(name); }
OpParamDef& OpDef::Output(const char* name) { return common_.Output(name); }
OpAttrDef& OpDef::Attr(const char* name) { return standin::named(attrs_, name); }

OpDef& OpDef::SetInferShape(OpImplRegisterV2::InferShapeKernelFunc function) {
    return OpImplRegisterV2::named(core_.standin_name.c_str()).InferShape(function), *this;
}

OpDef& OpDef::SetInferDataType(OpImplRegisterV2::InferDataTypeKernelFunc function) {
    return OpImplRegisterV2::named(core_.standin_name.c_str()).InferDataType(function), *this;
}

std::string OpDef::standin_json() const {
    const OpImplRegisterV2& functions = OpImplRegisterV2::named(core_.standin_name.c_str());
    std::string members = standin::members_of(common_);
    add(members, "name", core_.standin_name);
    add(members, "has_tiling", functions.tiling != nullptr);
    add(members, "infers_shapes", functions.infer_shape != nullptr);
    add(members, "values_read", functions.values_read);
    add(members, "launches_empty", core_.standin_launches_empty);
    return members + ",\"attrs\":" + standin::objects(attrs_) + ",\"chips\":{" + core_.standin_chips + '}';
}

}  // namespace ops
