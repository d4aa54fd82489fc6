// The bodies of standin/types.h, optional/utilities.h and standin/template_keys.h.
#pragma once

#include "../optional/tiling_class.h"

namespace standin {

bool read_past_rank, lacked_values;

int bits_of(ge::DataType type) {
#define STANDIN_BITS(name, number, bits) \
    case number: return bits;
    switch (int(type)) { STANDIN_DTYPES(STANDIN_BITS) }
    return 0;
}

std::vector<int64_t> dims_of(const gert::Shape& shape) {
    std::vector<int64_t> dims;
    for (size_t i = 0; i < std::min(shape.GetDimNum(), shape.kMaxDimNum); ++i)
        dims.push_back(shape.GetDim(i));
    return dims;
}

KeyField::KeyField(int bits) : bits(bits) {}

// The list is a kind, and for ranges their count and each one's ends, and then single values.
KeyField::KeyField(int bits, std::initializer_list<uint64_t> declared) : bits(bits) {
    const uint64_t* next = declared.begin();
    for (uint64_t ranges = *next++ == ASCENDC_TPL_UI_LIST ? 0 : *next++; ranges--; next += 2) {
        for (uint64_t value = next[0]; value <= next[1]; ++value) values.push_back(value);
    }
    values.insert(values.end(), next, declared.end());
}

uint64_t encode_key(const std::vector<KeyField>& fields, std::initializer_list<uint64_t> arguments) {
    uint64_t key = 0;
    for (size_t i = 0, shift = 0; i < std::min(fields.size(), arguments.size()); shift += fields[i++].bits) {
        uint64_t value = arguments.begin()[i];
        if (const auto& values = fields[i].values; !values.empty()) {
            value = std::find(values.begin(), values.end(), value) - values.begin();
            if (value == values.size()) return INVALID_TILING_KEY;
        }
        key |= value << shift;
    }
    return key;
}

}  // namespace standin

errno_t memset_s(void* destination, size_t capacity, int byte, size_t count) {
    return !destination || count > capacity ? ERANGE : (memset(destination, byte, count), EOK);
}

errno_t memcpy_s(void* destination, size_t capacity, const void* source, size_t count) {
    return !destination || !source || count > capacity ? ERANGE : (memmove(destination, source, count), EOK);
}

errno_t strcpy_s(char* destination, size_t capacity, const char* source) {
    return memcpy_s(destination, capacity, source, strlen(source) + 1);
}

namespace ge {

int GetSizeByDataType(DataType type) {
    int bits = standin::bits_of(type);
    return !bits ? -1 : bits % 8 ? kDataTypeSizeBitOffset + bits : bits / 8;
}

int64_t GetSizeInBytes(int64_t elements, DataType type) {
    return (elements * standin::bits_of(type) + 7) / 8;
}

const char* GetFormatName(Format format) {
#define STANDIN_FORMAT_NAME(name, number) \
    case number: return #name;
    switch (int(format)) { STANDIN_FORMATS(STANDIN_FORMAT_NAME) }
    return "RESERVED";
}

bool TypeUtils::GetDataTypeLength(DataType type, uint32_t& length) {
    return standin::bits_of(type) && (length = GetSizeByDataType(type));
}

std::string TypeUtils::DataTypeToSerialString(DataType type) {
#define STANDIN_DTYPE_NAME(name, number, bits) \
    case number: return "DT_" #name;
    switch (int(type)) { STANDIN_DTYPES(STANDIN_DTYPE_NAME) }
    return "DT_UNDEFINED";
}

std::string TypeUtils::FormatToSerialString(Format format) { return GetFormatName(format); }
AscendString TypeUtils::DataTypeToAscendString(DataType type) { return DataTypeToSerialString(type).c_str(); }
AscendString TypeUtils::FormatToAscendString(Format format) { return GetFormatName(format); }

Shape::Shape() {}
Shape::Shape(const std::vector<int64_t>& dims) : dims_(dims) {}
size_t Shape::GetDimNum() const { return dims_.size(); }
int64_t Shape::GetDim(size_t axis) const { return axis < dims_.size() ? dims_[axis] : 0; }
std::vector<int64_t> Shape::GetDims() const { return dims_; }
int64_t Shape::GetShapeSize() const {
    return std::accumulate(dims_.begin(), dims_.end(), int64_t(!dims_.empty()), std::multiplies<>());
}

}  // namespace ge

