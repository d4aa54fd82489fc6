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

    Cell cell(int64_t i) const { return region_.start == NONE ? Cell{} : read(region_, i * size_, size_); }
    void put(int64_t i, Cell value) const {
        if (region_.start != NONE) write(region_, i * size_, size_, value);
    }
    void copy(int64_t i, const Values& from, int64_t j) const { put(i, from.cell(j)); }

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
    // A copy of an operand, or `absent` throughout if the call has none.
    std::vector<double> all(int i, int64_t count, double absent = 0) const {
        if (!has(i)) return std::vector<double>(count, absent);
        Values given = in(i, count);
        std::vector<double> values(count);
        for (int64_t j = 0; j < count; ++j) values[j] = given[j];
        return values;
    }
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

// The two sources lie one after the other, and so do the two results. One source may stand for both.
int64_t interleave(Call call) {
    int64_t count = std::max<int64_t>(call[0], 0);
    bool is_single = !call.has(3), joins = among(core->instruction, "Interleave");
    Values in[] = {call.in(2, count << is_single), call.in(3 - is_single, count)},
           out[] = {call.out(0, count), call.out(1, count)};
    std::vector<Cell> cells(2 * count);
    for (int64_t i = 0; i < 2 * count; ++i)
        cells[i] = is_single ? in[0].cell(i) : in[i / count].cell(i % count);
    for (int64_t i = 0; i < 2 * count; ++i)
        out[i / count].put(i % count, cells[joins ? i % 2 * count + i / 2 : i % count * 2 + i / count]);
    return 2 * count;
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

// The tensors are those of `Norm`. RmsNorm has no mean, and Normalize is given the mean and the variance.
int64_t normalise(Call call) {
    enum { DST, MEAN, VARIANCE, RSTD, SRC, GAMMA, BETA, RESIDUAL };
    bool is_given = among(core->instruction, "Normalize");
    int64_t rows = call[0], pitch = call[1], count = call[2];
    std::vector<double> x = call.all(SRC, rows * pitch), residual = call.all(RESIDUAL, rows * pitch),
                        gamma = call.all(GAMMA, count, 1), beta = call.all(BETA, count);
    for (int64_t i = 0; call.has(RESIDUAL) && i < rows * pitch; ++i)
        x[i] = x[i] * call.numbers[4] + residual[i];
    Values out = call.out(DST, rows * pitch);
    for (int64_t row = 0, first = 0; row < rows; ++row, first += pitch) {
        double mean = 0, variance = 0;
        for (int64_t i = 0; call.has(MEAN) && i < count; ++i) mean += x[first + i] / count;
        for (int64_t i = 0; i < count; ++i) variance += pow(x[first + i] - mean, 2) / count;
        if (is_given) mean = call.in(MEAN, rows)[row], variance = call.in(VARIANCE, rows)[row];
        double rstd = 1 / sqrt(variance + call.numbers[3]);
        for (int64_t i = 0; i < pitch; ++i)
            out.set(first + i, i < count ? (x[first + i] - mean) * rstd * gamma[i] + beta[i] : 0);
        if (call.has(MEAN) && !is_given) call.out(MEAN, rows).set(row, mean);
        if (call.has(VARIANCE) && !is_given) call.out(VARIANCE, rows).set(row, variance);
        if (call.has(RSTD)) call.out(RSTD, rows).set(row, rstd);
    }
    return rows * pitch;
}

int64_t normalise_gradient(Call call) {
    int64_t rows = call[0], pitch = call[1], count = call[2];
    std::vector<double> dy = call.all(2, rows * pitch), x = call.all(3, rows * pitch),
                        variance = call.all(4, rows), mean = call.all(5, rows), gamma = call.all(6, pitch);
    Values dx = call.out(0, rows * pitch), normed = call.out(1, rows * pitch);
    for (int64_t row = 0, first = 0; row < rows; ++row, first += pitch) {
        double rstd = 1 / sqrt(variance[row] + call.numbers[3]), level = 0, slope = 0;
        for (int64_t i = first; i < first + pitch; ++i)
            x[i] = (x[i] - mean[row]) * rstd, dy[i] *= gamma[i - first];
        for (int64_t i = first; i < first + count; ++i) level += dy[i] / count, slope += dy[i] * x[i] / count;
        for (int64_t i = first; i < first + pitch; ++i)
            dx.set(i, (dy[i] - level - slope * x[i]) * rstd), normed.set(i, x[i]);
    }
    return rows * pitch;
}

// The gradients of gamma and beta, as sums down the columns.
int64_t affine_gradient(Call call) {
    int64_t total = call[0] * call[1];
    std::vector<double> normed = call.all(2, total), dy = call.all(3, total);
    Values dgamma = call.out(0, call[1]), dbeta = call.out(1, call[1]);
    for (int64_t column = 0; column < call[1]; ++column) {
        double scaled = 0, plain = 0;
        for (int64_t i = column; i < total; i += call[1]) scaled += dy[i] * normed[i], plain += dy[i];
        dgamma.set(column, scaled), dbeta.set(column, plain);
    }
    return total;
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

// After the count come the channels, and the scale and the offset where those are numbers. The vendor's code
// works in float16.
int64_t quantise(Call call) {
    if (!within("the number of scales", call[1], 1, INT32_MAX)) return 0;
    std::vector<double> scales = call.all(2, call[1], call.numbers[2]),
                        offsets = call.all(3, call[1], call.numbers[3]);
    Values in = call.in(1, call[0]), out = call.out(0, call[0]);
    for (int64_t i = 0; i < call[0]; ++i) {
        double scale = scales[i % call[1]], offset = offsets[i % call[1]], exact = in[i] * scale + offset;
        out.set(i, exact != exact ? exact : float(half(in[i]) * half(scale) + half(offset)));
    }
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

// After the shape come the shape of the scales, and the offset and the scale where those are numbers.
int64_t antiquantise(Call call) {
    int64_t total = call[0] * call[1], groups = call[2] * call[3];
    bool in_float16 = call.tensors[0].type == Type::float16_ && launch.arch != 3510;
    if (total && (!within("the rows of scales", call[2], 1, call[0]) ||
                  !within("the columns of scales", call[3], 1, call[1])))
        return 0;
    std::vector<double> in = call.all(1, total), offsets = call.all(2, groups, call.numbers[4]),
                        scales = call.all(3, groups, call.numbers[5]);
    Values out = call.out(0, total);
    for (int64_t i = 0; i < total; ++i) {
        int64_t group = i / call[1] * call[2] / call[0] * call[3] + i % call[1] * call[3] / call[1];
        double sum = in[i] + offsets[group];
        out.set(i, (in_float16 && sum == sum ? float(half(sum)) : sum) * scales[group]);
    }
    return total;
}

// `steps` is about how many passes of the vector unit the vendor's code makes over the elements.
constexpr struct {
    const char* name;
    int64_t (*run)(Call);
    int steps;
} COMPOSITES[] = {
    {"Arange", arange, 1},
    {"Interleave DeInterleave", interleave, 1},
    {"Transpose", transpose_matrices, 2},
    {"SoftMax LogSoftMax SimpleSoftMax SoftmaxFlashV2", softmax, 10},
    {"SoftmaxGrad", softmax_gradient, 5},
    {"RmsNorm LayerNorm DeepNorm Normalize", normalise, 8},
    {"LayerNormGrad", normalise_gradient, 16},
    {"LayerNormGradBeta", affine_gradient, 3},
    {"Sum Mean ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceAny ReduceAll", reduce_matrix, 2},
    {"CumSum", cumulate, 6},
    {"TopK", top_k, 96},
    {"Select DropOut", choose, 3},
    {"Pad UnPad", repitch, 3},
    {"AscendDequant", dequantise, 3},
    {"AscendAntiQuant", antiquantise, 3},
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
