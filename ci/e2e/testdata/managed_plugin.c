/* Unloads a library that has a __managed__ variable, and then uses the variable's addresses for something else. */
#include "hsa_cases.h"

#include <dlfcn.h>
#include <sys/mman.h>

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    start_hsa();
    void *library = dlopen(argv[1], RTLD_NOW);
    CHECK(library);
    char *variable = ((char *(*)(void))dlsym(library, "address_of_totals"))();
    OK(dlclose(library));
    if (mmap(variable, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == variable) {
        OK(hsa_memory_copy(on_device(4096), variable, 4096));
        puts("reused");
    }
    return 0;
}
