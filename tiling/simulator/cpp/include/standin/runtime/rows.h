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

// Most functions take the rows, their pitch, and the elements of each that count. A softmax keeps a row's
// sum or maximum in a whole block.

void set_block(Call call, int tensor, int64_t row, double value) {
    if (!call.has(tensor)) return;
    Ub at = call.tensors[tensor];
    Values out({at.buffer, at.offset + row * BLOCK, at.type}, call.per_block(tensor), true);
    for (int64_t i = 0; i < call.per_block(tensor); ++i) out.set(i, value);
}

double block_of(Call call, int tensor, int64_t row) {
    return call.in(tensor, call[0] * call.per_block(tensor))[row * call.per_block(tensor)];
}

// The vendor's LogSoftMax takes the logarithm to base 10. Its flash form leaves out the division, and may
// carry on from the sum and the maximum of earlier columns.
int64_t softmax(Call call) {
    bool is_flash = among(core->instruction, "SoftmaxFlashV2"),
         is_given = among(core->instruction, "SimpleSoftMax");
    Values in = call.in(3, call[0] * call[1]), out = call.out(0, call[0] * call[1]);
    for (int64_t row = 0, first = 0; row < call[0]; ++row, first += call[1]) {
        double top = is_flash && call[3] ? block_of(call, 6, row) : -HUGE_VAL, old_top = top, sum = 0;
        for (int64_t i = first; i < first + call[2]; ++i) top = top >= in[i] || top != top ? top : in[i];
        for (int64_t i = first; i < first + call[2]; ++i) sum += exp(in[i] - top);
        if (is_flash && call[3])
            sum += exp(old_top - top) * block_of(call, 5, row), set_block(call, 4, row, exp(old_top - top));
        if (is_given) sum = block_of(call, 1, row), top = block_of(call, 2, row);
        else set_block(call, 1, row, sum), set_block(call, 2, row, top);
        for (int64_t i = first; i < first + call[1]; ++i) {
            double value = exp(in[i] - top) / (is_flash ? 1 : sum);
            out.set(i, call[3] && !is_flash ? log10(value) : value);
        }
    }
    return call[0] * call[1];
}

int64_t softmax_gradient(Call call) {
    int64_t total = call[0] * call[1];
    Values gradient = call.in(1, total), in = call.in(2, total), out = call.out(0, call[3] ? 0 : total);
    for (int64_t row = 0, first = 0; row < call[0]; ++row, first += call[1]) {
        double sum = 0;
        for (int64_t i = first; i < first + call[2]; ++i) sum += gradient[i] * in[i];
        if (call[3]) set_block(call, 0, row, sum);
        for (int64_t i = first; !call[3] && i < first + call[1]; ++i) out.set(i, (gradient[i] - sum) * in[i]);
    }
    return total;
}

// RmsNorm has no mean, no variance and no beta.
int64_t normalise(Call call) {
    bool centres = call.has(1);
    Values in = call.in(3, call[0] * call[1]), gamma = call.in(4, call[1]),
           beta = call.in(4 + centres, call[1]);
    Values out = call.out(0, call[0] * call[1]);
    for (int64_t row = 0, first = 0; row < call[0]; ++row, first += call[1]) {
        double mean = 0, variance = 0;
        for (int64_t i = 0; centres && i < call[2]; ++i) mean += in[first + i] / call[2];
        for (int64_t i = 0; i < call[2]; ++i) variance += pow(in[first + i] - mean, 2) / call[2];
        for (int64_t i = 0; i < call[1]; ++i)
            out.set(first + i, (in[first + i] - mean) / sqrt(variance + call.numbers[3]) * gamma[i] +
                                   (centres ? beta[i] : 0));
        if (centres) call.out(1, row + 1).set(row, mean), call.out(2, row + 1).set(row, variance);
    }
    return call[0] * call[1];
}

// Along each row, or with the fourth number down each column.
int64_t reduce_matrix(Call call) {
    const char* name = core->instruction;
    bool averages = among(name, "Mean ReduceMean");
    const Meaning& meaning = *meaning_of(among(name, "ReduceMax ReduceAny")   ? "Max"
                                         : among(name, "ReduceMin ReduceAll") ? "Min"
                                         : among(name, "ReduceProd")          ? "Mul"
                                                                              : "Add");
    int64_t results = call[3] ? call[2] : call[0], count = call[3] ? call[0] : call[2],
            step = call[3] ? call[1] : 1;
    Values in = call.in(1, (call[0] - 1) * call[1] + call[2]), out = call.out(0, results);
    for (int64_t result = 0; count && result < results; ++result) {
        int64_t first = call[3] ? result : result * call[1];
        double total = in[first];
        for (int64_t i = 1; i < count; ++i) total = meaning.real(total, in[first + i * step], 0);
        out.set(result, averages ? total / count : total);
    }
    return call[0] * call[1];
}

