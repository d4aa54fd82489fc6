// The operator definition: parameters, their dtype combinations, attributes and chips.
#pragma once

#include <list>

#include "contexts.h"

// A setting that changes nothing in how the operator is tiled or launched.
#define STANDIN_IGNORED(name)   \
    template <class... Ignored> \
    auto& name(Ignored&&...) {  \
        return *this;           \
    }

namespace optiling {}

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    template <class T>
    ScalarVar(ScalarType, T number) : value(number) {}
    double value;
};

struct OpParamDef {
    using Self = OpParamDef;
    Self& ParamType(Option option);
    Self& DataType(std::vector<ge::DataType> types);
    Self& DataTypeList(std::vector<ge::DataType> types);
    Self& Format(std::vector<ge::Format> formats);
    Self& FormatList(std::vector<ge::Format> formats);
    Self& Follow(const char* input, FollowType what = FollowType::ALL);
    Self& ValueDepend(Option option, DependScope scope = DependScope::ALL);
    Self& Scalar();
    Self& ScalarList();
    Self& InitValue(uint64_t value);
    Self& InitValue(const ScalarVar& value);
    Self& InitValue(const std::vector<ScalarVar>& values);
    Self& OutputShapeDependOnCompute();
    Self& UnknownShapeFormat(std::vector<ge::Format>) { return *this; }
    Self& DataTypeForBinQuery(std::vector<ge::DataType>) { return *this; }
    Self& FormatForBinQuery(std::vector<ge::Format>) { return *this; }
    STANDIN_IGNORED(AutoContiguous)
    STANDIN_IGNORED(IgnoreContiguous)
    STANDIN_IGNORED(Comment)
    STANDIN_IGNORED(To)
    STANDIN_IGNORED(Version)

    std::string standin_name, standin_json;  // each setting adds a member to the JSON
};

struct OpAttrDef {
    using Self = OpAttrDef;
    Self& AttrType(Option option);
    Self& Bool();
    Self& Bool(bool value);
    Self& Int();
    Self& Int(int64_t value);
    Self& Float();
    Self& Float(float value);
    Self& String();
    Self& String(const char* value);
    Self& ListBool();
    Self& ListBool(std::vector<bool> values);
    Self& ListInt();
    Self& ListInt(std::vector<int64_t> values);
    Self& ListFloat();
    Self& ListFloat(std::vector<float> values);
    Self& ListListInt();
    Self& ListListInt(std::vector<std::vector<int64_t>> values);
    STANDIN_IGNORED(Comment)
    STANDIN_IGNORED(Version)

    std::string standin_name, standin_json;
};

// What holds for one chip. Its parameters amend the operator's.
struct OpAICoreConfig {
    OpAICoreConfig(const char* chip = nullptr);
    OpAICoreConfig(const OpAICoreConfig& other);
    OpAICoreConfig& operator=(const OpAICoreConfig& other) = default;
    ~OpAICoreConfig();
    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);
    STANDIN_IGNORED(DynamicCompileStaticFlag)
    STANDIN_IGNORED(DynamicFormatFlag)
    STANDIN_IGNORED(DynamicRankSupportFlag)
    STANDIN_IGNORED(DynamicShapeSupportFlag)
    STANDIN_IGNORED(NeedCheckSupportFlag)
    STANDIN_IGNORED(PrecisionReduceFlag)

    std::list<OpParamDef> standin_inputs, standin_outputs;
    std::string standin_json;
};

struct OpAICoreDef {
    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc function);
    OpAICoreDef& AddConfig(const char* chip);
    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config);
    OpAICoreDef& LaunchWithZeroEleOutputTensors(bool launches);
    STANDIN_IGNORED(SetCheckSupport)
    STANDIN_IGNORED(SetOpSelectFormat)
    STANDIN_IGNORED(SetOpSupportInfo)
    STANDIN_IGNORED(SetOpSpecInfo)
    STANDIN_IGNORED(SetParamGeneralize)

    std::string standin_name, standin_chips;
    bool standin_launches_empty = false;
};

class OpDef {
public:
    explicit OpDef(const char* name);
    ~OpDef();
    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return core_; }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc function);
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc function);
    STANDIN_IGNORED(SetInferShapeRange)
    STANDIN_IGNORED(FormatMatchMode)
    STANDIN_IGNORED(EnableFallBack)
    std::string standin_json() const;

private:
    OpAICoreConfig common_;
    std::list<OpAttrDef> attrs_;
    OpAICoreDef core_;
};

}  // namespace ops

namespace standin {
bool add_operator(const char* file, ops::OpDef* (*define)());
}  // namespace standin

#define OP_ADD(op, ...)                    \
    static const bool standin_added_##op = \
        ::standin::add_operator(__FILE__, []() -> ::ops::OpDef* { return new op(#op); })
