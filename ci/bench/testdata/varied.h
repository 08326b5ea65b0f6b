// The kernels that speed is measured on, for HIP and OpenCL. Each has a plain loop in varied_loops.cpp that gives the same result.
// A buffer holds 2^20 words. Those of numbers are small whole floats, so that sums are exact in any order, and keys are random bits.

#define PARAMETERS GLOBAL const float *in, GLOBAL const unsigned *keys, GLOBAL float *out, int n

KERNEL saxpy(PARAMETERS)
{
    int i = ID(x);
    if (i < n)
        out[i] = 0.5f * in[i] + out[i];
}

KERNEL stencil(PARAMETERS)
{
    int x = ID(x), y = ID(y), i = y * n + x;
    if (x > 0 && x < n - 1 && y > 0 && y < n - 1)
        out[i] = 0.25f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}

// The squared lengths of an array of three-vectors.
KERNEL strided(PARAMETERS)
{
    for (int i = ID(x); i < n; i += GRID(x))
        out[i] = in[3 * i] * in[3 * i] + in[3 * i + 1] * in[3 * i + 1] + in[3 * i + 2] * in[3 * i + 2];
}

KERNEL transpose(PARAMETERS)
{
    SHARED float tile[16][17];
    tile[ITEM(y)][ITEM(x)] = in[ID(y) * n + ID(x)];
    BARRIER();
    out[(GROUP(x) * 16 + ITEM(y)) * n + GROUP(y) * 16 + ITEM(x)] = tile[ITEM(x)][ITEM(y)];
}

KERNEL gather(PARAMETERS)
{
    int i = ID(x);
    if (i < n)
        out[i] = in[keys[i] >> 12];
}

KERNEL multiply(PARAMETERS)
{
    int column = ID(x), row = ID(y);
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += in[row * n + k] * in[(n + k) * n + column];
    out[row * n + column] = sum;
}

KERNEL tiled(PARAMETERS)
{
    SHARED float a[16][16], b[16][16];
    int x = ITEM(x), y = ITEM(y), column = ID(x), row = ID(y);
    float sum = 0;
    for (int first = 0; first < n; first += 16) {
        a[y][x] = in[row * n + first + x];
        b[y][x] = in[(n + first + y) * n + column];
        BARRIER();
        for (int k = 0; k < 16; k++)
            sum += a[y][k] * b[k][x];
        BARRIER();
    }
    out[row * n + column] = sum;
}

KERNEL reduce(PARAMETERS)
{
    SHARED float partial[256];
    unsigned item = ITEM(x);
    partial[item] = in[ID(x)];
    BARRIER();
    for (unsigned step = SIZE(x) / 2; step > 0; step /= 2) {
        if (item < step)
            partial[item] += partial[item + step];
        BARRIER();
    }
    if (item == 0)
        out[GROUP(x)] = partial[0];
}

// Prefix sums within each 256 numbers.
KERNEL scan(PARAMETERS)
{
    SHARED float sums[256];
    unsigned item = ITEM(x);
    float sum = sums[item] = in[ID(x)];
    for (unsigned step = 1; step < 256; step *= 2) {
        BARRIER();
        if (item >= step)
            sum += sums[item - step];
        BARRIER();
        sums[item] = sum;
    }
    out[ID(x)] = sum;
}

// A bitonic sort of each 256 keys.
KERNEL sort(PARAMETERS)
{
    SHARED unsigned sorted[256];
    unsigned item = ITEM(x);
    sorted[item] = keys[ID(x)] >> 16;
    BARRIER();
    for (unsigned size = 2; size <= 256; size *= 2)
        for (unsigned step = size / 2; step > 0; step /= 2) {
            unsigned other = item ^ step;
            if (other > item && (sorted[item] > sorted[other]) == !(item & size)) {
                unsigned first = sorted[item];
                sorted[item] = sorted[other];
                sorted[other] = first;
            }
            BARRIER();
        }
    out[ID(x)] = sorted[item];
}

KERNEL histogram(PARAMETERS)
{
    SHARED unsigned counts[256];
    counts[ITEM(x)] = 0;
    BARRIER();
    for (int i = ID(x); i < n; i += GRID(x))
        ATOMIC_ADD(&counts[keys[i] >> 24], 1);
    BARRIER();
    ATOMIC_ADD((GLOBAL unsigned *)out + ITEM(x), counts[ITEM(x)]);
}

#ifndef __OPENCL_VERSION__ // which has neither shuffles nor, in PoCL, arithmetic on halves

// The sum of squares of each 32 numbers.
KERNEL shuffle(PARAMETERS)
{
    float sum = in[ID(x)] * in[ID(x)];
    for (int step = 16; step > 0; step /= 2)
        sum += __shfl_xor(sum, step, 32);
    if (ITEM(x) % 32 == 0)
        out[ID(x) / 32] = sum;
}

// A quadratic, by Horner's rule, of pairs of halves.
KERNEL halves(PARAMETERS)
{
    typedef _Float16 pair __attribute__((ext_vector_type(2)));
    pair x = __builtin_bit_cast(pair, (keys[ID(x)] & 0x03000300) | 0x3c003c00);
    out[ID(x)] = __builtin_bit_cast(float, (x * (_Float16)0.5f + (_Float16)2) * x + (_Float16)1);
}

#endif

// The potential at each of n points in a plane, from all of them.
KERNEL doubles(PARAMETERS)
{
    double x = in[2 * ID(x)], y = in[2 * ID(x) + 1], sum = 0;
    for (int j = 0; j < n; j++) {
        double dx = x - in[2 * j], dy = y - in[2 * j + 1];
        sum += 1 / (dx * dx + dy * dy + 1);
    }
    out[ID(x)] = sum;
}

KERNEL logistic(PARAMETERS)
{
    out[ID(x)] = 1 / (1 + EXP(-in[ID(x)]));
}

// The length of each number's Collatz sequence.
KERNEL divergent(PARAMETERS)
{
    int steps = 0;
    for (unsigned x = ID(x) + 1; x != 1 && steps < 1000; steps++)
        x = x % 2 ? 3 * x + 1 : x / 2;
    out[ID(x)] = steps;
}