int64_t cumulate(Call call) {
    int64_t total = call[0] * call[1], step = call[2] ? 1 : call[1];
    Values in = call.in(2, total), out = call.out(0, total);
    std::vector<double> sums(total);
    for (int64_t i = 0; i < total; ++i)
        out.set(i, sums[i] = in[i] + ((call[2] ? i % call[1] : i >= step) ? sums[i - step] : 0));
    if (!call.has(1)) return total;
    Values last = call.out(1, call[1]);
    for (int64_t i = 0; i < call[1]; ++i) last.copy(i, out, total - call[1] + i);
    return total;
}

// Each row of the results is padded to whole blocks. Of equal values, the first wins. A finished
// row gets the index n.
int64_t top_k(Call call) {
    int64_t k = call[3], pitch = round_up(k, call.per_block(0)), index_pitch = round_up(k, call.per_block(1));
    if (!within("k", k, 1, call[2])) return 0;
    Values in = call.in(2, call[0] * call[1]), values = call.out(0, call[0] * pitch),
           indices = call.out(1, call[0] * index_pitch);
    for (int64_t row = 0, first = 0; row < call[0]; ++row, first += call[1]) {
        std::vector<bool> taken(call[2]);
        auto key = [&](int64_t i) {
            return in[first + i] != in[first + i] ? HUGE_VAL : call[4] ? in[first + i] : -in[first + i];
        };
        for (int64_t rank = 0; rank < k; ++rank) {
            int64_t best = NONE;
            for (int64_t i = 0; i < call[2]; ++i)
                best = !taken[i] && (best == NONE || key(i) > key(best)) ? i : best;
            taken[best] = true, values.copy(row * pitch + rank, in, first + best);
            bool is_finished = call.has(4) && call.in(4, row + 1)[row];
            indices.set(row * index_pitch + rank, is_finished   ? call[2]
                                                  : call.has(3) ? call.in(3, best + 1)[best]
                                                                : best);
        }
    }
    return call[0] * call[1];
}

// After the shape come the mask's value that keeps the source, the other value, a factor, and whether the
// mask has bits or bytes.
int64_t choose(Call call) {
    int64_t total = call[0] * call[1];
    Values in = call.in(1, total), mask = call.in(2, call[0] * call[2]), out = call.out(0, total);
    for (int64_t i = 0; i < total; ++i) {
        int64_t column = i % call[1];
        double flag = mask[i / call[1] * call[2] + (call[6] ? column / 8 : column)];
        bool is_set = call[6] ? int(flag) >> column % 8 & 1 : flag != 0;
        out.set(i, flag != flag ? flag : is_set == call[3] ? in[i] * call.numbers[5] : call.numbers[4]);
    }
    return total;
}

// After the shape come the result's pitch, the padding on the left, and its value.
int64_t repitch(Call call) {
    Values in = call.in(1, call[0] * call[1]), out = call.out(0, call[0] * call[3]);
    for (int64_t i = 0; i < call[0] * call[3]; ++i) {
        int64_t column = i % call[3] - call[4];
        if (column >= 0 && column < call[2]) out.copy(i, in, i / call[3] * call[1] + column);
        else out.set(i, call.numbers[5]);
    }
    return call[0] * call[3];
}

// The vendor's code works in float16.
int64_t quantise(Call call) {
    Values in = call.in(1, call[0]), out = call.out(0, call[0]);
    for (int64_t i = 0; i < call[0]; ++i)
        out.set(i,
                in[i] != in[i] ? in[i] : float(half(in[i]) * half(call.numbers[1]) + half(call.numbers[2])));
    return call[0];
}

// Each row of the result is padded to whole blocks.
int64_t dequantise(Call call) {
    int64_t pitch = round_up(call[1], call.per_block(0));
    Values in = call.in(1, call[0] * call[1]), scales = call.in(2, call[2]),
           out = call.out(0, call[0] * pitch);
    for (int64_t i = 0; call[2] && i < call[0] * call[1]; ++i)
        out.set(i / call[1] * pitch + i % call[1], in[i] * scales[i % call[1] % call[2]]);
    return call[0] * call[1];
}

// `steps` is about how many passes of the vector unit the vendor's code makes over the elements.
constexpr struct {
    const char* name;
    int64_t (*run)(Call);
    int steps;
} COMPOSITES[] = {
    {"Arange", arange, 1},
    {"Transpose", transpose_matrices, 2},
    {"SoftMax LogSoftMax SimpleSoftMax SoftmaxFlashV2", softmax, 10},
    {"SoftmaxGrad", softmax_gradient, 5},
    {"RmsNorm LayerNorm", normalise, 8},
    {"Sum Mean ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceAny ReduceAll", reduce_matrix, 2},
    {"CumSum", cumulate, 6},
    {"TopK", top_k, 96},
    {"Select DropOut", choose, 3},
    {"Pad UnPad", repitch, 3},
    {"AscendDequant", dequantise, 3},
    {"AscendQuant", quantise, 3},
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
