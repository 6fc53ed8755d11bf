/* This file opens the image store, checks who can change it, and locks an image for a run. */
#include "enforcer/lib/formats/image_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    OPEN_DIRECTORY = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
    VERSION_SIZE_MAX = 4096,
    LOCK_PATIENCE_MS = 5000,
    LOCK_PAUSE_NS = 2000000
};

bool image_is_hex(const char *text)
{
    return strspn(text, "0123456789abcdef") == IMAGE_HEX_LENGTH && text[IMAGE_HEX_LENGTH] == '\0';
}

/* Shells leave the tilde in `--store=~/dir` alone. */
char *image_store_path(const char *named, bool privileged, const char *home)
{
    const char *usual = privileged ? IMAGE_STORE_OF_ROOT : "~/" IMAGE_STORE_IN_HOME;
    const char *given = named != NULL ? named : usual;
    const bool is_in_home = home != NULL && given[0] == '~' && strcspn(given, "/") == 1;
    FREEING char *const path = format_text("%s%s", is_in_home ? home : "", given + is_in_home);
    char *real = realpath(path, NULL);
    return real != NULL ? real : format_text("%s", path);
}

/* In a sticky directory such as /var/tmp, others cannot move what root owns. */
static void check_directories_above(const char *path)
{
    for (const char *end = path; *end != '\0'; end = strchrnul(end + 1, '/')) {
        struct stat status;
        FREEING char *const above = format_text("%.*s", end == path ? 1 : (int)(end - path), path);
        if (lstat(above, &status) < 0)
            fail("cannot examine %s, which holds the image store: %m", above);
        const bool is_shared = (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
        if (!S_ISDIR(status.st_mode) || status.st_uid != 0 ||
            (is_shared && !(status.st_mode & S_ISVTX)))
            fail("root uses only an image store that root owns, and another user can change %s, "
                 "which holds %s; name another with --store",
                 above, path);
    }
}

void image_store_check_owner(int store, const char *path, bool privileged)
{
    struct stat status;
    must(fstat(store, &status), "examine the image store");
    if (privileged && status.st_uid != 0)
        fail("root uses only an image store that root owns, and %s is that of user %u; name "
             "another with --store",
             path, status.st_uid);
    if (status.st_uid != 0 && status.st_uid != geteuid())
        fail("the image store %s is that of user %u; name another with --store", path,
             status.st_uid);
    if (status.st_mode & (S_IWGRP | S_IWOTH))
        fail("other users can write the image store %s; close it with chmod go-w", path);
    if (privileged)
        check_directories_above(path);
}

int image_store_open(const char *path, bool privileged)
{
    size_t size = 0;
    const int store = open(path, OPEN_DIRECTORY);
    if (store < 0 && errno == ENOENT)
        return -1;
    if (store < 0)
        fail("cannot open the image store %s: %m; --store names another", path);
    CLOSING const int file = openat(store, IMAGE_STORE_VERSION_FILE,
                                    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (file < 0 && errno == ENOENT) {
        close(store);
        return -1;
    }
    FREEING char *const version = file < 0 ? NULL : read_all(file, VERSION_SIZE_MAX, &size);
    if (version == NULL)
        fail("cannot read the image store %s: %m; --store names another", path);
    image_store_check_owner(store, path, privileged);
    if (strncmp(version, IMAGE_STORE_VERSION, strcspn(IMAGE_STORE_VERSION, " ") + 1) != 0)
        fail("%s holds other files, and is not an image store; name another with --store", path);
    if (strcmp(version, IMAGE_STORE_VERSION) != 0)
        fail("the version of the image store %s is unknown to this release; upgrade, or name "
             "another with --store",
             path);
    return store;
}

/* A listing or a removal holds the exclusive lock for a moment. But so can anyone who may read. */
static void lock_shared(int image, const char *hex)
{
    const int64_t deadline = now_ms() + LOCK_PATIENCE_MS;
    while (flock(image, LOCK_SH | LOCK_NB) < 0) {
        if (errno != EWOULDBLOCK)
            fail("cannot lock the image sha256:%s: %m", hex);
        if (now_ms() > deadline)
            fail("another process keeps the image sha256:%s locked; `lslocks` names it", hex);
        (void)nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
    }
}

int image_use(int store, const char *hex)
{
    struct stat whole;
    struct stat held;
    struct stat named;
    if (store < 0 || !image_is_hex(hex))
        return -1;
    FREEING char *const path = format_text(IMAGE_STORE_IMAGES "/%s", hex);
    const int image = openat(store, path, OPEN_DIRECTORY);
    if (image < 0 && errno == ENOENT)
        return -1;
    if (image < 0 || fstat(image, &held) < 0 || fstat(store, &whole) < 0)
        fail("cannot open the image sha256:%s: %m", hex);
    if (held.st_uid != whole.st_uid || (held.st_mode & (S_IWGRP | S_IWOTH)))
        fail("a user other than the store's owner can change the image sha256:%s; remove it with "
             "`ambit images --delete`, and pull it again",
             hex);
    lock_shared(image, hex);
    /* It may have been removed before the lock was held. */
    if (fstatat(store, path, &named, AT_SYMLINK_NOFOLLOW) == 0 && named.st_ino == held.st_ino)
        return image;
    close(image);
    return -1;
}
