// One kernel, in C, which clang compiles in an instant.
__attribute__((amdgpu_kernel)) void multiply(void) {
#ifdef IMAGE
  __asm__ volatile("image_get_resinfo v0, v0, s[0:7] dmask:0x1" ::: "v0");
#endif
}
