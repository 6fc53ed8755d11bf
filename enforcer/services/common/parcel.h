/* One packet of any size with a few descriptors. Unlike base/channel.h, it leaves errors to the
 * caller. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

enum {
    PARCEL_DESCRIPTORS = 3
};

struct parcel {
    void *bytes;
    size_t size;
    int descriptors[PARCEL_DESCRIPTORS];
    size_t count;
};

/* These take the flags of `send` and `recv`, and return what those do. */
ssize_t parcel_send(int channel, const struct parcel *parcel, int flags);
/* The caller owns the descriptors, of which any beyond `most` are closed. */
ssize_t parcel_receive(int channel, struct parcel *parcel, size_t most, int flags);
