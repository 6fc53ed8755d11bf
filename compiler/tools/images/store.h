/*
 * This module changes the image store, whose format is in enforcer/lib/formats/image_store.h. All
 * work on an image happens in `work/HEX`, under an exclusive lock on that directory, and one rename
 * adds the image or takes it away. The functions fail with a message.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/image_store.h"

struct store {
    struct arena *arena;
    const char *path;
    int directory; /* -1 if there is no store yet */
};

/* Opens the store that `--store` names, or with NULL the caller's usual one. */
struct store store_find(struct arena *arena, const char *named);

/* Makes the store if there is none. Its directory must be missing or empty. */
void store_make(struct store *store);

/* Removes what killed pulls and removals have left. */
void store_sweep(const struct store *store);

/* Opens and locks the empty directory `work/HEX`. Returns -1 while another process has it. */
int store_begin_work(const struct store *store, const char *hex);
/* Removes that directory with all that it holds, and closes it. */
void store_end_work(const struct store *store, const char *hex, int work);

/* Makes and opens the directory in `work` that becomes the image's root. */
int store_new_root(int work);

/*
 * Takes the new root over from the unpacker, which must have ended: sets every owner and mode, and
 * adds `bytes` and `files` to `about`. Then it writes `about`, and all to the disk.
 */
void store_seal(const struct store *store, int work, json_t *about);

/* Moves the sealed image into the store. */
void store_publish(const struct store *store, const char *hex, int work);

/* The digests of the images, in no order. */
text_list store_list(const struct store *store);

/* Returns false, and changes nothing, if a run or a pull is using the image. */
bool store_remove(const struct store *store, const char *hex);
