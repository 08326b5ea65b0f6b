// It includes nothing, so that it compiles quickly.
extern "C" __attribute__((global)) void answer(int *out)
{
#ifdef UNSUPPORTED
    asm volatile("image_get_resinfo v0, v0, s[0:7] dmask:0x1" ::: "v0");
#endif
    *out = 42;
}
