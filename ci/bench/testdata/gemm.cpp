// Usage: gemm rocblas|openblas sgemm|dgemm N. Times a product of square matrices, and checks it.
#include <hip/hip_runtime_api.h>
#include <rocblas/rocblas.h>
#include <vector>

#include "timing.h"

template <typename T> using Gemm = void(int layout, int transpose_a, int transpose_b, int m, int n, int k, T alpha, const T *a, int lda,
                                        const T *b, int ldb, T beta, T *c, int ldc);
extern "C" Gemm<float> cblas_sgemm;
extern "C" Gemm<double> cblas_dgemm;

template <typename T, typename OnDevice> static void measure(bool on_device, int n, Gemm<T> *cblas, OnDevice rocblas)
{
    enum { COLUMN_MAJOR = 102, AS_IT_IS = 111 };
    std::vector<T> a(n * n), want(n * n), got(n * n);
    for (int i = 0; i < n * n; i++)
        a[i] = i % 13 - 6;
    auto on_host = [&] { cblas(COLUMN_MAJOR, AS_IT_IS, AS_IT_IS, n, n, n, 1, a.data(), n, a.data(), n, 0, want.data(), n); };
    if (!on_device)
        return print_best(10, 1, on_host);

    T *left, *right, *product, one = 1, zero = 0;
    size_t bytes = a.size() * sizeof(T);
    rocblas_handle handle;
    OK(rocblas_create_handle(&handle) || hipMalloc(&left, bytes) || hipMalloc(&right, bytes) || hipMalloc(&product, bytes));
    OK(hipMemcpy(left, a.data(), bytes, hipMemcpyHostToDevice) || hipMemcpy(right, a.data(), bytes, hipMemcpyHostToDevice));
    print_best(4, 1, [&] {
        OK(rocblas(handle, rocblas_operation_none, rocblas_operation_none, n, n, n, &one, left, n, right, n, &zero, product, n));
        OK(hipDeviceSynchronize());
    });
    on_host();
    OK(hipMemcpy(got.data(), product, bytes, hipMemcpyDeviceToHost) || got != want);
}

int main(int, char **argv)
{
    bool on_device = !strcmp(argv[1], "rocblas");
    if (!strcmp(argv[2], "sgemm"))
        measure<float>(on_device, atoi(argv[3]), cblas_sgemm, rocblas_sgemm);
    else
        measure<double>(on_device, atoi(argv[3]), cblas_dgemm, rocblas_dgemm);
}
