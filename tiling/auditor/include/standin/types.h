// Status codes, dtypes, formats, shapes and tensors. The numbers are those of CANN's graph/c_types.h.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

// clang-format off
// Name, number, bits.
#define STANDIN_DTYPES(X)                                                                                   \
    X(FLOAT, 0, 32) X(FLOAT16, 1, 16) X(INT8, 2, 8) X(INT32, 3, 32) X(UINT8, 4, 8) X(INT16, 6, 16)          \
    X(UINT16, 7, 16) X(UINT32, 8, 32) X(INT64, 9, 64) X(UINT64, 10, 64) X(DOUBLE, 11, 64) X(BOOL, 12, 8)    \
    X(STRING, 13, 0) X(DUAL_SUB_INT8, 14, 8) X(DUAL_SUB_UINT8, 15, 8) X(COMPLEX64, 16, 64)                  \
    X(COMPLEX128, 17, 128) X(QINT8, 18, 8) X(QINT16, 19, 16) X(QINT32, 20, 32) X(QUINT8, 21, 8)             \
    X(QUINT16, 22, 16) X(RESOURCE, 23, 64) X(STRING_REF, 24, 0) X(DUAL, 25, 40) X(VARIANT, 26, 64)          \
    X(BF16, 27, 16) X(UNDEFINED, 28, 0) X(INT4, 29, 4) X(UINT1, 30, 1) X(INT2, 31, 2) X(UINT2, 32, 2)       \
    X(COMPLEX32, 33, 32) X(HIFLOAT8, 34, 8) X(FLOAT8_E5M2, 35, 8) X(FLOAT8_E4M3FN, 36, 8)                   \
    X(FLOAT8_E8M0, 37, 8) X(FLOAT6_E3M2, 38, 6) X(FLOAT6_E2M3, 39, 6) X(FLOAT4_E2M1, 40, 4)                 \
    X(FLOAT4_E1M2, 41, 4) X(HIFLOAT4, 42, 4) X(MAX, 43, 0)

#define STANDIN_FORMATS(X)                                                                                  \
    X(NCHW, 0) X(NHWC, 1) X(ND, 2) X(NC1HWC0, 3) X(FRACTAL_Z, 4) X(NC1HWC0_C04, 12) X(FRACTAL_Z_C04, 13)    \
    X(CHWN, 14) X(HWCN, 16) X(C1HWNCoC0, 25) X(NDHWC, 27) X(FRACTAL_ZZ, 28) X(FRACTAL_NZ, 29) X(NCDHW, 30)  \
    X(DHWCN, 31) X(NDC1HWC0, 32) X(FRACTAL_Z_3D, 33) X(CN, 34) X(NC, 35) X(DHWNC, 36) X(RESERVED, 40)       \
    X(ALL, 41) X(NULL, 42) X(NCL, 47) X(FRACTAL_NZ_C0_16, 50) X(FRACTAL_NZ_C0_32, 51) X(MAX, 255)
// clang-format on

#define STANDIN_C_DTYPE(name, number, bits) C_DT_##name = number,
#define STANDIN_C_FORMAT(name, number) C_FORMAT_##name = number,
enum C_DataType { STANDIN_DTYPES(STANDIN_C_DTYPE) };
enum C_Format { STANDIN_FORMATS(STANDIN_C_FORMAT) };

namespace standin {
// Set when host code asks a shape for an axis that it does not have: the code was written for a higher rank.
extern bool read_past_rank;
}  // namespace standin

