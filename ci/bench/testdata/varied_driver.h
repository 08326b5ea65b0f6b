// What the programs that time varied.h share. Each takes arguments in fours, NAME N WIDTH HEIGHT, of which the last two
// give the grid in work-items. For each it prints the best time in nanoseconds, and a checksum of the first run's result.
#include <functional>
#include <vector>

#include "timing.h"

enum { WORDS = 1 << 20, BYTES = 4 * WORDS };

struct Work {
    const char *name;
    int n;
    unsigned width, height;
    unsigned group_width() const { return height > 1 ? 16 : 256; }
    unsigned group_height() const { return height > 1 ? 16 : 1; }
};

struct Inputs {
    std::vector<float> numbers, zeros = std::vector<float>(WORDS);
    std::vector<unsigned> keys;
    Inputs()
    {
        for (unsigned long i = 0, state = 1; i < WORDS; i++) {
            state = state * 6364136223846793005 + 1442695040888963407;
            keys.push_back(state >> 32);
            numbers.push_back(keys[i] % 7);
        }
    }
};

struct Device {
    std::function<void()> clear;
    std::function<void(const Work &)> run;
    std::function<void(float *)> fetch;
};

static double checksum(const Work &work, const std::vector<float> &out)
{
    double sum = 0;
    for (int i = 0; i < WORDS; i++) {
        unsigned bits;
        memcpy(&bits, &out[i], sizeof bits);
        sum += (i % 251 + 1) * (strcmp(work.name, "histogram") ? (double)out[i] : bits);
    }
    return sum;
}

// Each piece of work is repeated for about 40 ms, and at least three times unless it takes a second.
static void time_all(char **arguments, const Device &device)
{
    std::vector<float> out(WORDS);
    for (; *arguments; arguments += 4) {
        Work work = {arguments[0], atoi(arguments[1]), (unsigned)atoi(arguments[2]), (unsigned)atoi(arguments[3])};
        device.clear();
        double best = 1e18, spent = 0;
        for (int run = 0; run == 0 || spent < 4e7 || (run < 3 && best < 1e9); run++) {
            double began = nanoseconds();
            device.run(work);
            double took = nanoseconds() - began;
            best = took < best ? took : best;
            if (run == 0)
                device.fetch(out.data());
            else
                spent += took;
            if (best >= 1e9)
                break;
        }
        printf("%.0f %.9g\n", best, checksum(work, out));
    }
}

#define EACH_KERNEL(X) X(saxpy) X(stencil) X(strided) X(transpose) X(gather) X(multiply) X(tiled) X(reduce) X(scan) X(sort) \
    X(histogram) X(shuffle) X(halves) X(doubles) X(logistic) X(divergent)
#define IF_NAMED(kernel) !strcmp(work.name, #kernel) ? kernel:
