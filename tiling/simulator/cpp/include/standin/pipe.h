// TPipe and its queues and buffers.
#pragma once

#include "tensors.h"

namespace standin {

// The event that EnQue sets and DeQue waits for.
constexpr HardEvent route(TPosition src, TPosition dst) {
    if (src == TPosition::GM) return HardEvent::MTE2_V;
    if (dst == TPosition::GM) return HardEvent::V_MTE3;
    return src == TPosition::VECCALC ? HardEvent::V_V : HardEvent::MTE2_MTE3;
}

class Allocator;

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
    void FreeTensor(const LocalTensor<T>& tensor, STANDIN_SITE) {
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

    void DeQue(STANDIN_SITE) { standin::deque(site, id_, event_); }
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

    friend class standin::Allocator;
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
        int64_t bytes = standin::bytes_of<T>(size);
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
    void FreeTensor(const LocalTensor<T>&) {}

private:
    friend class standin::Allocator;
    int id_ = standin::NONE;
};

}  // namespace AscendC

namespace standin {

// What TPipe and TBufPool share.
class Allocator {
public:
    template <TPosition src, TPosition dst, int32_t depth, auto mask>
    bool InitBuffer(AscendC::TQueBind<src, dst, depth, mask>& queue, uint8_t count, uint32_t bytes,
                    STANDIN_SITE) {
        queue.id_ = init_buffer(site, pool_, queue.event_, depth, count, bytes);
        return true;
    }

    template <TPosition pos>
    bool InitBuffer(AscendC::TBuf<pos>& buffer, uint32_t bytes, STANDIN_SITE) {
        buffer.id_ = init_buffer(site, pool_, HardEvent::V_V, NONE, 1, bytes);
        return true;
    }

    // The vendor's TBuf is a kind of queue, so it can be given a count too.
    template <TPosition pos>
    bool InitBuffer(AscendC::TBuf<pos>& buffer, uint8_t count, uint32_t bytes, STANDIN_SITE) {
        buffer.id_ = init_buffer(site, pool_, HardEvent::V_V, NONE, count, bytes);
        return true;
    }

    bool InitBufPool(Allocator& pool, uint32_t bytes, const Allocator& shared = Allocator(), STANDIN_SITE) {
        pool.pool_ = init_pool(site, pool_, bytes, shared.pool_);
        return true;
    }

    Allocator() : pool_(NONE) {}

protected:
    int pool_;
};

}  // namespace standin

namespace AscendC {

template <TPosition pos, uint32_t buffers = 4>
class TBufPool : public standin::Allocator {
public:
    void Reset() { standin::reset_pool(pool_); }
};

// Places tensors one after another, for kernels without a TPipe.
template <Hardware = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <class T>
    LocalTensor<T> Alloc(uint32_t size, STANDIN_SITE) {
        LocalTensor<T> tensor(TPosition::VECCALC, next_, size, site);
        next_ += (standin::bytes_of<T>(size) + ONE_BLK_SIZE - 1) / ONE_BLK_SIZE * ONE_BLK_SIZE;
        return tensor;
    }

    template <class T, uint32_t size>
    LocalTensor<T> Alloc(STANDIN_SITE) {
        return Alloc<T>(size, site);
    }

    template <TPosition, class T, uint32_t size>
    LocalTensor<T> Alloc(STANDIN_SITE) {
        return Alloc<T>(size, site);
    }

    template <TPosition, class T>
    LocalTensor<T> Alloc(uint32_t size, STANDIN_SITE) {
        return Alloc<T>(size, site);
    }

private:
    uint32_t next_ = 0;
};

// All of UB that InitBuffer has left.
template <class T, TPosition>
bool PopStackBuffer(LocalTensor<T>& tensor, STANDIN_SITE) {
    tensor = standin::whole<T>(standin::spare_buffer(site));
    return tensor.GetSize() > 0;
}

class TPipe : public standin::Allocator {
public:
    TPipe(STANDIN_SITE) { Init(site); }
    ~TPipe() { Destroy(); }
    void Init(STANDIN_SITE) { standin::open_pipe(site, this); }
    void Destroy() { standin::close_pipe(this); }
    void DestroyWithoutPipeAll() { Destroy(); }
    void Reset() { standin::reset_pipe(); }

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
namespace AscendC {
using ::GetTPipePtr;
}
