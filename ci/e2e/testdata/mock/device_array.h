#pragma once
#include <hip/hip_runtime.h>

#include <vector>

#include "cases.h"

// An exactly sized device buffer.
template <typename T> class DeviceArray {
public:
    explicit DeviceArray(size_t count) : count_(count)
    {
        OK(hipMalloc(&data_, bytes()));
        OK(hipMemset(data_, 0, bytes()));
    }
    explicit DeviceArray(const std::vector<T> &values) : count_(values.size())
    {
        OK(hipMalloc(&data_, bytes()));
        OK(hipMemcpy(data_, values.data(), bytes(), hipMemcpyHostToDevice));
    }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() { OK(hipFree(data_)); }

    T *get() const { return data_; }
    size_t bytes() const { return count_ * sizeof(T); }

    std::vector<T> read() const
    {
        std::vector<T> values(count_);
        OK(hipGetLastError());
        OK(hipMemcpy(values.data(), data_, bytes(), hipMemcpyDeviceToHost));
        return values;
    }

private:
    T *data_;
    size_t count_;
};

template <typename T, typename F> std::vector<T> tabulate(int count, F value_at)
{
    std::vector<T> values(count);
    for (int i = 0; i < count; i++)
        values[i] = value_at(i);
    return values;
}
