/* Gives descriptor 2 to the file "data" in the way that the argument names, and then frees a buffer twice. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <hip/hip_runtime_api.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

static int open_data(void) { return open("data", O_WRONLY | O_CREAT | O_APPEND, 0644); }

CASE(started) { OK(hipInit(0)); }
CASE(close) { OK(close(STDERR_FILENO)); }
CASE(fclose) { OK(fclose(stderr)); }
CASE(open) { CHECK(open_data() == STDERR_FILENO); }
CASE(dup2) { CHECK(dup2(fcntl(open_data(), F_DUPFD, 10), STDERR_FILENO) == STDERR_FILENO); }
CASE(freopen) { CHECK(freopen("data", "a", stderr)); }

CASE(child_redirects)
{
    int data = open_data();
    if (vfork() == 0)
        _exit(dup2(data, STDERR_FILENO) != STDERR_FILENO);
    CHECK(wait(NULL) > 0);
}

CASE(bug)
{
    void *buffer;
    OK(hipMalloc(&buffer, 1) || hipFree(buffer));
    (void)hipFree(buffer);
}

int main(int argc, char **argv) { return run_cases(argc, argv); }
