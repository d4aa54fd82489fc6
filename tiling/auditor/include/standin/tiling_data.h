// The buffer that a tiling function fills, and the two ways to declare the struct that goes into it.
#pragma once

#include <cstdio>
#include <type_traits>

#include "types.h"

namespace standin {

// The address of this variable stands for T. The engine finds it, and T's layout, in the debug information.
template <class T>
T* standin_struct = nullptr;

// Notes that a struct was put at `place`, if that is the start of the tiling data.
void note_struct(const void* place, const void* type);
bool register_struct(const char* name, const void* type);
void save_struct(void* place, size_t capacity, const void* data, size_t size, const void* type);
// A struct that was given a place is saved there when it ends, or when the tiling function does.
void attach_struct(void* place, const void* data, size_t size, const void* type);
void detach_struct(const void* data, const void* type);

}  // namespace standin

using errno_t = int;
#define EOK 0
#define sprintf_s snprintf
#define snprintf_s(buffer, capacity, count, ...) snprintf(buffer, capacity, __VA_ARGS__)
errno_t memset_s(void* destination, size_t capacity, int byte, size_t count);
errno_t memcpy_s(void* destination, size_t capacity, const void* source, size_t count);
errno_t strcpy_s(char* destination, size_t capacity, const char* source);
inline errno_t strcat_s(char* destination, size_t capacity, const char* source) {
    size_t used = __builtin_strlen(destination);
    return strcpy_s(destination + used, capacity - used, source);
}

template <class T, class = std::enable_if_t<std::is_class_v<T>>>
errno_t memcpy_s(void* destination, size_t capacity, const T* source, size_t count) {
    standin::note_struct(destination, &standin::standin_struct<T>);
    return memcpy_s(destination, capacity, static_cast<const void*>(source), count);
}

namespace gert {

class TilingData {
public:
    static constexpr size_t CAPACITY = 1 << 18;

    size_t GetCapacity() const { return CAPACITY; }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() const { return const_cast<char*>(data_); }
    void* Expand(size_t size);
    template <class T>
    ge::graphStatus Append(const T* values, size_t count) {
        void* place = Expand(count * sizeof(T));
        return place && !memcpy_s(place, CAPACITY, values, count * sizeof(T)) ? 0 : ge::GRAPH_FAILED;
    }
    template <class T>
    ge::graphStatus Append(const T& value) {
        return Append(&value, 1);
    }

private:
    size_t size_ = 0;
    alignas(64) char data_[CAPACITY] = {};
};

}  // namespace gert

// CANN lays these fields out at run time, by the rules that C++ has for a struct aligned to 8 B.
#define BEGIN_TILING_DATA_DEF(name)                                                                        \
    struct alignas(8) name {                                                                               \
        name(void* place = nullptr) {                                                                      \
            __builtin_memset(static_cast<void*>(this), 0, sizeof *this), SetDataPtr(place);                \
        }                                                                                                  \
        ~name() { ::standin::detach_struct(this, &::standin::standin_struct<name>); }                      \
        void SetDataPtr(void* place) {                                                                     \
            ::standin::attach_struct(place, this, sizeof *this, &::standin::standin_struct<name>);         \
        }                                                                                                  \
        size_t GetDataSize() const { return sizeof *this; }                                                \
        void SaveToBuffer(void* place, size_t capacity) const {                                            \
            ::standin::save_struct(place, capacity, this, sizeof *this, &::standin::standin_struct<name>); \
        }
#define TILING_DATA_FIELD_DEF(type, name)                   \
    type standin_##name;                                    \
    void set_##name(type value) { standin_##name = value; } \
    type get_##name() const { return standin_##name; }
#define TILING_DATA_FIELD_DEF_ARR(type, size, name)                       \
    type standin_##name[size];                                            \
    void set_##name(const type* values) {                                 \
        __builtin_memmove(standin_##name, values, sizeof standin_##name); \
    }                                                                     \
    type* get_##name() { return standin_##name; }
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) type name;
#define END_TILING_DATA_DEF \
    }                       \
    ;
#define REGISTER_TILING_DATA_CLASS(op, name) \
    static const bool standin_##op##name = ::standin::register_struct(#op, &::standin::standin_struct<name>);
