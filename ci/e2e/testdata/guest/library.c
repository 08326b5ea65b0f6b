// A library that uses the GPU, from its constructor if built with -DIN_CONSTRUCTOR.
#include "work.h"

#ifdef IN_CONSTRUCTOR
__attribute__((constructor)) static void early(void) { work(); }
#else
void guest_work(void) { work(); }
#endif
