/* Listing the mock's directories in sysfs. */
#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "mock_hooks.h"

/* A real stream stands in for each open directory, so that the calls without a hook still work. */
static struct listing {
    DIR *stream;
    char *names, *unread; /* a line each */
    struct dirent64 entry;
} listings[64];

static unsigned open_listings;

static struct listing *listing_of(DIR *stream)
{
    if (!stream || !__atomic_load_n(&open_listings, __ATOMIC_ACQUIRE))
        return NULL;
    for (size_t i = 0; i < sizeof listings / sizeof *listings; i++)
        if (__atomic_load_n(&listings[i].stream, __ATOMIC_ACQUIRE) == stream)
            return &listings[i];
    return NULL;
}

static struct listing *new_listing(DIR *stream)
{
    for (size_t i = 0; i < sizeof listings / sizeof *listings; i++) {
        DIR *unused = NULL;
        if (__atomic_compare_exchange_n(&listings[i].stream, &unused, stream, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
            __atomic_add_fetch(&open_listings, 1, __ATOMIC_RELEASE);
            return &listings[i];
        }
    }
    return NULL;
}

MOCK_DEFINE_NEXT(opendir)
MOCK_DEFINE_NEXT(fdopendir)
MOCK_DEFINE_NEXT(closedir)

/* Takes over a descriptor from mock_open_text, unless it fails. */
static DIR *list(int fd)
{
    DIR *stream = next_opendir()("/");
    if (!stream)
        return NULL;
    const size_t capacity = sizeof(struct mock_entry);
    struct listing *listing = new_listing(stream);
    if (!listing || !(listing->names = listing->unread = calloc(1, capacity)) || read(fd, listing->names, capacity - 1) < 0)
        return closedir(stream), errno = ENOMEM, NULL;
    close(fd);
    return stream;
}

HSASAN_EXPORT DIR *opendir(const char *path)
{
    if (!mock_owns(path))
        return next_opendir()(path);
    int fd = mock_open_text(path, O_RDONLY | O_DIRECTORY);
    DIR *stream = fd < 0 ? NULL : list(fd);
    if (fd >= 0 && !stream)
        close(fd);
    return stream;
}

/* std::filesystem lists directories this way. */
HSASAN_EXPORT DIR *fdopendir(int fd)
{
    struct stat status;
    bool ours = hsasan_mock_active() && !fstat(fd, &status) && S_ISFIFO(status.st_mode) && status.st_mtime == MOCK_DIRECTORY_SECONDS;
    return ours ? list(fd) : next_fdopendir()(fd);
}

HSASAN_EXPORT int closedir(DIR *stream)
{
    struct listing *listing = listing_of(stream);
    if (listing) {
        free(listing->names);
        __atomic_sub_fetch(&open_listings, 1, __ATOMIC_RELAXED);
        __atomic_store_n(&listing->stream, NULL, __ATOMIC_RELEASE);
    }
    return next_closedir()(stream);
}

static void *next_entry(struct listing *listing)
{
    size_t length = strcspn(listing->unread, "\n");
    if (!length)
        return NULL;
    listing->entry = (struct dirent64){.d_ino = 1, .d_reclen = sizeof listing->entry, .d_type = DT_UNKNOWN};
    memcpy(listing->entry.d_name, listing->unread, length);
    listing->unread += length + 1;
    return &listing->entry;
}

#define READDIR_HOOK(name, type)                                                                   \
    MOCK_DEFINE_NEXT(name)                                                                         \
    HSASAN_EXPORT struct type *name(DIR *stream)                                                   \
    {                                                                                              \
        struct listing *listing = listing_of(stream);                                              \
        return listing ? next_entry(listing) : next_##name()(stream);                              \
    }

READDIR_HOOK(readdir, dirent)
READDIR_HOOK(readdir64, dirent64)
