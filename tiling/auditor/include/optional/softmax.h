// The tiling of the high-level SoftMax and SoftmaxGrad. The figures are those of asc-devkit,
// impl/adv_api/tiling/activation.
#pragma once

namespace optiling {

#define STANDIN_WORDS(a, b, c, d)      \
    TILING_DATA_FIELD_DEF(uint32_t, a) \
    TILING_DATA_FIELD_DEF(uint32_t, b) TILING_DATA_FIELD_DEF(uint32_t, c) TILING_DATA_FIELD_DEF(uint32_t, d)

BEGIN_TILING_DATA_DEF(SoftMaxTiling)
STANDIN_WORDS(srcM, srcK, srcSize, outMaxM)
STANDIN_WORDS(outMaxK, outMaxSize, splitM, splitK)
STANDIN_WORDS(splitSize, reduceM, reduceK, reduceSize)
STANDIN_WORDS(rangeM, tailM, tailSplitSize, tailReduceSize)
END_TILING_DATA_DEF

}  // namespace optiling

namespace AscendC::tiling {

struct SoftMaxTiling {
    uint32_t srcM, srcK, srcSize, outMaxM, outMaxK, outMaxSize, splitM, splitK, splitSize, reduceM, reduceK,
        reduceSize, rangeM, tailM, tailSplitSize, tailReduceSize;
};

}  // namespace AscendC::tiling

namespace standin {

// A tensor as rows along its last axis. Scratch is counted in floats.
struct SoftmaxRows {
    uint32_t width, rows, block;

    SoftmaxRows(const ge::Shape& shape, uint32_t size)
        : width(shape.GetDims().back()), rows(width ? shape.GetShapeSize() / width : 0), block(32 / size) {}

    uint32_t forward() const { return block + width + 64; }
    uint32_t backward(bool is_front) const {
        return block == 16 ? 2 * block + 3 * width + 64 : forward() + block * !is_front;
    }
    uint32_t least_on_950() const { return rows * (8 + width) + 256 + (rows + 7) / 8 * 8; }

    // A pass takes as many rows as the scratch holds, in multiples of 8 where it can.
    template <class Tiling>
    void fill(Tiling& tiling, uint32_t scratch_bytes, uint32_t row_floats) const {
        uint32_t pass = std::min(scratch_bytes / 4 / row_floats, rows);
        if (8 < pass && pass < rows) pass -= pass % 8;
        if (pass > 8 && rows % 8 == 0 && width % 64 == 0) {
            while (rows % pass) pass -= 8;
            while (pass * width >= 64 * 256) pass /= 2;
        }
        uint32_t passes = pass ? rows / pass : 0, rest = pass ? rows % pass : 0;
        AscendC::tiling::SoftMaxTiling fields{rows,   width, rows * width, rows,        block, rows * block,
                                              pass,   width, pass * width, pass,        block, pass * block,
                                              passes, rest,  rest * width, rest * block};
        static_assert(sizeof tiling == sizeof fields);
        memcpy(static_cast<void*>(&tiling), &fields, sizeof fields);
    }
};

}  // namespace standin

namespace AscendC {

inline uint32_t GetSoftMaxMaxTmpSize(const ge::Shape& shape, uint32_t size, bool) {
    standin::SoftmaxRows x(shape, size);
    return 4 * std::max(x.rows * x.forward(), standin::is_950() ? x.least_on_950() : 0);
}

inline uint32_t GetSoftMaxMinTmpSize(const ge::Shape& shape, uint32_t size, bool) {
    standin::SoftmaxRows x(shape, size);
    return 4 * (standin::is_950() ? std::max(x.least_on_950(), x.rows * (x.block + x.width)) : x.forward());
}

inline uint32_t GetSoftMaxGradMaxTmpSize(const ge::Shape& shape, uint32_t size, bool is_front, bool) {
    standin::SoftmaxRows x(shape, size);
    return 4 * x.rows * x.backward(is_front);
}

inline uint32_t GetSoftMaxGradMinTmpSize(const ge::Shape& shape, uint32_t size, bool is_front, bool) {
    standin::SoftmaxRows x(shape, size);
    return 4 * (standin::is_950() ? (x.rows + 63) / 64 * (is_front ? 64 : 128) : x.backward(is_front));
}

template <class Tiling>
void SoftMaxTilingFunc(const ge::Shape& shape, uint32_t size, uint32_t scratch_bytes, Tiling& tiling) {
    standin::SoftmaxRows x(shape, size);
    x.fill(tiling, scratch_bytes, x.forward());
}

template <class Tiling>
void SoftMaxGradTilingFunc(const ge::Shape& shape, uint32_t size, uint32_t scratch_bytes, Tiling& tiling,
                           bool is_front = false) {
    standin::SoftmaxRows x(shape, size);
    x.fill(tiling, scratch_bytes, x.backward(is_front));
}

}  // namespace AscendC