namespace gert {

Shape::Shape(const std::initializer_list<int64_t>& dims) {
    for (int64_t size : dims) AppendDim(size);
}

bool Shape::operator==(const Shape& other) const {
    return standin::dims_of(*this) == standin::dims_of(other);
}

int64_t Shape::GetShapeSize() const {
    int64_t elements = 1;
    for (size_t i = 0; i < rank_; ++i) {
        if (__builtin_mul_overflow(elements, dims_[i], &elements)) return kInvalidDimValue;
    }
    return elements;
}

int64_t Shape::GetDim(size_t axis) const { return (*this)[axis]; }

const int64_t& Shape::operator[](size_t axis) const {
    standin::read_past_rank |= axis >= rank_;
    return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue;
}

// As in CANN, the rank grows only to `axis`, which leaves that axis out.
void Shape::SetDim(size_t axis, int64_t size) {
    if (axis < kMaxDimNum) dims_[axis] = size, rank_ = std::max(rank_, axis);
}

Shape& Shape::AppendDim(int64_t size) {
    if (rank_ < kMaxDimNum) dims_[rank_++] = size;
    return *this;
}

const void* Tensor::GetAddr() const {
    standin::lacked_values |= !standin_data;
    return standin_data;
}

void* TilingData::Expand(size_t size) {
    return size_ + size > CAPACITY ? nullptr : data_ + (size_ += size) - size;
}

}  // namespace gert

namespace Ops::Base {

std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
std::string ToString(ge::Format format) { return ge::GetFormatName(format); }
std::string ToString(const gert::Shape& shape) { return standin::json(standin::dims_of(shape)); }

std::string ToString(const std::vector<const gert::Shape*>& shapes) {
    std::string items;
    for (const gert::Shape* shape : shapes) standin::append(items, ToString(*shape));
    return '[' + items + ']';
}

void SetUnknownRank(gert::Shape& shape) { shape = {ge::UNKNOWN_DIM_NUM}; }
bool IsUnknownRank(const gert::Shape& shape) { return shape == gert::Shape{ge::UNKNOWN_DIM_NUM}; }

void SetUnknownShape(int64_t rank, gert::Shape& shape) {
    for (shape.SetScalar(); rank-- > 0;) shape.AppendDim(ge::UNKNOWN_DIM);
}

bool IsUnknownShape(const gert::Shape& shape) {
    auto dims = standin::dims_of(shape);
    return std::count(dims.begin(), dims.end(), ge::UNKNOWN_DIM);
}

const gert::Shape& EnsureNotScalar(const gert::Shape& shape) {
    static const gert::Shape one{1};
    return shape.IsScalar() ? one : shape;
}

bool IsRegbaseSocVersion(const gert::ExtendedKernelContext*) {
    return platform_ascendc::PlatformAscendC(nullptr).GetCurNpuArch() == NpuArch::DAV_3510;
}

bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result) {
    if (a->GetDimNum() < b->GetDimNum()) std::swap(a, b);
    gert::Shape joined = *a;
    for (size_t i = 0, axis = a->GetDimNum() - b->GetDimNum(); i < b->GetDimNum(); ++i, ++axis) {
        if (joined[axis] == 1) joined[axis] = b->GetDim(i);
        else if (b->GetDim(i) != 1 && b->GetDim(i) != joined[axis]) return false;
    }
    return *result = joined, true;
}

bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
    gert::Shape joined;
    for (const gert::Shape* shape : shapes) {
        if (!shape || !BroadcastShape(&joined, shape, &joined)) return false;
    }
    return *result = joined, true;
}

ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
    for (size_t i = 0; i < context->GetOutputsNum(); ++i)
        *context->GetOutputShape(i) = *context->GetInputShape(0);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
    return InferShape4Broadcast(context, 2);
}

ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t inputs) {
    std::vector<const gert::Shape*> shapes;
    for (size_t i = 0; i < inputs; ++i) shapes.push_back(context->GetInputShape(i));
    return BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

bool standin_integers(const gert::Tensor* tensor, gert::Shape& values) {
    int bits = tensor ? standin::bits_of(tensor->GetDataType()) : 0;
    if ((bits != 32 && bits != 64) || !tensor->GetAddr()) return false;
    values.SetScalar();
    for (int64_t i = 0; i < tensor->GetShapeSize(); ++i) {
        values.AppendDim(bits == 32 ? tensor->GetData<int32_t>()[i] : tensor->GetData<int64_t>()[i]);
    }
    return true;
}

ge::graphStatus standin_reduce(const gert::Shape& shape, std::vector<int64_t> axes, bool keep,
                               gert::Shape& result) {
    int64_t rank = shape.GetDimNum();
    for (int64_t& axis : axes) {
        if (!CheckAxisBounds(rank, axis)) return ge::GRAPH_FAILED;
        axis += axis < 0 ? rank : 0;
    }
    gert::Shape reduced;
    for (int64_t axis = 0; axis < rank; ++axis) {
        if (!std::count(axes.begin(), axes.end(), axis)) reduced.AppendDim(shape.GetDim(axis));
        else if (keep) reduced.AppendDim(1);
    }
    return result = reduced, ge::GRAPH_SUCCESS;
}

ge::graphStatus InferShape4Reduce(gert::InferShapeContext* context) {
    gert::Shape axes;
    const bool* keep = context->GetAttrs()->GetBool(0);
    if (!keep || !standin_integers(context->GetInputTensor(1), axes)) return ge::GRAPH_FAILED;
    return standin_reduce(*context->GetInputShape(0), standin::dims_of(axes), *keep,
                          *context->GetOutputShape(0));
}

}  // namespace Ops::Base
