// One kernel, in C, which clang compiles in an instant.
__attribute__((amdgpu_kernel)) void multiply(void) {
#ifdef MATRIX
  __asm__ volatile("v_mfma_f32_4x4x1f32 a[0:3], v0, v1, a[0:3]" ::: "a0", "a1", "a2", "a3");
#endif
}
