// Times the kernels under OpenCL. The first argument is the text of varied.h; for the others, see varied_driver.h.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "varied_driver.h"

static const char prelude[] = R"(
#define KERNEL __kernel void
#define GLOBAL __global
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_ADD atomic_add
#define EXP exp
#define AXIS_x 0
#define AXIS_y 1
#define ITEM(axis) (uint)get_local_id(AXIS_##axis)
#define GROUP(axis) (uint)get_group_id(AXIS_##axis)
#define SIZE(axis) (uint)get_local_size(AXIS_##axis)
#define GRID(axis) (uint)get_global_size(AXIS_##axis)
#define ID(axis) (uint)get_global_id(AXIS_##axis)
)";

int main(int, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, nullptr) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    const char *source[] = {prelude, argv[1]};
    cl_program program = clCreateProgramWithSource(context, 2, source, nullptr, nullptr);
    OK(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));

    Inputs inputs;
    auto copy_of = [&](void *data) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, data, nullptr); };
    cl_mem buffers[] = {copy_of(inputs.numbers.data()), copy_of(inputs.keys.data()), copy_of(inputs.zeros.data())}, out = buffers[2];
    cl_kernel kernel;
    time_all(argv + 2, {
        [&] {
            kernel = nullptr;
            OK(clEnqueueWriteBuffer(queue, out, true, 0, BYTES, inputs.zeros.data(), 0, nullptr, nullptr));
        },
        [&](const Work &work) {
            kernel = kernel ? kernel : clCreateKernel(program, work.name, nullptr);
            for (int i = 0; i < 3; i++)
                OK(clSetKernelArg(kernel, i, sizeof *buffers, &buffers[i]));
            OK(clSetKernelArg(kernel, 3, sizeof work.n, &work.n));
            size_t grid[] = {work.width, work.height}, group[] = {work.group_width(), work.group_height()};
            OK(clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, grid, group, 0, nullptr, nullptr) || clFinish(queue));
        },
        [&](float *result) { OK(clEnqueueReadBuffer(queue, out, true, 0, BYTES, result, 0, nullptr, nullptr)); },
    });
}
