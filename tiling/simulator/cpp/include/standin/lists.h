// Dynamic inputs and outputs: one kernel argument that stands for a list of tensors.
#pragma once

#include "tensors.h"

namespace AscendC {

template <class T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* shape) { shape_ = shape; }
    uint64_t GetDim() { return dim_; }
    uint64_t GetIndex() { return index_; }
    uint64_t GetShape(uint32_t axis) { return shape_[axis]; }
    T* GetDataPtr() { return data_; }
    GlobalTensor<T> GetDataObj() {
        uint64_t size = sizeof(T);  // the vendor's code gives bytes here too
        for (uint64_t axis = 0; axis < dim_; ++axis) size *= shape_[axis];
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, size);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t dim_ = 0, index_ = 0, *shape_ = nullptr;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* data, uint32_t = 0xffffffff, uint32_t = 0xffffffff) { Init(data); }
    void Init(void* data, uint32_t = 0xffffffff, uint32_t = 0xffffffff) { list_ = standin::list_at(data); }
    uint32_t GetSize() { return list_.size; }

    template <class T>
    T* GetDataPtr(uint32_t index, STANDIN_SITE) {
        return static_cast<T*>(standin::list_item(site, list_, index).data);
    }

    template <class T>
    void GetDesc(TensorDesc<T>& desc, uint32_t index, STANDIN_SITE) {
        standin::Item item = standin::list_item(site, list_, index);
        desc.dim_ = item.rank, desc.index_ = index, desc.data_ = static_cast<T*>(item.data);
        for (uint64_t axis = 0; axis < item.rank; ++axis) desc.shape_[axis] = item.shape[axis];
    }

private:
    standin::List list_{};
};

}  // namespace AscendC
