// Usage: opencl NAME N DIMENSIONS SOURCE. Times one launch of an OpenCL kernel.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <vector>

#include "timing.h"

int main(int, char **argv)
{
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, nullptr) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, (const char **)argv + 4, nullptr, nullptr);
    OK(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr));
    cl_kernel kernel = clCreateKernel(program, argv[1], nullptr);

    std::vector<float> data(1 << 20);
    for (size_t i = 0; i < data.size(); i++)
        data[i] = i % 7;
    for (int i = 0; i < 2; i++) {
        cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 << 20, data.data(), nullptr);
        OK(clSetKernelArg(kernel, i, sizeof buffer, &buffer));
    }
    int n = atoi(argv[2]), dimensions = atoi(argv[3]);
    size_t grid[] = {(size_t)n, (size_t)n}, group[] = {dimensions == 2 ? 16u : 256u, 16};
    OK(clSetKernelArg(kernel, 2, sizeof n, &n));
    print_best(1, 1, [&] { OK(clEnqueueNDRangeKernel(queue, kernel, dimensions, nullptr, grid, group, 0, nullptr, nullptr) || clFinish(queue)); });
}
