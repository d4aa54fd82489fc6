// The high-level functions of whole rows and matrices, worked out in double.
#pragma once

#include "lanewise.h"

namespace standin {

// An unwritten element reads as this NaN, which arithmetic passes on.
const double UNWRITTEN = from_bits<double>(0x7ff8'0000'dead'0001);

// A tensor's first `count` elements.
class Values {
public:
    Values(Ub at, int64_t count, bool writes)
        : region_(vector_region(at, count * size_of(at.type), writes)),
          type_(at.type),
          size_(size_of(at.type)) {
        if (region_.start == NONE && launch.has_values) halt();
    }

    double operator[](int64_t i) const {
        if (region_.start == NONE) return 0;
        Cell cell = read(region_, i * size_, size_);
        return cell.unset        ? UNWRITTEN
               : is_float(type_) ? real_of(type_, cell.bits)
                                 : double(integer_of(type_, cell.bits));
    }

    void set(int64_t i, double value) const {
        if (region_.start == NONE) return;
        uint64_t bits = is_float(type_) ? bits_of(type_, value)
                                        : cast(type_, Type::float64_, RoundMode::CAST_RINT, to_bits(value));
        write(region_, i * size_, size_, {bits, spoiled(to_bits(fabs(value)) == to_bits(UNWRITTEN))});
    }

    void copy(int64_t i, const Values& from, int64_t j) const {
        if (region_.start != NONE) write(region_, i * size_, size_, read(from.region_, j * size_, size_));
    }

private:
    Region region_;
    Type type_;
    int size_;
};

struct Call {
    const Ub* tensors;
    const double* numbers;

    int64_t operator[](int i) const { return numbers[i]; }
    Values in(int i, int64_t count) const { return {tensors[i], count, false}; }
    Values out(int i, int64_t count) const { return {tensors[i], count, true}; }
    bool has(int i) const { return tensors[i].buffer != NONE; }
    int64_t per_block(int i) const { return BLOCK / size_of(tensors[i].type); }
};

// Each function returns the number of elements that it worked on.

int64_t arange(Call call) {
    Values out = call.out(0, call[2]);
    for (int64_t i = 0; i < call[2]; ++i) out.set(i, call.numbers[0] + i * call.numbers[1]);
    return call[2];
}

int64_t transpose_matrices(Call call) {
    int64_t rows = call[1], columns = call[2], total = call[0] * rows * columns;
    Values in = call.in(1, total), out = call.out(0, total);
    for (int64_t i = 0; i < total; ++i)
        out.copy(i / (rows * columns) * rows * columns + i % columns * rows + i / columns % rows, in, i);
    return total;
}

// `steps` is about how many passes of the vector unit the vendor's code makes over the elements.
constexpr struct {
    const char* name;
    int64_t (*run)(Call);
    int steps;
} COMPOSITES[] = {
    {"Arange", arange, 1},
    {"Transpose", transpose_matrices, 2},
};

void composite(Site site, const char* name, std::initializer_list<Ub> tensors,
               std::initializer_list<double> numbers) {
    begin(site, name);
    trace({name_of(*tensors.begin())});
    barrier(PIPE_V), enqueue(V), restore_mask();
    for (const auto& function : COMPOSITES) {
        if (!among(name, function.name)) continue;
        int64_t bytes = function.run({tensors.begin(), numbers.begin()}) * size_of(tensors.begin()->type);
        charge(VECTOR_INSTRUCTIONS, function.steps),
            charge(VECTOR_CYCLES, function.steps * ceil_div(bytes, REPEAT_BYTES));
    }
    barrier(PIPE_V);
}

}  // namespace standin
