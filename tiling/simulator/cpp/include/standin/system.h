// The core's identity, synchronisation and registers.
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
inline int64_t GetTaskRatio() { return standin::task_ratio(); }
inline int64_t GetTaskRation() { return GetTaskRatio(); }
inline int64_t GetSubBlockNum() { return GetTaskRatio(); }
inline int64_t GetSubBlockIdx() { return GetBlockIdx() % GetTaskRatio(); }
inline int64_t GetSystemCycle() { return 0; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
inline void Trap(STANDIN_SITE) { standin::trap(site); }

// These change only a kernel's speed, or serve the vendor's debugging tools.
#define STANDIN_NOTHING(Name)                      \
    template <auto... options, class... Arguments> \
    void Name(const Arguments&...) {}
STANDIN_NOTHING(InitSocState)
STANDIN_NOTHING(Barrier)
STANDIN_NOTHING(ICachePreLoad)
STANDIN_NOTHING(DataCachePreload)
STANDIN_NOTHING(SetNextTaskStart)
STANDIN_NOTHING(WaitPreTaskEnd)
STANDIN_NOTHING(DumpTensor)
STANDIN_NOTHING(DumpAccChkPoint)
STANDIN_NOTHING(PrintTimeStamp)
STANDIN_NOTHING(OOMCheckAddrRange)
STANDIN_NOTHING(SetSysWorkspace)
STANDIN_NOTHING(SetSysWorkspaceForce)
STANDIN_NOTHING(InitDetermineComputeWorkspace)
#undef STANDIN_NOTHING

inline uint8_t* GetUserWorkspace(uint8_t*) { return static_cast<uint8_t*>(standin::workspace_address(true)); }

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

template <pipe_t src, pipe_t dst>
class TQueSync {
public:
    void SetFlag(TEventID id, STANDIN_SITE) { standin::set_flag(site, HardEvent(src * 8 + dst), id); }
    void WaitFlag(TEventID id, STANDIN_SITE) { standin::wait_flag(site, HardEvent(src * 8 + dst), id); }
};

template <MemDsbT>
void DataSyncBarrier() {
    standin::barrier(PIPE_ALL);
}

template <int count = 1>
void Nop() {
    standin::barrier(PIPE_ALL);
}

template <bool isAIVOnly = true, auto...>
void SyncAll(STANDIN_SITE) {
    standin::sync_all(site, true, 0);
}

template <bool isAIVOnly = true>
void SyncAll(standin::Global<int32_t> flags, standin::Local<int32_t>, int32_t cores = 0, STANDIN_SITE) {
    standin::share_flags(flags.at);
    standin::sync_all(site, false, cores);
}

// Each block has a channel for each event id, and the negative channels serve the other signals.
template <bool isAIVOnly = true>
void IBSet(standin::Global<int32_t>, standin::Local<int32_t>, int32_t block, int32_t event, STANDIN_SITE) {
    standin::signal_cores(site, "IBSet", int64_t(block) << 32 | event, PIPE_ALL);
}

template <bool isAIVOnly = true>
void IBWait(standin::Global<int32_t>, standin::Local<int32_t>, int32_t block, int32_t event, STANDIN_SITE) {
    standin::barrier(PIPE_ALL);
    standin::await_cores(site, "IBWait", int64_t(block) << 32 | event, 1);
}

inline void NotifyNextBlock(standin::Global<int32_t>, standin::Local<int32_t>, STANDIN_SITE) {
    standin::signal_cores(site, "NotifyNextBlock", -100 - GetBlockIdx(), PIPE_ALL);
}

inline void WaitPreBlock(standin::Global<int32_t>, standin::Local<int32_t>, STANDIN_SITE) {
    standin::barrier(PIPE_ALL);
    if (GetBlockIdx()) standin::await_cores(site, "WaitPreBlock", -99 - GetBlockIdx(), 1);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flag, STANDIN_SITE) {
    if (mode != 0) standin::not_modelled(site, "CrossCoreSetFlag within a cube core's group");
    standin::signal_cores(site, "CrossCoreSetFlag", -1 - flag, pipe);
}

template <uint8_t mode = 0, pipe_t = PIPE_S>
void CrossCoreWaitFlag(uint16_t flag, STANDIN_SITE) {
    standin::await_cores(site, "CrossCoreWaitFlag", -1 - flag, GetBlockNum() * GetTaskRatio());
}

template <class T, CacheLine line, DcciDst = DcciDst::CACHELINE_ALL>
void DataCacheCleanAndInvalid(standin::Global<T> tensor, STANDIN_SITE) {
    standin::flush_cache(site, tensor.at, line == CacheLine::ENTIRE_DATA_CACHE);
}

template <class T, CacheLine, DcciDst>
void DataCacheCleanAndInvalid(standin::Local<T>) {}

// Scalar accesses that pass by the data cache. Each returns the old value.
#define STANDIN_UNCACHED(Name)                                                                     \
    template <class T>                                                                             \
    T Name(T* address, standin::Same<T> value = {}, standin::Same<T> other = {}, STANDIN_SITE) {   \
        standin::Gm at = standin::gm_at(address, standin::type_of<T>);                             \
        return standin::from_bits<T>(                                                              \
            standin::uncached(site, #Name, at, standin::to_bits(value), standin::to_bits(other))); \
    }
STANDIN_UNCACHED(ReadGmByPassDCache)
STANDIN_UNCACHED(WriteGmByPassDCache)
STANDIN_UNCACHED(AtomicAdd)
STANDIN_UNCACHED(AtomicMax)
STANDIN_UNCACHED(AtomicMin)
STANDIN_UNCACHED(AtomicExch)
STANDIN_UNCACHED(AtomicCas)
#undef STANDIN_UNCACHED

// The bits of this register are kept, but change no result.
template <int8_t first, int8_t last>
int64_t GetCtrlSpr() {
    return standin::control_register() >> first & ((2ull << (last - first)) - 1);
}

template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value) {
    standin::control_register() ^= uint64_t(GetCtrlSpr<first, last>() ^ value) << first;
}

template <int8_t first, int8_t last>
void ResetCtrlSpr() {
    SetCtrlSpr<first, last>(0);
}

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

struct AscendCUtils {
    template <class T, bool isSetMask = true>
    static void SetMask(uint64_t high, uint64_t low) {
        if (isSetMask) SetVectorMask<T>(high, low);
    }

    template <class T, bool isSetMask = true>
    static void SetMask(int32_t count) {
        if (isSetMask) SetVectorMask<T>(count);
    }

    static void SetOverflow(uint64_t) {}
    static void ResetMask() { AscendC::ResetMask(); }
    static int64_t GetRsvdCnt() { return standin::last_kept(); }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t bytes) { return DEFAULT_C0_SIZE / bytes; }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

}  // namespace AscendC

inline uint8_t* GetSysWorkSpacePtr() { return static_cast<uint8_t*>(standin::workspace_address(false)); }

// The compiler's own spellings, which older kernels use.
inline void pipe_barrier(pipe_t pipe) { standin::barrier(pipe); }
inline void set_flag(pipe_t src, pipe_t dst, int id, STANDIN_SITE) {
    standin::set_flag(site, AscendC::HardEvent(src * 8 + dst), id);
}
inline void wait_flag(pipe_t src, pipe_t dst, int id, STANDIN_SITE) {
    standin::wait_flag(site, AscendC::HardEvent(src * 8 + dst), id);
}
inline void trap(STANDIN_SITE) { standin::trap(site); }
inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }
inline void set_atomic_none() { AscendC::SetAtomicNone(); }
inline int64_t get_block_idx() { return AscendC::GetBlockIdx() / AscendC::GetTaskRatio(); }
inline int64_t get_block_num() { return AscendC::GetBlockNum(); }
inline int64_t get_subblockid() { return AscendC::GetSubBlockIdx(); }
inline int64_t get_rsvd_cnt() { return standin::last_kept(); }

// A source's own variables may have these names.
namespace standin_builtins {
template <int64_t (*read)()>
struct Register {
    operator int64_t() const { return read(); }
};
inline constexpr Register<get_block_idx> block_idx;
inline constexpr Register<get_block_num> block_num;
}  // namespace standin_builtins
