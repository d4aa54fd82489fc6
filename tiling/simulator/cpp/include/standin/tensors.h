// LocalTensor and GlobalTensor. Every access goes through the runtime's checks.
#pragma once

#include "calls.h"

namespace standin {

// What an operator between two tensors gives: the instruction that assigning it runs.
struct Pending {
    const char* name;
    Ub left, right;
    int64_t count;
    int mode = 0;
};

// The right operand of such an operator, which records the line as it is converted.
struct Assigned {
    Assigned(const Pending& pending, STANDIN_SITE) : pending(pending), site(site) {}
    Pending pending;
    Site site;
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
        : LocalTensor({standin::place_buffer(site, address, standin::bytes_of<T>(size))},
                      standin::bytes_of<T>(size)) {}
    LocalTensor(standin::Ub place, int64_t bytes)
        : at{place.buffer, place.offset, standin::type_of<T>}, bytes_(bytes) {}

    LocalTensor operator[](uint32_t offset) const {
        // An address of UB has 32 bits, so a negative offset works.
        int64_t skipped =
            int32_t(offset) < 0 ? int32_t(offset) * int64_t(sizeof(T)) : standin::bytes_of<T>(offset);
        return {{at.buffer, at.offset + skipped}, bytes_ - skipped};
    }
    T& operator()(uint32_t index, STANDIN_SITE) const {
        return *static_cast<T*>(standin::reference(site, (*this)[index].at));
    }
    T GetValue(uint32_t index, STANDIN_SITE) const {
        return standin::from_bits<T>(standin::get_value(site, (*this)[index].at));
    }

    template <class S>
    void SetValue(uint32_t index, S value, STANDIN_SITE) const {
        standin::set_value(site, (*this)[index].at, standin::to_bits(static_cast<T>(value)));
    }

#define STANDIN_OPERATOR(op, ...) \
    standin::Pending operator op(const LocalTensor& other) const { return pending(other, __VA_ARGS__); }
    STANDIN_OPERATOR(+, "Add")
    STANDIN_OPERATOR(-, "Sub")
    STANDIN_OPERATOR(*, "Mul")
    STANDIN_OPERATOR(/, "Div")
    STANDIN_OPERATOR(&, "And")
    STANDIN_OPERATOR(|, "Or")
    STANDIN_OPERATOR(<, "Compare", CMPMODE::LT)
    STANDIN_OPERATOR(>, "Compare", CMPMODE::GT)
    STANDIN_OPERATOR(==, "Compare", CMPMODE::EQ)
    STANDIN_OPERATOR(<=, "Compare", CMPMODE::LE)
    STANDIN_OPERATOR(>=, "Compare", CMPMODE::GE)
    STANDIN_OPERATOR(!=, "Compare", CMPMODE::NE)
#undef STANDIN_OPERATOR

    void operator=(standin::Assigned right) {
        const standin::Pending& p = right.pending;
        standin::lanewise(right.site, p.name, at, {p.left, p.right}, p.name[0] == 'C' ? p.count : GetSize(),
                          p.mode);
    }

    template <class U>
    LocalTensor<U> ReinterpretCast() const {
        return {at, bytes_};
    }

    uint64_t GetPhyAddr(uint32_t offset = 0) const { return standin::pointer_to((*this)[offset].at); }
    uint32_t GetSize() const { return bytes_ * 2 / standin::bytes_of<T>(2); }
    uint32_t GetLength() const { return bytes_; }
    int32_t GetPosition() const { return int32_t(TPosition::VECCALC); }
    void Print(uint32_t = 0) const {}
    void SetSize(uint32_t size) { bytes_ = standin::bytes_of<T>(size); }
    void SetBufferLen(uint32_t bytes) { bytes_ = bytes; }
    void SetShapeInfo(const ShapeInfo& shape) { shape_ = standin::kept_shape(shape); }
    ShapeInfo GetShapeInfo() const { return shape_ ? *shape_ : ShapeInfo(); }
    void SetUserTag(int32_t tag) { standin::user_tag(at.buffer) = tag; }
    int32_t GetUserTag() const { return standin::user_tag(at.buffer); }

    template <class S>
    void SetAddrWithOffset(const LocalTensor<S>& other, uint32_t offset) {
        *this = other[offset].template ReinterpretCast<T>();
    }

    standin::Ub at{standin::NONE, 0, standin::type_of<T>};

private:
    standin::Pending pending(const LocalTensor& other, const char* name, CMPMODE mode = {}) const {
        return {name, at, other.at, GetSize(), int(mode)};
    }

    int64_t bytes_ = 0;
    const ShapeInfo* shape_ = nullptr;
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
        rest.at.offset += standin::bytes_of<T>(offset), rest.size_ -= offset;
        return rest;
    }
    T& operator()(uint64_t index) const { return *GetPhyAddr(index); }
    T GetValue(uint64_t index, STANDIN_SITE) const {
        return standin::from_bits<T>(standin::get_value(site, (*this)[index].at));
    }
    void SetValue(uint64_t index, T value, STANDIN_SITE) {
        standin::set_value(site, (*this)[index].at, standin::to_bits(value));
    }

    const T* GetPhyAddr() const { return GetPhyAddr(0); }
    T* GetPhyAddr(uint64_t offset) const { return static_cast<T*>(standin::address_of((*this)[offset].at)); }
    uint64_t GetSize() const { return size_; }

    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}
    void SetShapeInfo(const ShapeInfo& shape) { shape_ = standin::kept_shape(shape); }
    ShapeInfo GetShapeInfo() const { return shape_ ? *shape_ : ShapeInfo(); }

    template <class U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<U*>(GetPhyAddr(0)), size_ * sizeof(T) / sizeof(U));
        return other;
    }

    standin::Gm at{standin::NONE, 0, standin::type_of<T>};

private:
    uint64_t size_ = 0;
    const ShapeInfo* shape_ = nullptr;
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

template <class T>
using Same = std::enable_if_t<true, T>;  // keeps an argument out of the deduction of T

// A scalar operand must have the tensor's own type; only arch 3510 converts it.
#if __NPU_ARCH__ == 3510
template <class T>
using Scalar = const Same<T>&;
#else
template <class T>
using Scalar = const T&;
#endif

}  // namespace standin
