// TPipe and its queues and buffers.
#pragma once

#include "tensors.h"

namespace standin {

// The event that EnQue sets and DeQue waits for.
constexpr HardEvent route(TPosition src, TPosition dst) {
    if (src == TPosition::GM) return HardEvent::MTE2_V;
    return dst == TPosition::GM ? HardEvent::V_MTE3 : HardEvent::MTE2_MTE3;
}

}  // namespace standin

namespace AscendC {

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind {
public:
    template <class T>
    LocalTensor<T> AllocTensor(STANDIN_SITE) {
        static_assert(depth != 0, "a queue of depth 0 takes AllocTensor(tensor)");
        return standin::whole<T>(standin::alloc_tensor(site, id_));
    }

    template <class T>
    void AllocTensor(LocalTensor<T>& tensor, STANDIN_SITE) {
        static_assert(depth == 0, "AllocTensor(tensor) needs a queue of depth 0");
        tensor = standin::whole<T>(standin::alloc_tensor(site, id_));
    }

    template <class T>
    void FreeTensor(LocalTensor<T>& tensor, STANDIN_SITE) {
        standin::free_tensor(site, id_, tensor.at.buffer);
    }

    template <class T>
    bool EnQue(const LocalTensor<T>& tensor, STANDIN_SITE) {
        return standin::enque(site, id_, tensor.at.buffer, event_);
    }

    template <TPosition from, TPosition to, class T>
    bool EnQue(const LocalTensor<T>& tensor, STANDIN_SITE) {
        return standin::enque(site, id_, tensor.at.buffer, named<from, to>());
    }

    template <class T>
    LocalTensor<T> DeQue(STANDIN_SITE) {
        static_assert(depth != 0, "a queue of depth 0 takes DeQue(tensor)");
        return standin::whole<T>(standin::deque(site, id_, event_));
    }

    template <class T>
    void DeQue(LocalTensor<T>& tensor, STANDIN_SITE) {
        static_assert(depth == 0, "DeQue(tensor) needs a queue of depth 0");
        standin::deque(site, id_, event_, tensor.at.buffer);
    }

    template <TPosition from, TPosition to, class T>
    LocalTensor<T> DeQue(STANDIN_SITE) {
        return standin::whole<T>(standin::deque(site, id_, named<from, to>()));
    }

    bool VacantInQue() { return standin::queued(id_) < depth; }
    bool HasTensorInQue() { return standin::queued(id_) > 0; }
    int32_t GetTensorCountInQue() { return standin::queued(id_); }
    bool HasIdleBuffer() { return standin::has_idle_buffer(id_); }
    void FreeAllEvent() { standin::free_events(id_); }

private:
    template <TPosition from, TPosition to>
    static constexpr HardEvent named() {
        static_assert(depth != 0, "a queue of depth 0 takes no positions");
        static_assert(from != TPosition::GM || to != TPosition::GM, "both positions cannot be GM");
        return standin::route(from, to);
    }

    friend class TPipe;
    static constexpr HardEvent event_ = standin::route(src, dst);
    int id_ = standin::NONE;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<pos == TPosition::VECIN ? TPosition::GM : pos,
                             pos == TPosition::VECOUT ? TPosition::GM : pos, depth, mask> {};

template <TPosition pos = TPosition::LCM>
class TBuf {
public:
    template <class T>
    LocalTensor<T> Get(STANDIN_SITE) {
        return standin::whole<T>(standin::buffer_of(site, id_, 0));
    }

    template <class T>
    LocalTensor<T> Get(uint32_t size, STANDIN_SITE) {
        return GetWithOffset<T>(size, 0, site);
    }

    template <class T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t offset, STANDIN_SITE) {
        int64_t bytes = size * sizeof(T);
        return {{standin::buffer_of(site, id_, offset + bytes), offset}, bytes};
    }

    // The vendor's TBuf has the methods of a queue, and they order nothing.
    template <class T>
    LocalTensor<T> AllocTensor(STANDIN_SITE) {
        return Get<T>(site);
    }

    template <class T>
    LocalTensor<T> DeQue(STANDIN_SITE) {
        return Get<T>(site);
    }

    template <class T>
    void EnQue(const LocalTensor<T>&) {}

    template <class T>
    void FreeTensor(LocalTensor<T>&) {}

private:
    friend class TPipe;
    int id_ = standin::NONE;
};

class TPipe {
public:
    TPipe(STANDIN_SITE) { Init(site); }
    ~TPipe() { Destroy(); }
    void Init(STANDIN_SITE) { standin::open_pipe(site, this); }
    void Destroy() { standin::close_pipe(this); }
    void Reset() { standin::reset_pipe(); }

    template <TPosition src, TPosition dst, int32_t depth, auto mask>
    bool InitBuffer(TQueBind<src, dst, depth, mask>& queue, uint8_t count, uint32_t bytes, STANDIN_SITE) {
        queue.id_ = standin::init_buffer(site, queue.event_, depth, count, bytes);
        return true;
    }

    template <TPosition pos>
    bool InitBuffer(TBuf<pos>& buffer, uint32_t bytes, STANDIN_SITE) {
        buffer.id_ = standin::init_buffer(site, HardEvent::V_V, standin::NONE, 1, bytes);
        return true;
    }

    template <HardEvent event>
    TEventID AllocEventID(STANDIN_SITE) {
        return standin::take_event(site, event, true);
    }

    template <HardEvent event>
    void ReleaseEventID(TEventID id) {
        standin::release_event(event, id);
    }

    template <HardEvent event>
    TEventID FetchEventID(STANDIN_SITE) {
        return FetchEventID(event, site);
    }
    TEventID FetchEventID(HardEvent event, STANDIN_SITE) { return standin::take_event(site, event, false); }
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return static_cast<AscendC::TPipe*>(standin::current_pipe()); }
