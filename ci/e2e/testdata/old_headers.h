// Lets clang-19 compile HIP 5.2's headers against newer device libraries.
#if __clang_major__ >= 19 && HIP_VERSION_MAJOR < 6
extern "C" __device__ void __atomic_work_item_fence(__cl_mem_fence_flags, __memory_order, __memory_scope)
{
    __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent");
}
#endif
