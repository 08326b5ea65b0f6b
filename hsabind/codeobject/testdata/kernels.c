// Device code that clang compiles in an instant, for any architecture and code object version.
int table[10];
const int constants[3] = {1, 2, 3};

__attribute__((amdgpu_kernel, visibility("protected"))) void scale(__attribute__((address_space(1))) float *data, int n) {
  data[n] = table[n] + constants[n];
}

__attribute__((amdgpu_kernel, visibility("protected"))) void idle(void) {}
