// The bodies of standin/platform.h.
#pragma once

namespace standin {

struct Chip {
    std::string name, family;
    uint64_t arch, cores, ub_bytes, l2_bytes, memory_bytes, reserved_workspace;
    uint64_t cube_cores, l0a_bytes, l0b_bytes, l0c_bytes, l1_bytes;
} chip;

fe::PlatFormInfos platform_info;

}  // namespace standin

namespace fe {

using standin::chip;

uint32_t PlatFormInfos::GetCoreNum() const { return chip.cores; }

uint32_t PlatFormInfos::GetCoreNumByType(const std::string& type) const {
    return type == "VectorCore" ? chip.cores : chip.cube_cores;
}

void PlatFormInfos::GetLocalMemSize(LocalMemType memory, uint64_t& size) const {
    uint64_t sizes[] = {chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes,   chip.l1_bytes,
                        chip.l2_bytes,  chip.ub_bytes,  chip.memory_bytes};
    size = size_t(memory) < std::size(sizes) ? sizes[size_t(memory)] : 0;
}

bool PlatFormInfos::GetPlatformRes(const std::string&, const std::string& key, std::string& value) const {
    std::map<std::string, std::string> known = {
        {"SoC_version", chip.name},
        {"Short_SoC_version", chip.family},
        {"NpuArch", std::to_string(chip.arch)},
        {"ai_core_cnt", std::to_string(chip.cube_cores)},
        {"vector_core_cnt", std::to_string(chip.cores)},
    };
    return known.count(key) && (value = known[key], true);
}

bool PlatFormInfos::GetPlatformResWithLock(const std::string& section, const std::string& key,
                                           std::string& value) const {
    return GetPlatformRes(section, key, value);
}

uint32_t PlatformInfoManager::GetPlatformInfoWithOutSocVersion(PlatformInfo& info,
                                                               OptionalInfo& options) const {
    return info.str_info.short_soc_version = chip.family, options.soc_version = chip.name, 0;
}

}  // namespace fe

namespace platform_ascendc {

using standin::chip;

uint32_t PlatformAscendC::GetCoreNum() const { return chip.cores; }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return chip.cores; }
uint32_t PlatformAscendC::GetCoreNumAic() const { return chip.cube_cores; }
uint32_t PlatformAscendC::GetLibApiWorkSpaceSize() const { return chip.reserved_workspace; }
NpuArch PlatformAscendC::GetCurNpuArch() const { return NpuArch(chip.arch); }

uint32_t PlatformAscendC::CalcTschBlockDim(uint32_t slices, uint32_t cube_cores,
                                           uint32_t vector_cores) const {
    if (!cube_cores || cube_cores > vector_cores) return slices;
    return Ops::Base::CeilDiv(slices, vector_cores / cube_cores);
}

uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores,
                                            uint32_t vector_cores) const {
    return CalcTschBlockDim(slices, cube_cores, vector_cores);
}

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& size) const {
    standin::platform_info.GetLocalMemSize(fe::LocalMemType(memory), size);
    if (memory == CoreMemType::UB) size -= reserved_;
}

// Atlas A3 reports itself as Atlas A2.
SocVersion PlatformAscendC::GetSocVersion() const {
    switch (chip.arch) {
        case 1001: return SocVersion::ASCEND910;
        case 2002: return SocVersion::ASCEND310P;
        case 2201: return SocVersion::ASCEND910B;
        case 3002: return SocVersion::ASCEND310B;
        case 3510: return chip.family == "Ascend350" ? SocVersion::ASCEND350 : SocVersion::ASCEND950;
        default: return SocVersion::RESERVED_VERSION;
    }
}

PlatformAscendC* PlatformAscendCManager::GetInstance(const char*) {
    static PlatformAscendC platform(&standin::platform_info);
    return &platform;
}

}  // namespace platform_ascendc
