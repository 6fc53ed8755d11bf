/*
 * This header defines how libambit launches a holder: `ambit-run --hold=owned --owner=WORDS`. The
 * words are numbers with spaces between them. First come four descriptors that the holder inherits,
 * in the order of SLOT_OWNER and the slots after it, and then the flags.
 *
 * The holder ends when the owner's process does, or when the owner shuts its channel down. Closing
 * the channel is not relied on, since a forked child of the owner holds a copy.
 */
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "sdk/c/ambit.h"

enum owner_descriptor {
    OWNER_CHANNEL,  /* to the monitor */
    OWNER_PIDFD,    /* of the owner's process */
    OWNER_PLANNER,  /* a channel to the planner */
    OWNER_LISTENER, /* for joiners. Its file is unlinked, so only the owner can reach it */
    OWNER_DESCRIPTORS
};

enum {
    OWNER_LABELS_SIZE = 8192 /* of a hand-out's file, in which each label ends in NUL */
};

/* Takes the value of `--owner`, or NULL. */
static inline bool owner_has_flag(const char *words, enum ambit_hold_flag flag)
{
    const char *last = words == NULL ? NULL : strrchr(words, ' ');
    return last != NULL && (strtoul(last, NULL, 10) & flag) != 0;
}
