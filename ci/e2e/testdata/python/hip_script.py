"""Calls HIP and hiprtc through ctypes. Usage: hip_script.py LIBRARY_DIRECTORY CASE,... [bug]"""
import ctypes as C
import glob
import hashlib
import struct
import sys
import threading

hip = C.CDLL(sys.argv[1] + "/libamdhip64.so")
bug = sys.argv[3:4] == ["bug"]
SOURCE = b"""#include "scale.h"
extern "C" __global__ void twice(float *a, int last) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= last)
    scale(a + i);
}"""
HEADER = b"""__device__ inline void scale(float *element) {
  *element *= 2;
}"""


def ok(status):
    assert status == 0 or bug, status


def compiled(*options, source=SOURCE):
    rtc = C.CDLL((glob.glob(sys.argv[1] + "/libhiprtc.so") or [hip._name])[0])
    program, size = C.c_void_p(), C.c_size_t()
    ok(rtc.hiprtcCreateProgram(C.byref(program), source, b"twice.hip", 1, (C.c_char_p * 1)(HEADER), (C.c_char_p * 1)(b"scale.h")))
    assert rtc.hiprtcCompileProgram(program, len(options), (C.c_char_p * len(options))(*options)) == 0
    ok(rtc.hiprtcGetCodeSize(program, C.byref(size)))
    code = C.create_string_buffer(size.value)
    ok(rtc.hiprtcGetCode(program, code))
    return code


def allocate(size=4000):
    pointer = C.c_void_p()
    ok(hip.hipMalloc(C.byref(pointer), C.c_size_t(size)))  # @allocate
    return pointer


def launch(code, pointer, last):
    module, function, last = C.c_void_p(), C.c_void_p(), C.c_int(last)
    hip.hipModuleLoadData(C.byref(module), code)
    hip.hipModuleGetFunction(C.byref(function), module, b"twice")
    arguments = (C.c_void_p * 2)(C.addressof(pointer), C.addressof(last))
    hip.hipModuleLaunchKernel(function, 4, 1, 1, 256, 1, 1, 0, None, arguments, None)  # @launch
    hip.hipDeviceSynchronize()


def kernel():
    pointer = allocate()  # @kernel_buffer
    launch(compiled(), pointer, 1000 if bug else 999)  # @kernel
    ok(hip.hipFree(pointer))


def index():
    source = b"""extern "C" __global__ void twice(float *a, int last) {
      __shared__ volatile float tile[256];
      tile[threadIdx.x + last] = 1;
    }"""
    checked = b"-Xclang -fsanitize=array-bounds -Xclang -fsanitize-trap=array-bounds".split()
    launch(compiled(*checked, source=source), allocate(), int(bug))


def other_gpu():
    launch(compiled(b"--offload-arch=gfx906"), allocate(), 0)


def machine_code():
    elf = compiled(b"--offload-arch=gfx90a").raw
    table, = struct.unpack_from("<Q", elf, 40)
    count, = struct.unpack_from("<H", elf, 60)
    for flags, offset, size in (struct.unpack_from("<8xQ8xQQ", elf, table + 64 * i) for i in range(count)):
        if flags & 4:  # executable
            print(size, hashlib.sha1(elf[offset:offset + size]).hexdigest())


def copy():
    pointer = allocate()
    ok(hip.hipMemcpy(pointer, bytes(8000), C.c_size_t(4000 + 4 * bug), 1))  # @copy
    ok(hip.hipMemcpy(pointer, bytes(8000), C.c_size_t(4000 + 8 * bug), 1))  # @second_copy
    ok(hip.hipFree(pointer))


class Größe:
    def __init__(self):
        self.pointer = allocate(64)

    def frees(self):
        yield hip.hipFree(self.pointer)  # @first_free
        if bug:
            yield [
                hip.hipFree(self.pointer)  # @double_free
                for _ in range(1)
            ]


def double_free():
    thread = threading.Thread(target=lambda: list(Größe().frees()))
    thread.start()
    thread.join()


def by_address():
    address, pointer = C.c_void_p(), allocate()
    ok(hip.hipGetProcAddress(b"hipMemset", C.byref(address), 600, C.c_uint64(0), None))
    fill = C.CFUNCTYPE(C.c_int, C.c_void_p, C.c_int, C.c_size_t)(address.value)
    ok(fill(pointer, 0, 4000 + bug))  # @by_address
    ok(hip.hipFree(pointer))


def leak():
    pointer = allocate(123)  # @leak
    if not bug:
        ok(hip.hipFree(pointer))


for case in sys.argv[2].split(","):
    globals()[case]()  # @main
print("finished")
