#pragma once

#include "register/op_impl_registry.h"

namespace platform_ascendc {

enum class CoreMemType { UB };

struct PlatformAscendC {
    explicit PlatformAscendC(fe::PlatFormInfos* given) : info(given) {}
    uint32_t GetCoreNumAiv() const { return info->cores; }
    void GetCoreMemSize(const CoreMemType&, uint64_t& size) const { size = info->ub_bytes; }
    fe::PlatFormInfos* info;
};

}  // namespace platform_ascendc
