/*
 * This module opens the store that `ambit pull` fills. It is a stored format, which docs/formats.md
 * describes. The planner calls it with the caller's right to read, and `ambit` with its user's.
 *
 *     version                  IMAGE_STORE_VERSION
 *     sha256/HEX/root/...      the image's files
 *     sha256/HEX/about.json    its name, platform and size
 *     work/HEX/...             a pull or a removal that is under way
 *
 * An image is renamed into place when it is whole, and never changes afterwards.
 */
#pragma once

#include <stdbool.h>

#define IMAGE_STORE_OF_ROOT "/var/lib/ambit/images"
#define IMAGE_STORE_IN_HOME ".local/share/ambit/images"

#define IMAGE_STORE_VERSION "ambit-images 1\n"
#define IMAGE_STORE_VERSION_FILE "version"
#define IMAGE_STORE_IMAGES "sha256"
#define IMAGE_STORE_WORK "work"
#define IMAGE_ROOT "root"
#define IMAGE_ABOUT "about.json"

enum {
    IMAGE_HEX_LENGTH = 64
};

/* Whether the text is a SHA-256 digest in lower case, without `sha256:`. */
bool image_is_hex(const char *text);

/*
 * The store's path, on the heap. `named` is the value of `--store`, or NULL. `privileged` is true
 * for root and through sudo. The result is absolute and free of symlinks if the store exists.
 */
char *image_store_path(const char *named, bool privileged, const char *home);

/*
 * Opens the store at a path from `image_store_path`. Returns -1 if no pull has made one there. It
 * fails if the store is of a later version, or if another user could change it. With `privileged`,
 * nobody but root may be able to change it or any directory above it.
 */
int image_store_open(const char *path, bool privileged);

/* That last check alone, for a directory that is about to become a store. */
void image_store_check_owner(int store, const char *path, bool privileged);

/*
 * Opens STORE/sha256/HEX, with a shared lock that keeps the image from being removed for as long as
 * the descriptor is open. Returns -1 if the image is missing, or if `store` is -1.
 */
int image_use(int store, const char *hex);
