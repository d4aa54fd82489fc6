// Calls an entry with the launch's arguments, each converted to its parameter's type.
#pragma once

#include "calls.h"

namespace standin {

template <class T>
constexpr bool is_number =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, half> || std::is_same_v<T, bfloat16_t>;

template <class T>
T number(int index, const char* field) {
    static_assert(is_number<T>,
                  "a field that is a struct takes a mapping, and one that is an array takes a list");
    if constexpr (std::is_enum_v<T>) return T(number<std::underlying_type_t<T>>(index, field));
    else return from_bits<T>(number_argument(index, field, type_of<T>));
}

template <class T>
T argument(int index) {
    if constexpr (std::is_pointer_v<T>) {
        return static_cast<T>(pointer_argument(index));
    } else if constexpr (is_number<T>) {
        return number<T>(index, "");
    } else {
        T data;
        struct_argument(index, &data, sizeof data);
        return data;
    }
}

template <class... Parameters, size_t... index>
void call(void (*entry)(Parameters...), std::index_sequence<index...>) {
    entry(argument<std::decay_t<Parameters>>(index)...);
}

template <class... Parameters>
void call(void (*entry)(Parameters...)) {
    call(entry, std::index_sequence_for<Parameters...>());
}

// Stands for the entry where a key selects no instance of its template.
inline void no_instance() { tiling_key_is(~launch_key()); }

// The type of an entry's parameter, for decltype.
template <int index, class First, class... Rest>
auto parameter(void (*)(First, Rest...)) {
    if constexpr (index == 0) return std::decay_t<First>();
    else return parameter<index - 1>(static_cast<void (*)(Rest...)>(nullptr));
}

// A number that converts to the type of any template parameter.
struct KeyField {
    uint64_t value;
    template <class T>
    constexpr operator T() const {
        return T(value);
    }
};

}  // namespace standin
