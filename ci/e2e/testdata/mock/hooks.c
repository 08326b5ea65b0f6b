/* The libc and libdrm calls that the mock hooks, made by a program that does not link HSA. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cases.h"

#define GPU_ID "/sys/devices/virtual/kfd/kfd/topology/nodes/1/gpu_id"
#define GET_VERSION _IOR('K', 1, unsigned[2])

int __open_2(const char *, int), __open64_2(const char *, int);
int __openat_2(int, const char *, int), __openat64_2(int, const char *, int);

static int count_entries(const char *path)
{
    DIR *directory = opendir(path);
    int count = 0;
    CHECK(directory);
    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static void every_open(void)
{
    int descriptors[] = {
        open(GPU_ID, O_RDONLY), open64(GPU_ID, O_RDONLY), __open_2(GPU_ID, O_RDONLY), __open64_2(GPU_ID, O_RDONLY),
        openat(AT_FDCWD, GPU_ID, O_RDONLY), openat64(AT_FDCWD, GPU_ID, O_RDONLY),
        __openat_2(AT_FDCWD, GPU_ID, O_RDONLY), __openat64_2(AT_FDCWD, GPU_ID, O_RDONLY),
        fileno(fopen(GPU_ID, "r")), fileno(fopen64(GPU_ID, "r")),
    };
    for (size_t i = 0; i < sizeof descriptors / sizeof *descriptors; i++) {
        char text[16] = "";
        CHECK(read(descriptors[i], text, sizeof text - 1) > 0 && atoi(text) > 0);
    }
    CHECK(count_entries("/sys/devices/virtual/kfd/kfd/topology/nodes") == 2);
    CHECK(open(GPU_ID "s", O_RDONLY) < 0 && errno == ENOENT);
}

static void every_look(void)
{
    struct stat status;
    char target[64] = "";
    CHECK(!stat("/sys/class/kfd/kfd", &status) && S_ISDIR(status.st_mode));
    CHECK(!lstat("/sys/class/kfd/kfd", &status) && S_ISLNK(status.st_mode));
    CHECK(!stat(GPU_ID, &status) && S_ISREG(status.st_mode) && !access(GPU_ID, R_OK));
    CHECK(stat(GPU_ID "s", &status) && errno == ENOENT && access(GPU_ID "s", F_OK) && errno == ENOENT);
    CHECK(readlink("/sys/class/kfd/kfd", target, sizeof target) > 0 && !strcmp(target, "/sys/devices/virtual/kfd/kfd"));
    CHECK(readlink(GPU_ID, target, sizeof target) < 0 && errno == EINVAL);
    CHECK(open(GPU_ID, O_WRONLY) < 0 && errno == EACCES && !opendir(GPU_ID) && errno == ENOTDIR);

    DIR *outer = fdopendir(open("/sys/class/kfd/kfd/topology/nodes", O_RDONLY | O_DIRECTORY));
    CHECK(outer && !strcmp(readdir(outer)->d_name, "0"));
    CHECK(count_entries("/sys/class/kfd/kfd/topology/nodes/1/caches") == 2 && count_entries("/proc/self") > 2);
    CHECK(!strcmp(readdir(outer)->d_name, "1") && !readdir(outer) && !closedir(outer));
}

static void ordinary_files(void)
{
    struct stat status;
    const char *volatile null = NULL;
    int waiting, fd = open(".", O_TMPFILE | O_RDWR, 0400);
    CHECK(!fstat(fd, &status) && (status.st_mode & 0777) == 0400 && write(fd, "text", 5) == 5);
    CHECK(!strcmp(mmap(NULL, 5, PROT_READ, MAP_SHARED, fd, 0), "text"));
    CHECK(!lseek(fd, 0, SEEK_SET) && !ioctl(fd, FIONREAD, &waiting) && waiting == 5);
    CHECK(ioctl(fd, GET_VERSION, &status) && errno == ENOTTY);
    CHECK(open(null, O_RDONLY) < 0 && errno == EFAULT);
    CHECK(!closedir(fdopendir(open("/proc", O_RDONLY | O_DIRECTORY))) && access(null, F_OK) && errno == EFAULT);
    close(open("/sys/class/drm", O_RDONLY));              /* as a program that draws does */
    close(open("/sys/module/amdgpu/initstate", O_RDONLY)); /* as lsmod does */
}

static void private_libdrm(void)
{
    void *plugin = dlopen(getenv("DRM_PLUGIN"), RTLD_NOW | RTLD_LOCAL);
    CHECK(plugin);
    int (*reaches_libdrm)(void) = dlsym(plugin, "reaches_libdrm");
    CHECK(reaches_libdrm());
}

static void one_thread(void) { CHECK(count_entries("/proc/self/task") == 1); }

static void no_mock(void) { CHECK(open("/dev/kfd", O_RDWR) < 0 && !fopen(GPU_ID, "r")); }

static void forked_child(void)
{
    unsigned version[2];
    int status, kfd = open("/dev/kfd", O_RDWR);
    CHECK(!ioctl(dup(kfd), GET_VERSION, version) && version[0] == 1);
    if (!fork())
        _exit(!(ioctl(kfd, GET_VERSION, version) && open("/dev/kfd", O_RDWR) < 0 && !fopen(GPU_ID, "r")));
    CHECK(wait(&status) > 0 && !status);
}

int main(int argc, char **argv)
{
    const struct test_case cases[] = {
        CASE(every_open), CASE(every_look), CASE(ordinary_files), CASE(private_libdrm), CASE(one_thread), CASE(no_mock), CASE(forked_child),
    };
    return RUN_CASES(cases, argv);
}
