// where() returns a return address that lies in two inlined functions inside a static one.
#include <stdint.h>

extern "C" __attribute__((noinline)) uintptr_t return_address() {
    return (uintptr_t)__builtin_return_address(0);
}

volatile int after_call; // keeps the calls from being jumps

namespace geometry {
template <typename T> struct Grid {
    __attribute__((always_inline)) uintptr_t cell(T) const {
        uintptr_t pc = return_address(); // @cell
        after_call = 1;
        return pc;
    }
};

__attribute__((always_inline)) inline uintptr_t row(int n) {
    return Grid<int>().cell(n); // @row
}

__attribute__((noinline)) static uintptr_t hidden(int n) {
    return row(n); // @hidden
}
} // namespace geometry

// The linker drops this, and leaves its debug information at address 0, over everything else.
__attribute__((visibility("hidden"))) void dropped() {
#define TEN(x) x x x x x x x x x x
    TEN(TEN(TEN(after_call++;)))
}

extern "C" uintptr_t where() {
    uintptr_t pc = geometry::hidden(after_call);
    after_call = 2;
    return pc;
}

extern "C" uintptr_t where_exported() {
    uintptr_t pc = return_address();
    after_call = 3;
    return pc;
}
