// Debian's rocSPARSE and rocRAND, whose kernels were not compiled by us.
#include <rocrand/rocrand.h>
#include <rocsparse/rocsparse.h>

#include <cmath>
#include <numeric>

#include "device_array.h"

enum { ROWS = 300, NONZERO = 3 * ROWS - 2 };

// A tridiagonal matrix with -1, 2, -1 in each row.
struct Matrix {
    std::vector<int> starts{0}, rows, columns;
    std::vector<double> values;

    Matrix()
    {
        for (int row = 0; row < ROWS; row++) {
            for (int column = std::max(0, row - 1); column < std::min<int>(ROWS, row + 2); column++)
                rows.push_back(row), columns.push_back(column), values.push_back(row == column ? 2 : -1);
            starts.push_back(values.size());
        }
    }
};

static void spmv()
{
    Matrix m;
    DeviceArray<int> starts(m.starts), columns(m.columns);
    DeviceArray<double> values(m.values), x(tabulate<double>(ROWS, [](int i) { return i * i; }));
    rocsparse_handle handle;
    rocsparse_mat_descr description;
    rocsparse_mat_info analysis;
    OK(rocsparse_create_handle(&handle) || rocsparse_create_mat_descr(&description) || rocsparse_create_mat_info(&analysis));
    OK(rocsparse_dcsrmv_analysis(handle, rocsparse_operation_none, ROWS, ROWS, NONZERO, description, values.get(),
                     starts.get(), columns.get(), analysis));
    for (rocsparse_mat_info info : {rocsparse_mat_info(), analysis}) { // they choose different kernels
        DeviceArray<double> y(ROWS);
        double one = 1, zero = 0;
        OK(rocsparse_dcsrmv(handle, rocsparse_operation_none, ROWS, ROWS, NONZERO, &one, description, values.get(),
                    starts.get(), columns.get(), info, x.get(), &zero, y.get()));
        CHECK(y.read() == tabulate<double>(ROWS, [](int i) { return i == 0 ? -1 : i < ROWS - 1 ? -2 : ROWS * ROWS - 2; }));
    }
    OK(rocsparse_destroy_mat_info(analysis) || rocsparse_destroy_mat_descr(description) || rocsparse_destroy_handle(handle));
}

// The matrix is symmetric, so by columns it is what it is by rows.
static void conversions()
{
    Matrix m;
    DeviceArray<int> starts(m.starts), columns(m.columns), rows(NONZERO), csc_rows(NONZERO), csc_starts(ROWS + 1);
    DeviceArray<double> values(m.values), csc_values(NONZERO);
    rocsparse_handle handle;
    size_t size;
    OK(rocsparse_create_handle(&handle));
    OK(rocsparse_csr2coo(handle, starts.get(), NONZERO, ROWS, rows.get(), rocsparse_index_base_zero));
    CHECK(rows.read() == m.rows);
    OK(rocsparse_csr2csc_buffer_size(handle, ROWS, ROWS, NONZERO, starts.get(), columns.get(), rocsparse_action_numeric, &size));
    DeviceArray<char> workspace(size);
    OK(rocsparse_dcsr2csc(handle, ROWS, ROWS, NONZERO, values.get(), starts.get(), columns.get(), csc_values.get(),
                  csc_rows.get(), csc_starts.get(), rocsparse_action_numeric, rocsparse_index_base_zero, workspace.get()));
    CHECK(csc_starts.read() == m.starts && csc_rows.read() == m.columns && csc_values.read() == m.values);
    OK(rocsparse_destroy_handle(handle));
}

static void random_numbers()
{
    enum { COUNT = 4096 };
    rocrand_generator generator;
    DeviceArray<unsigned> bits(COUNT);
    DeviceArray<float> normal(COUNT);
    OK(rocrand_create_generator(&generator, ROCRAND_RNG_PSEUDO_PHILOX4_32_10) || rocrand_set_seed(generator, 0));
    OK(rocrand_generate(generator, bits.get(), COUNT) || rocrand_generate_normal(generator, normal.get(), COUNT, 3, 2));
    auto first = bits.read();
    // The known answer of Philox4x32-10 for a zero key and counter.
    CHECK(first[0] == 0x6627e8d5 && first[1] == 0xe169c58d && first[2] == 0xbc57ac4c && first[3] == 0x9b00dbd8);
    auto x = normal.read();
    double mean = std::accumulate(x.begin(), x.end(), 0.0) / COUNT;
    double variance = std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / COUNT - mean * mean;
    CHECK(std::abs(mean - 3) < 0.15 && std::abs(variance - 4) < 0.4);
    OK(rocrand_destroy_generator(generator));
}

int main(int, char **argv)
{
    const test_case cases[] = {CASE(spmv), CASE(conversions), CASE(random_numbers)};
    return RUN_CASES(cases, argv);
}
