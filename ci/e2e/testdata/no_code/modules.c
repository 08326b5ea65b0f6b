/* Loads the kernel `answer` from the files FOREIGN and NATIVE. Only the second has code for the mock. */
#include <dlfcn.h>
#include <fcntl.h>
#include <hip/hip_runtime_api.h>
#include <hsa/hsa.h>

#include "../cases.h"

static void launch(hipFunction_t function)
{
    int *out, got = 0;
    OK(hipMalloc((void **)&out, sizeof got));
    (void)hipModuleLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out}, NULL);
    (void)hipMemcpy(&got, out, sizeof got, hipMemcpyDeviceToHost);
    printf("answer %d\n", got);
}

static void launch_from(hipModule_t module, hipFunction_t initial)
{
    hipFunction_t function = initial;
    (void)hipModuleGetFunction(&function, module, "answer");
    launch(function);
}

static void *contents(const char *variable)
{
    static char bytes[1 << 20] __attribute__((aligned(4096)));
    CHECK(fread(bytes, 1, sizeof bytes, fopen(getenv(variable), "rb")) > 0);
    return bytes;
}

CASE(native)
{
    hipModule_t module;
    OK(hipModuleLoad(&module, getenv("NATIVE")));
    launch_from(module, NULL);
}

CASE(ignores_file)
{
    hipModule_t module = NULL;
    (void)hipModuleLoad(&module, getenv("FOREIGN"));
    launch_from(module, NULL);
}

CASE(ignores_image)
{
    hipModule_t module = NULL;
    (void)hipModuleLoadData(&module, contents("FOREIGN"));
    launch_from(module, (hipFunction_t)0x1234); /* as if uninitialised */
}

CASE(probes)
{
    hipModule_t module;
    CHECK(hipModuleLoadData(&module, contents("FOREIGN")) != hipSuccess);
}

CASE(loads_nonsense)
{
    static const char nonsense[4096] = "not GPU code";
    hipModule_t module;
    CHECK(hipModuleLoad(&module, "/no/such/file") != hipSuccess && hipModuleLoadData(&module, nonsense) != hipSuccess);
}

#if HIP_VERSION_MAJOR >= 7
CASE(ignores_library)
{
    hipLibrary_t library = NULL;
    hipKernel_t kernel = NULL;
    (void)hipLibraryLoadData(&library, contents("FOREIGN"), NULL, NULL, 0, NULL, NULL, 0);
    (void)hipLibraryGetKernel(&kernel, library, "answer");
    launch((hipFunction_t)kernel);
}
#endif

CASE(unused_plug_in) { CHECK(dlopen(getenv("PLUG_IN"), RTLD_NOW)); }

CASE(plug_in)
{
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(dlopen(getenv("PLUG_IN"), RTLD_NOW), "main");
    CHECK(run);
    run(2, (char *[]){"", strdup("chevrons"), NULL});
}

static hsa_status_t keep_last(hsa_agent_t agent, void *gpu) { return *(hsa_agent_t *)gpu = agent, HSA_STATUS_SUCCESS; }

static hsa_status_t load_with_hsa(const char *variable)
{
    hsa_agent_t gpu;
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    OK(hsa_init() || hsa_iterate_agents(keep_last, &gpu));
    OK(hsa_code_object_reader_create_from_file(open(getenv(variable), O_RDONLY), &reader));
    OK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    return hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL);
}

CASE(hsa_foreign) { CHECK(load_with_hsa("FOREIGN") != HSA_STATUS_SUCCESS); }
CASE(hsa_native) { OK(load_with_hsa("NATIVE")); }

int main(int argc, char **argv) { return run_cases(argc, argv); }
