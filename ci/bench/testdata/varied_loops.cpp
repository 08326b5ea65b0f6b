// Times the work of varied.h's kernels, as one would write it for a CPU. See varied_driver.h.
#include <algorithm>
#include <immintrin.h>
#include <math.h>

#include "varied_driver.h"

#define LOOP(name) __attribute__((noinline)) static void name(const float *__restrict in, const unsigned *__restrict keys, float *__restrict out, int n)

LOOP(saxpy)
{
    for (int i = 0; i < n; i++)
        out[i] = 0.5f * in[i] + out[i];
}

LOOP(stencil)
{
    for (int y = 1; y < n - 1; y++)
        for (int i = y * n + 1; i < y * n + n - 1; i++)
            out[i] = 0.25f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

LOOP(strided)
{
    for (int i = 0; i < n; i++)
        out[i] = in[3 * i] * in[3 * i] + in[3 * i + 1] * in[3 * i + 1] + in[3 * i + 2] * in[3 * i + 2];
}

LOOP(transpose)
{
    for (int top = 0; top < n; top += 16)
        for (int left = 0; left < n; left += 16)
            for (int x = left; x < left + 16; x++)
                for (int y = top; y < top + 16; y++)
                    out[x * n + y] = in[y * n + x];
}

LOOP(gather)
{
    for (int i = 0; i < n; i++)
        out[i] = in[keys[i] >> 12];
}

LOOP(multiply)
{
    for (int row = 0; row < n; row++) {
        std::fill_n(out + row * n, n, 0);
        for (int k = 0; k < n; k++)
            for (int column = 0; column < n; column++)
                out[row * n + column] += in[row * n + k] * in[(n + k) * n + column];
    }
}

LOOP(tiled) { multiply(in, keys, out, n); }

LOOP(reduce)
{
    for (int group = 0; group < n / 256; group++) {
        float sum = 0;
        for (int i = 0; i < 256; i++)
            sum += in[group * 256 + i];
        out[group] = sum;
    }
}

LOOP(scan)
{
    for (int first = 0; first < n; first += 256) {
        float sum = 0;
        for (int i = first; i < first + 256; i++)
            out[i] = sum += in[i];
    }
}

LOOP(sort)
{
    for (int first = 0; first < n; first += 256) {
        unsigned sorted[256];
        std::transform(keys + first, keys + first + 256, sorted, [](unsigned key) { return key >> 16; });
        std::sort(sorted, sorted + 256);
        std::copy_n(sorted, 256, out + first);
    }
}

LOOP(histogram)
{
    unsigned counts[256] = {};
    for (int i = 0; i < n; i++)
        counts[keys[i] >> 24]++;
    memcpy(out, counts, sizeof counts);
}

LOOP(shuffle)
{
    for (int group = 0; group < n / 32; group++) {
        float sum = 0;
        for (int i = group * 32; i < group * 32 + 32; i++)
            sum += in[i] * in[i];
        out[group] = sum;
    }
}

// Compilers do not vectorise _Float16. Every step is exact, so none needs rounding to a half.
__attribute__((target("avx2,f16c"))) LOOP(halves)
{
    for (int i = 0; i < n; i += 4) {
        __m128i bits = _mm_loadu_si128((const __m128i *)&keys[i]);
        __m256 x = _mm256_cvtph_ps((bits & _mm_set1_epi16(0x0300)) | _mm_set1_epi16(0x3c00));
        _mm_storeu_si128((__m128i *)&out[i], _mm256_cvtps_ph((x * 0.5f + 2) * x + 1, _MM_FROUND_TO_NEAREST_INT));
    }
}

LOOP(doubles)
{
    std::vector<double> sums(n);
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) {
            double dx = (double)in[2 * i] - in[2 * j], dy = (double)in[2 * i + 1] - in[2 * j + 1];
            sums[i] += 1 / (dx * dx + dy * dy + 1);
        }
    std::copy(sums.begin(), sums.end(), out);
}

LOOP(logistic)
{
    for (int i = 0; i < n; i++)
        out[i] = 1 / (1 + expf(-in[i]));
}

LOOP(divergent)
{
    for (int i = 0; i < n; i++) {
        int steps = 0;
        for (unsigned x = i + 1; x != 1 && steps < 1000; steps++)
            x = x % 2 ? 3 * x + 1 : x / 2;
        out[i] = steps;
    }
}

int main(int, char **argv)
{
    Inputs inputs;
    std::vector<float> out;
    time_all(argv + 1, {
        [&] { out = inputs.zeros; },
        [&](const Work &work) { (EACH_KERNEL(IF_NAMED) nullptr)(inputs.numbers.data(), inputs.keys.data(), out.data(), work.n); },
        [&](float *result) { std::copy(out.begin(), out.end(), result); },
    });
}
