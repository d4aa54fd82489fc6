#include "register/op_def_registry.h"

namespace ops {
class FlatAxpy : public OpDef {
public:
    explicit FlatAxpy(const char* name) : OpDef(name)
    {
        Input("x").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16}).FormatList({ge::FORMAT_ND});
        Input("y").ParamType(REQUIRED).Follow("x");
        Output("z").ParamType(REQUIRED).Follow("x");
        Attr("alpha").AttrType(OPTIONAL).Float(2);
        Attr("fault").AttrType(OPTIONAL).Int(0);
        AICore().AddConfig("ascend910b");
    }
};
OP_ADD(FlatAxpy);
}  // namespace ops
