// The core's identity, synchronisation, the mask register and the scalar helpers.
#pragma once

#include "tensors.h"

extern "C" int printf(const char* format, ...);
#define PRINTF printf

// No part of Ascend C, so a kernel uses it under #ifdef: it reports a finding of the kernel's own.
#define STANDIN_REPORT(code, text) ::standin::report_fault(::standin::Site(), code, text)

// A message that starts with a finding's code in brackets is reported, and the kernel goes on.
#define ascendc_assert(condition, ...) \
    ((condition) ? void() : ::standin::failed_assert(::standin::Site(), ##__VA_ARGS__))
#undef assert
#define assert ascendc_assert

namespace standin {

template <class... Arguments>
void failed_assert(Site site, const char* format = "", Arguments... arguments) {
    char message[256], code[32], text[256];
    __builtin_snprintf(message, sizeof message, format, arguments..., 0);
    if (__builtin_sscanf(message, "[%31[a-z_]] %255[^\n]", code, text) == 2) report_fault(site, code, text);
    else stop_at_assert(site, message);
}

}  // namespace standin

namespace AscendC {

using ::printf;

inline int64_t GetBlockIdx() { return standin::block_index(); }
inline int64_t GetBlockNum() { return standin::block_count(); }
inline int64_t GetSubBlockIdx() { return 0; }
inline int64_t GetTaskRation() { return 1; }
inline void InitSocState() {}
inline void Barrier() {}  // only the compiler is held to it
inline void Trap(STANDIN_SITE) { standin::trap(site); }

// The kernel's argument already points at the user's part.
inline uint8_t* GetUserWorkspace(uint8_t*) { return static_cast<uint8_t*>(standin::workspace_address()); }
inline void SetSysWorkspace(uint8_t*) {}

template <HardEvent event>
void SetFlag(int32_t id, STANDIN_SITE) {
    standin::set_flag(site, event, id);
}

template <HardEvent event>
void WaitFlag(int32_t id, STANDIN_SITE) {
    standin::wait_flag(site, event, id);
}

template <pipe_t pipe>
void PipeBarrier() {
    standin::barrier(pipe);
}

template <bool isAIVOnly = true>
void SyncAll(STANDIN_SITE) {
    standin::sync_all(site);
}

template <bool isAIVOnly = true>
void SyncAll(standin::Global<int32_t>, standin::Local<int32_t>, int32_t = 0, STANDIN_SITE) {
    standin::sync_all(site);
}

// There is no data cache here: a scalar write reaches GM at once.
template <class T, CacheLine line, DcciDst dst = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(standin::Global<T>) {}

inline void SetMaskCount() { standin::set_counter_mode(true); }
inline void SetMaskNorm() { standin::set_counter_mode(false); }

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
    uint64_t bits[] = {low, high};
    standin::set_mask(bits);
}

template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count) {
    standin::set_mask(uint64_t(count));
}

inline void ResetMask() { SetVectorMask<half>(~0ull, ~0ull); }
inline void SetDeqScale(half scale) { standin::set_deq_scale(scale); }

inline float ToFloat(const bfloat16_t& value) { return value; }
inline bfloat16_t ToBfloat16(const float& value) { return value; }
inline float Cast(const bfloat16_t& value) { return value; }
inline bfloat16_t Cast(const float& value) { return value; }

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? (a + b - 1) / b : 0; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return Ceil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return Ceil(a, b) * b; }

}  // namespace AscendC

inline void pipe_barrier(pipe_t pipe) { standin::barrier(pipe); }
