/*
 * This module puts secrets into a request's headers, and takes them out of its response. It does no
 * I/O. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"
#include "enforcer/services/gate/wire/buffer.h"
#include "enforcer/services/gate/wire/head.h"

enum {
    MASKED_MIN = 8 /* a shorter value occurs in bodies by chance, so it is left alone there */
};

/* A text that the workload must not see, and what it knows that text as. It owns both. */
struct swap {
    char *real;
    char *shown;
};

/* One connection's. */
struct swaps {
    LIST(struct swap) list; /* the site's secrets, then the present request's Basic credentials */
    size_t secret_count;
    bool used;        /* the present request carries a secret */
    bool is_overused; /* too often, which is why it did not fit */
};

struct swaps swaps_for_site(const struct gate *gate, const struct site *site);
void swaps_forget_request(struct swaps *swaps);
void swaps_free(struct swaps *swaps);

/* These append to `out`, and return false if it is full. */
bool swaps_reveal(struct swaps *swaps, const struct header *header, struct buffer *out);
bool swaps_conceal(const struct swaps *swaps, struct span text, struct buffer *out);

/*
 * Overwrites each secret in a piece of a body with asterisks. Returns how many bytes may go on; the
 * rest could be a secret's start, and must be offered again. How much is kept back does not depend
 * on what a secret says, or it could be guessed byte by byte. Nothing is kept past a line's end,
 * or at the end of the body.
 */
size_t swaps_mask(const struct swaps *swaps, uint8_t *bytes, size_t size, bool is_end);
