/*
 * This file hashes and copies a file block by block, and skips its holes. The clean-up calls it
 * with the caller's rights over files, and `ambit changes` and `ambit apply` with their user's.
 */
#include "enforcer/lib/formats/changes/content.h"

#include <errno.h>
#include <fcntl.h>
#include <sodium/core.h>
#include <sodium/crypto_generichash.h>
#include <sodium/utils.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"

enum {
    BLOCK = 4096,
    CHUNK = 64 * BLOCK
};

struct pass {
    crypto_generichash_state hash;
    int file;
    int copy;
};

static bool is_zero(const uint8_t *bytes, size_t size)
{
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

static void hash_number(struct pass *pass, off_t number)
{
    const uint64_t little = htole64((uint64_t)number);
    crypto_generichash_update(&pass->hash, (const uint8_t *)&little, sizeof(little));
}

static int copy_run(const struct pass *pass, const uint8_t *bytes, size_t size, off_t offset)
{
    if (pass->copy < 0 || size == 0)
        return 0;
    return lseek(pass->copy, offset, SEEK_SET) < 0 ? -1 : write_all(pass->copy, bytes, size);
}

static int take_chunk(struct pass *pass, off_t offset, size_t size)
{
    static uint8_t bytes[CHUNK];
    errno = EAGAIN; /* for a file that has shrunk */
    if (pread(pass->file, bytes, size, offset) != (ssize_t)size)
        return -1;
    size_t run = 0; /* where the data that is still to be copied starts */
    for (size_t at = 0; at < size; at += BLOCK) {
        const size_t length = MIN(size - at, BLOCK);
        if (!is_zero(bytes + at, length)) {
            hash_number(pass, offset + (off_t)at);
            crypto_generichash_update(&pass->hash, bytes + at, length);
            continue;
        }
        if (copy_run(pass, bytes + run, at - run, offset + (off_t)run) < 0)
            return -1;
        run = at + length;
    }
    return copy_run(pass, bytes + run, size - run, offset + (off_t)run);
}

/* Whole blocks are taken, so that the digest does not depend on where the holes are. */
static int take_data(struct pass *pass, off_t size)
{
    for (off_t at = 0; at < size;) {
        const off_t data = lseek(pass->file, at, SEEK_DATA);
        const off_t hole = data < 0 ? -1 : lseek(pass->file, data, SEEK_HOLE);
        if (hole < 0)
            return errno == ENXIO ? 0 : -1;
        const off_t end = size - hole < BLOCK ? size : roundup(hole, BLOCK);
        for (at = data - data % BLOCK; at < end; at += MIN(end - at, CHUNK))
            if (take_chunk(pass, at, (size_t)MIN(end - at, CHUNK)) < 0)
                return -1;
    }
    return 0;
}

char *content_digest(int file, int copy)
{
    struct pass pass = {.file = file, .copy = copy};
    struct stat status;
    uint8_t digest[DIGEST_LENGTH / 2];
    if (sodium_init() < 0 || fstat(file, &status) < 0 ||
        (copy >= 0 && ftruncate(copy, status.st_size) < 0))
        return NULL;
    crypto_generichash_init(&pass.hash, NULL, 0, sizeof(digest));
    hash_number(&pass, status.st_size);
    if (take_data(&pass, status.st_size) < 0)
        return NULL;
    crypto_generichash_final(&pass.hash, digest, sizeof(digest));
    return sodium_bin2hex(allocate(DIGEST_LENGTH + 1), DIGEST_LENGTH + 1, digest, sizeof(digest));
}

int content_open(int directory, const char *name)
{
    const int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0) {
        if (S_ISREG(status.st_mode))
            return file;
        errno = EINVAL;
    }
    close_owned(&file);
    return -1;
}
