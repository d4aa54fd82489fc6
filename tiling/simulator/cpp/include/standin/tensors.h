// LocalTensor and GlobalTensor. Neither holds a pointer: every access goes through the runtime's checks.
#pragma once

#include "calls.h"

namespace standin {

// What `tensor(index)` returns.
template <class T, class Address>
struct Element {
    operator T() const { return from_bits<T>(get_value(site, at)); }
    void operator=(T value) const { set_value(site, at, to_bits(value)); }
    void operator=(const Element& other) const { *this = T(other); }
    Site site;
    Address at;
};

template <class T>
Operand scalar(const T& value) {
    return {type_of<T>, to_bits(value)};
}

}  // namespace standin

namespace AscendC {

template <class T>
class LocalTensor {
public:
    using PrimType = T;

    LocalTensor() {}
    LocalTensor(TPosition, uint32_t address, uint32_t size, STANDIN_SITE)
        : LocalTensor({standin::place_buffer(site, address, size * sizeof(T))}, size * sizeof(T)) {}
    LocalTensor(standin::Ub place, int64_t bytes)
        : at{place.buffer, place.offset, standin::type_of<T>}, bytes_(bytes) {}

    LocalTensor operator[](uint32_t offset) const {
        int64_t skipped = offset * sizeof(T);
        return {{at.buffer, at.offset + skipped}, bytes_ - skipped};
    }
    standin::Element<T, standin::Ub> operator()(uint32_t index, STANDIN_SITE) const {
        return {site, (*this)[index].at};
    }
    T GetValue(uint32_t index, STANDIN_SITE) const { return (*this)(index, site); }

    template <class S>
    void SetValue(uint32_t index, S value, STANDIN_SITE) const {
        (*this)(index, site) = static_cast<T>(value);
    }

    template <class U>
    LocalTensor<U> ReinterpretCast() const {
        return {at, bytes_};
    }

    uint64_t GetPhyAddr(uint32_t offset = 0) const { return standin::address_of((*this)[offset].at); }
    uint32_t GetSize() const { return bytes_ / int64_t(sizeof(T)); }
    void SetSize(uint32_t size) { bytes_ = size * sizeof(T); }
    void SetBufferLen(uint32_t bytes) { bytes_ = bytes; }

    standin::Ub at{standin::NONE, 0, standin::type_of<T>};

private:
    int64_t bytes_ = 0;
};

template <class T>
class GlobalTensor {
public:
    using PrimType = T;

    // The chip does not hold an access to `size`, so the runtime holds it to the tensor alone.
    void SetGlobalBuffer(T* buffer, uint64_t size = 0) {
        at = standin::gm_at(buffer, standin::type_of<T>), size_ = size;
    }

    GlobalTensor operator[](uint64_t offset) const {
        GlobalTensor rest = *this;
        rest.at.offset += offset * sizeof(T), rest.size_ -= offset;
        return rest;
    }
    standin::Element<T, standin::Gm> operator()(uint64_t index, STANDIN_SITE) const {
        return {site, (*this)[index].at};
    }
    T GetValue(uint64_t index, STANDIN_SITE) const { return (*this)(index, site); }
    void SetValue(uint64_t index, T value, STANDIN_SITE) { (*this)(index, site) = value; }

    const T* GetPhyAddr() const { return GetPhyAddr(0); }
    T* GetPhyAddr(uint64_t offset) const { return static_cast<T*>(standin::address_of((*this)[offset].at)); }
    uint64_t GetSize() const { return size_; }

    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

#if __NPU_ARCH__ == 3510
    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(GetPhyAddr(0)), size_ * sizeof(T) / sizeof(U));
        return other;
    }
#endif

    standin::Gm at{standin::NONE, 0, standin::type_of<T>};

private:
    uint64_t size_ = 0;
};

}  // namespace AscendC

namespace standin {

template <class T>
using Local = const AscendC::LocalTensor<T>&;

template <class T>
using Global = const AscendC::GlobalTensor<T>&;

template <class T>
AscendC::LocalTensor<T> whole(int buffer) {
    return {{buffer}, buffer_bytes(buffer)};
}

// A scalar operand must have the tensor's own type; only arch 3510 converts it.
#if __NPU_ARCH__ == 3510
template <class T>
using Scalar = const std::enable_if_t<true, T>&;
#else
template <class T>
using Scalar = const T&;
#endif

}  // namespace standin
