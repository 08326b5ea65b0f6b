"""Uses pyopencl on AMD's runtime. Usage: opencl_script.py CASE,... [bug]"""
import ctypes
import sys
import warnings

import numpy as np
import pyopencl as cl

warnings.simplefilter("ignore", cl.CompilerWarning)  # of an option that pyopencl adds
bug = sys.argv[2:3] == ["bug"]
context = cl.Context(cl.get_platforms()[0].get_devices())
queue, flags, loader = cl.CommandQueue(context), cl.mem_flags, ctypes.CDLL("libOpenCL.so.1")
# Each case has its own kernel, so that its bug is its own.
NAMES = "in_buffer", "in_sub_buffer", "before_sub_buffer", "in_host_memory", "in_shared_memory", "in_queues"
program = cl.Program(context, "".join("""
__kernel void %s(__global float *a, int first, int last) {
    int i = get_global_id(0) + first;
    if (i <= last)
        a[i] = i;
}""" % name for name in NAMES) + """
__kernel void both(__global float *part, __global float *whole) { whole[2000] = part[0]; }
""").build()
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}


def fill(name, buffer, first=0, last=999, on=queue):
    kernels[name](on, (1024,), (64,), buffer, np.int32(first), np.int32(last))  # @launch


def attempt(function, *arguments):
    try:
        function(*arguments)
    except cl.Error:
        assert bug


def buffer():
    data = np.ones(1000, np.float32)
    made = cl.Buffer(context, flags.COPY_HOST_PTR, hostbuf=data)  # @buffer
    fill("in_buffer", made, last=999 + bug)  # @buffer_launch
    cl.enqueue_copy(queue, data, made)
    assert data[7] == 7


def sub_buffer():
    whole = cl.Buffer(context, flags.READ_WRITE, 16384)
    part = whole.get_sub_region(4096, 4000)  # @sub_buffer
    fill("in_sub_buffer", part, last=999 + bug)
    fill("before_sub_buffer", part, first=-bug)
    kernels["both"](queue, (1,), None, part, whole)


def host_pointer():
    data = np.ones(2000, np.float32)
    made = cl.Buffer(context, flags.USE_HOST_PTR, hostbuf=data[3:1003])  # @host_pointer
    fill("in_host_memory", made, last=999 + bug)
    queue.finish()


def shared_memory():
    made = cl.SVMAllocation(context, 4000, 64, cl.svm_mem_flags.READ_WRITE)  # @shared_memory
    fill("in_shared_memory", made, last=999 + bug)
    queue.finish()


def queues():
    """One kernel runs on parts of different sizes, in an order that the program leaves open."""
    whole = cl.Buffer(context, flags.READ_WRITE, 1 << 16)
    others = [cl.CommandQueue(context) for _ in range(6)]
    for length in range(1, 60):
        i = length % len(others)
        fill("in_queues", whole.get_sub_region(4096 * i, 4 * length), last=length - 1, on=others[i])
    for other in others:
        other.finish()


def stale_argument():
    kernel, made = kernels["in_queues"], cl.Buffer(context, flags.READ_WRITE, 4000)  # @stale_buffer
    kernel.set_args(made, np.int32(0), np.int32(999))
    if bug:
        made.release()  # @stale_release
    attempt(cl.enqueue_nd_range_kernel, queue, kernel, (1024,), (64,))  # @stale_argument
    queue.finish()


def double_release():
    made = cl.Buffer(context, flags.READ_WRITE, 4000)
    handle = ctypes.c_void_p(made.int_ptr)
    if not bug:
        loader.clRetainMemObject(handle)
    made.release()  # @first_release
    loader.clReleaseMemObject(handle)  # @double_release


def parent_through_child():
    part = cl.Buffer(context, flags.READ_WRITE, 8192).get_sub_region(0, 4096)
    cl.enqueue_copy(queue, np.ones(2048, np.float32), part.associated_memobject)


def long_read():
    made = cl.Buffer(context, flags.READ_WRITE, 4000)
    attempt(cl.enqueue_copy, queue, np.ones(1000 + bug, np.float32), made)  # @long_read


def long_shared_copy():
    made, on = cl.SVMAllocation(context, 400, 64, cl.svm_mem_flags.READ_WRITE), ctypes.c_void_p(queue.int_ptr)
    start, size, data = ctypes.c_void_p(made.svm_ptr), ctypes.c_size_t(400 + 4 * bug), ctypes.create_string_buffer(404)
    filled = loader.clEnqueueSVMMemFill(on, start, data, ctypes.c_size_t(4), size, 0, None, None)  # @shared_fill
    copied = loader.clEnqueueSVMMemcpy(on, True, data, start, size, 0, None, None)  # @shared_copy
    assert bug or filled == copied == 0


def large_group():
    kernel, made = kernels["in_queues"], cl.Buffer(context, flags.READ_WRITE, 4000)
    attempt(kernel, queue, (2048,), (2048 if bug else 64,), made, np.int32(0), np.int32(0))  # @large_group


def leak():
    made = cl.Buffer(context, flags.READ_WRITE, 1234)  # @leak
    if bug:
        loader.clRetainMemObject(ctypes.c_void_p(made.int_ptr))


for case in sys.argv[1].split(","):
    globals()[case]()
    queue.finish()
print("finished")
