// blas sgemm|dgemm|hgemm|dsyrk|spotrf|sbdsqr [MATRIX]: checks a rocBLAS or rocSOLVER result against the host's.
// The last argument names a matrix to allocate one column too short.
#include <hip/hip_runtime_api.h>
#include <rocsolver/rocsolver.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define CHECK(call) \
	if ((call) != 0) std::printf("failed: %s\n", #call), std::exit(2)

static std::string too_short;

// Its elements are small integers, so that sums are exact in any order.
template <class T> struct Matrix {
	std::vector<T> host;
	T *device;
	int rows;
	size_t bytes;

	Matrix(const char *name, int rows, int columns) : host(rows * columns), rows(rows) {
		for (T &element : host) element = std::rand() % 7 - 3;
		bytes = sizeof(T) * rows * (columns - (too_short == name));
		CHECK(hipMalloc((void **)&device, bytes)); // @matrix
		upload();
	}
	T &operator()(int i, int j) { return host[i + j * rows]; }
	void upload() { CHECK(hipMemcpy(device, host.data(), bytes, hipMemcpyHostToDevice)); }
	void download() { CHECK(hipMemcpy(host.data(), device, bytes, hipMemcpyDeviceToHost)); }
};

// The largest error in the lower triangle, or the whole, of c as a times b's transpose.
template <class T> double error_of(Matrix<T> &c, Matrix<T> &a, Matrix<T> &b, int depth, bool lower) {
	double worst = 0;
	for (int i = 0; i < a.rows; i++)
		for (int j = 0; j < (lower ? i + 1 : b.rows); j++) {
			double sum = 0;
			for (int l = 0; l < depth; l++) sum += double(a(i, l)) * double(b(j, l));
			double error = std::fabs(sum - double(c(i, j)));
			if (std::isnan(error)) return error;
			worst = std::fmax(worst, error);
		}
	return worst;
}

// No size fills a tile, so the kernels lean on the range check of their buffer loads.
template <class T> double gemm(rocblas_handle handle, rocblas_datatype type, int m) {
	const int n = 53, k = 41;
	Matrix<T> a("a", m, k), b("b", n, k), c("c", m, n);
	using Scalar = decltype(T() + 0.f);
	const Scalar one = 1, zero = 0;
	const rocblas_datatype compute = sizeof(Scalar) == 8 ? rocblas_datatype_f64_r : rocblas_datatype_f32_r;
	CHECK(rocblas_gemm_ex(handle, rocblas_operation_none, rocblas_operation_transpose, m, n, k, &one, a.device, type, m, b.device, type, n, &zero, c.device, type, m, c.device, type, m, compute, rocblas_gemm_algo_standard, 0, 0)); // @gemm
	c.download();
	return error_of(c, a, b, k, false);
}

static double dsyrk(rocblas_handle handle) {
	const int n = 88, k = 70;
	Matrix<double> a("a", n, k), c("c", n, n);
	const double one = 1, zero = 0;
	CHECK(rocblas_dsyrk(handle, rocblas_fill_lower, rocblas_operation_none, n, k, &one, a.device, n, &zero, c.device, n));
	c.download();
	return error_of(c, a, a, k, true);
}

// Past 65 columns, a second wave reads the pivot that the first is about to replace.
static double spotrf(rocblas_handle handle) {
	const int n = 100;
	Matrix<float> a("a", n, n);
	Matrix<int> info("info", 1, 1);
	for (int i = 0; i < n; i++) a(i, i) = 4 * n;
	a.upload();
	Matrix<float> original = a;
	CHECK(rocsolver_spotrf(handle, rocblas_fill_lower, n, a.device, n, info.device));
	a.download();
	for (int j = 0; j < n; j++)
		for (int i = 0; i < j; i++) a(i, j) = 0;
	return error_of(original, a, a, n, true);
}

// The squares of a lower bidiagonal matrix's singular values sum to those of its elements.
static double sbdsqr(rocblas_handle handle) {
	const int n = 12;
	Matrix<float> d("d", 1, n), e("e", 1, n - 1);
	Matrix<int> info("info", 1, 1);
	double sum = 0;
	for (float element : d.host) sum += element * element;
	for (float element : e.host) sum += element * element;
	CHECK(rocsolver_sbdsqr(handle, rocblas_fill_lower, n, 0, 0, 0, d.device, e.device, nullptr, 1, nullptr, 1, nullptr, 1, info.device));
	d.download();
	for (float value : d.host) sum -= value * value;
	return std::fabs(sum);
}

int main(int argc, char **argv) {
	const std::string routine = argv[1];
	if (argc > 2) too_short = argv[2];
	rocblas_handle handle;
	CHECK(rocblas_create_handle(&handle));
	double error = NAN;
	if (routine == "sgemm") error = gemm<float>(handle, rocblas_datatype_f32_r, 67);
	if (routine == "dgemm") error = gemm<double>(handle, rocblas_datatype_f64_r, 67);
	if (routine == "hgemm") error = gemm<_Float16>(handle, rocblas_datatype_f16_r, 88);
	if (routine == "dsyrk") error = dsyrk(handle);
	if (routine == "spotrf") error = spotrf(handle);
	if (routine == "sbdsqr") error = sbdsqr(handle);
	CHECK(rocblas_destroy_handle(handle));
	std::printf("%s: error %g\n", error < 1e-3 ? "right" : "wrong", error);
}
