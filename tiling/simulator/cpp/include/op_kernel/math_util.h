// Integer helpers that the vendor's operator libraries take from opbase.
#pragma once

#include "kernel_operator.h"

namespace Ops::Base {

template <class T>
constexpr T FloorDiv(T a, T b) {
    return b ? a / b : a;
}

template <class T>
constexpr T CeilDiv(T a, T b) {
    return b ? (a + b - 1) / b : a;
}

template <class T>
constexpr T FloorAlign(T a, T b) {
    return b ? a / b * b : a;
}

template <class T>
constexpr T CeilAlign(T a, T b) {
    return CeilDiv(a, b) * b;
}

}  // namespace Ops::Base
