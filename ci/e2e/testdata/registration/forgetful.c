// For a library that is linked with --wrap=__hipUnregisterFatBinary: it leaves its code registered if $FORGET is set.
#include <stdlib.h>

void __real___hipUnregisterFatBinary(void **handle);

__attribute__((visibility("hidden"))) void __wrap___hipUnregisterFatBinary(void **handle) {
  if (!getenv("FORGET"))
    __real___hipUnregisterFatBinary(handle);
}