namespace ge {

using char_t = char;
using float32_t = float;
using graphStatus = uint32_t;
using Status = uint32_t;
constexpr graphStatus GRAPH_SUCCESS = 0, GRAPH_FAILED = 0xFFFFFFFF, GRAPH_PARAM_INVALID = 50331649;
constexpr graphStatus GRAPH_PARAM_OUT_OF_RANGE = 50331644, GRAPH_NULL_PTR = 50331538;
constexpr Status SUCCESS = 0, FAILED = 0xFFFFFFFF;
constexpr int64_t UNKNOWN_DIM = -1, UNKNOWN_DIM_NUM = -2;
// The size of a type that is no whole number of bytes is given as this plus its bits.
constexpr int32_t kDataTypeSizeBitOffset = 1000;

#define STANDIN_DTYPE(name, number, bits) DT_##name = number,
#define STANDIN_FORMAT(name, number) FORMAT_##name = number,
enum DataType { STANDIN_DTYPES(STANDIN_DTYPE) };
enum Format { STANDIN_FORMATS(STANDIN_FORMAT) };

int GetSizeByDataType(DataType type);
int64_t GetSizeInBytes(int64_t elements, DataType type);
const char* GetFormatName(Format format);
inline int32_t GetPrimaryFormat(int32_t format) { return format & 0xff; }

class AscendString {
public:
    AscendString(const char* text = "") : text_(text) {}
    const char* GetString() const { return text_.c_str(); }
    size_t GetLength() const { return text_.size(); }

private:
    std::string text_;
};

struct TypeUtils {
    static bool GetDataTypeLength(DataType type, uint32_t& length);
    static std::string DataTypeToSerialString(DataType type);
    static std::string FormatToSerialString(Format format);
    static AscendString DataTypeToAscendString(DataType type);
    static AscendString FormatToAscendString(Format format);
};

// The graph's shape, which the sizing functions of the high-level API take.
class Shape {
public:
    Shape();
    Shape(const std::vector<int64_t>& dims);
    size_t GetDimNum() const;
    int64_t GetDim(size_t axis) const;
    std::vector<int64_t> GetDims() const;
    int64_t GetShapeSize() const;

private:
    std::vector<int64_t> dims_;
};

class Operator;

}  // namespace ge

namespace gert {

struct Shape {
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = INT64_MIN;

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& dims);
    bool operator==(const Shape& other) const;
    bool operator!=(const Shape& other) const { return !(*this == other); }
    int64_t GetShapeSize() const;
    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    int64_t GetDim(size_t axis) const;
    void SetDim(size_t axis, int64_t size);
    Shape& AppendDim(int64_t size);
    const int64_t& operator[](size_t axis) const;
    int64_t& operator[](size_t axis) { return dims_[axis]; }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

struct StorageShape {
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin_(origin), storage_(storage) {}
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const { return storage_ == other.storage_; }
    bool operator!=(const StorageShape& other) const { return storage_ != other.storage_; }

private:
    Shape origin_, storage_;
};

struct StorageFormat {
    ge::Format GetOriginFormat() const { return standin_format; }
    ge::Format GetStorageFormat() const { return standin_format; }
    ge::Format standin_format = ge::FORMAT_ND;
};

struct CompileTimeTensorDesc : StorageFormat {
    ge::DataType GetDataType() const { return standin_dtype; }
    const StorageFormat& GetFormat() const { return *this; }
    ge::DataType standin_dtype = ge::DT_UNDEFINED;
};

struct Tensor : CompileTimeTensorDesc {
    const StorageShape& GetShape() const { return standin_shape; }
    const Shape& GetOriginShape() const { return standin_shape.GetOriginShape(); }
    const Shape& GetStorageShape() const { return standin_shape.GetStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), standin_dtype); }
    const void* GetAddr() const;
    template <class T>
    const T* GetData() const {
        return static_cast<const T*>(GetAddr());
    }

    StorageShape standin_shape;
    const void* standin_data = nullptr;
};

struct ContinuousVector {
    size_t GetSize() const { return standin_size; }
    size_t GetCapacity() const { return standin_size; }
    const void* GetData() const { return standin_data; }
    size_t standin_size;
    const void* standin_data;
};

template <class T>
struct TypedContinuousVector : ContinuousVector {
    const T* GetData() const { return static_cast<const T*>(standin_data); }
};

struct ContinuousVectorVector {
    size_t GetSize() const { return standin_size; }
    const ContinuousVector* Get(size_t index) const { return standin_lists + index; }
    size_t standin_size;
    const ContinuousVector* standin_lists;
};

template <class T>
struct Range {
    Range(T* least = nullptr, T* most = nullptr) : least_(least), most_(most) {}
    T* GetMin() const { return least_; }
    T* GetMax() const { return most_; }
    void SetMin(T* least) { least_ = least; }
    void SetMax(T* most) { most_ = most; }

private:
    T *least_, *most_;
};

}  // namespace gert
