// opbase's base class for a tiling that is written as a series of steps.
#pragma once

#include "utilities.h"

#define ASCENDC_EXTERN_C

namespace Ops::Base {

bool IsRegbaseSocVersion(const gert::ExtendedKernelContext* context);
const gert::Shape& EnsureNotScalar(const gert::Shape& shape);

struct AiCoreParams {
    uint64_t ubSize = 0, numBlocks = 0, aicNum = 0, l1Size = 0, l0aSize = 0, l0bSize = 0, l0cSize = 0;
};

struct CompileInfoCommon {
    uint32_t aivNum, aicNum;
    uint64_t ubSize, l1Size, l0aSize, l0bSize, l0cSize, l2CacheSize;
    int64_t coreNum;
    int32_t socVersion;
    uint32_t rsvd;
};

class TilingBaseClass {
public:
    explicit TilingBaseClass(gert::TilingContext* context) : context_(context) {}
    virtual ~TilingBaseClass() = default;
    virtual void Reset(gert::TilingContext* context) { context_ = context; }

    // GRAPH_PARAM_INVALID tells a registry to try its next class.
    ge::graphStatus DoTiling() {
        ge::graphStatus failure;
        if ((failure = GetShapeAttrsInfo()) || (failure = GetPlatformInfo())) return failure;
        if (!IsCapable()) return ge::GRAPH_PARAM_INVALID;
        if ((failure = DoOpTiling()) || (failure = DoLibApiTiling())) return failure;
        if ((failure = GetWorkspaceSize()) || (failure = PostTiling())) return failure;
        return context_->SetTilingKey(GetTilingKey());
    }

protected:
    virtual ge::graphStatus GetShapeAttrsInfo() = 0;
    virtual ge::graphStatus GetPlatformInfo() = 0;
    virtual bool IsCapable() = 0;
    virtual ge::graphStatus DoOpTiling() = 0;
    virtual ge::graphStatus DoLibApiTiling() = 0;
    virtual ge::graphStatus GetWorkspaceSize() = 0;
    virtual ge::graphStatus PostTiling() = 0;
    virtual uint64_t GetTilingKey() const = 0;
    virtual void DumpTilingInfo() {}

    gert::TilingContext* context_;
    std::unique_ptr<platform_ascendc::PlatformAscendC> ascendcPlatform_;
    uint32_t blockDim_ = 0;
    uint64_t workspaceSize_ = 0, tilingKey_ = 0;
    AiCoreParams aicoreParams_;
};

}  // namespace Ops::Base
