// The Matmul object's loads into L1, its base blocks, and its stores from L0C, in the MDL template's order.
#pragma once

#include "../cube.h"
#include "gm.h"

namespace standin {

struct Range {
    int64_t start, length;
};

Range range_within(int64_t start, int64_t length, int64_t end) {
    return {start, std::min(length, end - start)};
}

int64_t blocks_of(int64_t length, int64_t base) { return (length + base - 1) / base; }

// Logs a transfer of `rows` x `columns` of a matrix, and returns the address of its first element.
Gm transfer_block(Gm matrix, int64_t pitch, Range rows, Range columns, Direction direction) {
    const Tensor& tensor = tensor_of(matrix);
    int64_t size = size_of(matrix.type), first = rows.start * pitch + columns.start;
    if (matrix.offset < 0 || first >= (tensor.bytes - matrix.offset) / size ||
        rows.length * pitch > int64_t(1) << 58) {
        fault("past_end", tensor.name, {"a block lies outside ", tensor.name, ", so the core is stopped"});
        halt();
    }
    matrix.offset += first * size;
    record(matrix, direction, columns.length * size, rows.length, pitch * size, DATA_COPY);
    trace({direction == READS ? "L1 <- " : "L0C -> ", tensor.name, "[", matrix.offset / size, "], ",
           rows.length, " x ", columns.length});
    return matrix;
}

// What lies outside the tensor has all its bits set, as unwritten memory does.
double element_of(Gm matrix, int64_t index) {
    const Tensor& tensor = launch.tensors[matrix.tensor];
    int64_t size = size_of(matrix.type), at = matrix.offset + index * size;
    uint64_t bits = at + size <= tensor.bytes ? read_bits(tensor.data + at, size) : ~0ull >> (64 - 8 * size);
    return is_float(matrix.type) ? real_of(matrix.type, bits) : double(integer_of(matrix.type, bits));
}

// One operand on its way through L1, from which each load takes `tall` lines and `deep` of K.
struct Feed {
    CubeOperand& operand;
    bool is_along_k;
    int64_t pitch, lines, k, tall, deep;

