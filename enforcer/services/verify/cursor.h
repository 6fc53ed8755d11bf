/* The one bounded cursor through which signatures and signers files are read. It owns nothing. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KEY_SIZE = 32
};
#define KEY_TYPE "ssh-ed25519"

struct slice {
    const char *next;
    size_t left;
};

/* Takes `size` bytes, or all that is left if that is less. */
struct slice slice_take(struct slice *from, size_t size);
/* Takes the text if it comes next. */
bool slice_skip(struct slice *from, const char *text);
/* Takes all up to the first of `ends`, which is dropped. With `quotes`, none counts within "". */
struct slice slice_until(struct slice *from, const char *ends, bool quotes);
bool slice_is(struct slice slice, const char *text);

/* SSH's `string`: a 32-bit length, then the bytes. */
bool slice_string(struct slice *from, struct slice *string);
/* Whether all of `blob` is KEY_TYPE and then `size` bytes, as keys and signatures are. */
bool slice_ed25519(struct slice blob, uint8_t *bytes, size_t size);
/* Decodes all of `text` but its line ends into `room`. The result is empty if that fails. */
struct slice slice_base64(struct slice text, uint8_t *room, size_t size);
