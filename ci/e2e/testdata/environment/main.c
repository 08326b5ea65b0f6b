/* Prints getenv's answer for each argument. The argument "overrun" calls that function, if a library has it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int overrun(void) __attribute__((weak));

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "overrun"))
            return overrun();
        printf("%s=%s\n", argv[i], getenv(argv[i]) ? getenv(argv[i]) : "unset");
    }
}