    // The block as lines by K, loaded first unless L1 has it.
    void take(Range wanted, Range ks, std::vector<double>& block) {
        int64_t line = wanted.start / tall * tall, first_k = ks.start / deep * deep;
        if (line != operand.line || first_k != operand.k) {
            Range down = range_within(line, tall, lines), along = range_within(first_k, deep, k);
            transfer_block(operand.at, pitch, is_along_k ? down : along, is_along_k ? along : down, READS);
            operand.line = line, operand.k = first_k;
        }
        if (!launch.has_values) return;
        int64_t line_step = is_along_k ? pitch : 1, k_step = is_along_k ? 1 : pitch;
        block.resize(wanted.length * ks.length);
        for (int64_t i = 0; i < wanted.length; ++i) {
            for (int64_t j = 0; j < ks.length; ++j) {
                block[i * ks.length + j] =
                    element_of(operand.at, (wanted.start + i) * line_step + (ks.start + j) * k_step);
            }
        }
    }
};

bool next_block(Site site, CubePiece& p) {
    begin(site, "Matmul");
    report.uses_cube = true;
    const AscendC::tiling::TCubeTiling& t = p.tiling;
    int64_t counts[] = {t.M,     t.N,     t.Ka,     t.Kb,     t.baseM, t.baseN,   t.baseK,
                        t.stepM, t.stepN, t.stepKa, t.stepKb, p.rows,  p.columns, p.k};
    for (int64_t count : counts) {
        if (count > 0) continue;
        fault("bad_count", "tiling", {"a size, a base block or a step of the TCubeTiling is below 1"});
        halt();
    }
    if (++p.block < blocks_of(p.rows, t.baseM) * blocks_of(p.columns, t.baseN)) return true;
    p.block = p.a.line = p.b.line = NONE;
    return false;
}

// The outer loop goes by the steps that L1 holds, and the inner one by base blocks.
void place_block(const CubePiece& p, Range& rows, Range& columns) {
    const AscendC::tiling::TCubeTiling& t = p.tiling;
    int64_t down = blocks_of(p.rows, t.baseM), across = blocks_of(p.columns, t.baseN);
    int64_t step = t.iterateOrder ? t.stepM : t.stepN, inner = t.iterateOrder ? across : down;
    int64_t first = p.block / (step * inner) * step, rest = p.block - first * inner;
    int64_t held = std::min(step, (t.iterateOrder ? down : across) - first);
    int64_t slow = first + rest % held, fast = rest / held;
    rows = range_within((t.iterateOrder ? slow : fast) * t.baseM, t.baseM, p.rows);
    columns = range_within((t.iterateOrder ? fast : slow) * t.baseN, t.baseN, p.columns);
}

// Sums are taken in double, which is exact for int8. The order of the cube's own is not published.
std::vector<double> block_sums(CubePiece& p, Range rows, Range columns) {
    const AscendC::tiling::TCubeTiling& t = p.tiling;
    bool trans_a = p.a.is_transposed, trans_b = p.b.is_transposed,
         has_bias = t.isBias && p.bias.tensor != NONE;
    Feed a{p.a,
           !trans_a,
           trans_a ? t.M : t.Ka,
           p.rows,
           p.k,
           int64_t(t.stepM) * t.baseM,
           int64_t(t.stepKa) * t.baseK};
    Feed b{p.b,
           trans_b,
           trans_b ? t.Kb : t.N,
           p.columns,
           p.k,
           int64_t(t.stepN) * t.baseN,
           int64_t(t.stepKb) * t.baseK};
    if (p.rows * p.k / 4 > tensor_of(p.a.at).bytes || p.columns * p.k / 4 > tensor_of(p.b.at).bytes) {
        fault("past_end", "piece", {"the piece is far larger than its operands"});
        halt();
    }
    Gm bias = has_bias ? transfer_block(p.bias, t.N, {0, 1}, columns, READS) : Gm{};
    std::vector<double> sums(launch.has_values ? rows.length * columns.length : 0), left, right;
    for (int64_t start = 0; start < p.k; start += t.baseK) {
        Range ks = range_within(start, t.baseK, p.k);
        a.take(rows, ks, left), b.take(columns, ks, right);
        for (size_t at = 0; at < sums.size(); ++at) {
            const double *x = &left[at / columns.length * ks.length],
                         *y = &right[at % columns.length * ks.length];
            double sum = sums[at];
            for (int64_t i = 0; i < ks.length; ++i) sum += x[i] * y[i];
            sums[at] = sum;
        }
    }
    for (size_t at = 0; has_bias && at < sums.size(); ++at) sums[at] += element_of(bias, at % columns.length);
    return sums;
}

void store_block(Site site, CubePiece& p, Gm result, bool accumulates, bool is_packed) {
    begin(site, "Matmul");
    if (p.block == NONE)
        return fault("queue", "L0C", {"GetTensorC has no block to store: Iterate comes first"});
    if (is_float(result.type) != is_float(p.a.at.type) || size_of(result.type) == 1)
        not_modelled(site, "a Matmul that quantizes its result");
    Range rows, columns;
    place_block(p, rows, columns);
    std::vector<double> sums = block_sums(p, rows, columns);
    if (is_packed) rows.start = columns.start = 0;
    int64_t size = size_of(result.type), pitch = is_packed ? columns.length : p.result_pitch;
    Gm at = transfer_block(result, pitch, rows, columns, accumulates ? ACCUMULATES : WRITES);
    if (!launch.has_values) return;
    std::vector<uint8_t> data(columns.length * size), written(data.size());
    Type atomic_type = std::exchange(core->atomic_type, result.type);
    inside(launch.tensors[at.tensor], at.offset, rows.length, data.size(), pitch * size,
           [&](int64_t row, int64_t, int64_t bytes) {
               for (int64_t i = 0; i < columns.length; ++i) {
                   double sum = sums[row * columns.length + i];
                   write_bits(
                       &data[i * size], size,
                       is_float(result.type) ? bits_of(result.type, float(sum)) : uint64_t(int64_t(sum)));
               }
               write_gm(at.tensor, at.offset + row * pitch * size, data.data(), written.data(), bytes,
                        accumulates ? "Add" : nullptr);
           });
    core->atomic_type = atomic_type;
}

}  // namespace standin
