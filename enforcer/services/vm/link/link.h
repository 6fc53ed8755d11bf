/*
 * A link carries frames, and any number of channels, over one descriptor. A channel joins a
 * descriptor on this side to one on the other. Each has a window of its own, so one that nobody
 * reads holds up no other, and the other side can make this one buffer only so much.
 *
 * The bridge on the host and the agent in the guest each have one end. The bridge has no privilege.
 */
#pragma once

#include <poll.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/vm/link/frames.h"

enum {
    LINK_WINDOW = 128 << 10,
    LINK_MOST_CHANNELS = 4096 /* a standard stream is never refused */
};

enum channel_use {
    CHANNEL_READS = 1 << 0,
    CHANNEL_WRITES = 1 << 1,
    CHANNEL_SOCKET = CHANNEL_READS | CHANNEL_WRITES | 1 << 2, /* its two directions end apart */
    CHANNEL_TERMINAL = CHANNEL_READS | CHANNEL_WRITES | 1 << 3,
    /*
     * The two ends of a command's input. The host only peeks at it, and takes out what the guest
     * credits, which is what has been read from its pipe. So the rest stays for the next reader.
     */
    CHANNEL_PEEKS = CHANNEL_READS | 1 << 4,
    CHANNEL_OFFERS = CHANNEL_WRITES | 1 << 5
};

/* Bytes that are added at the end and taken from the front. */
struct queue {
    uint8_t *bytes;
    size_t start;
    size_t size;
    size_t room;
};

struct link_channel {
    uint32_t id;
    int descriptor; /* -1 once both directions have ended */
    unsigned use;   /* CHANNEL_READS and CHANNEL_WRITES are cleared as each ends */
    bool may_block;
    bool has_ended;      /* the other side has sent FRAME_END */
    bool was_reset;      /* there, or here */
    uint32_t uncredited; /* bytes that were sent, and have not been credited */
    uint32_t owed;       /* bytes that were written, and have not been credited */
    uint64_t sent;
    struct queue pending;
};

/* Takes a frame that is not the link's own. `payload` has a NUL added. Returns NULL, or a fault. */
typedef const char *frame_handler(void *context, const struct frame *frame, const char *payload);

typedef LIST(struct pollfd) poll_list;

struct link {
    int descriptor; /* it must not block */
    frame_handler *handle;
    void *context;
    struct queue incoming;
    struct queue outgoing;
    struct queue attachment; /* for the frame that is being handled */
    LIST(struct link_channel) channels;
    size_t polled; /* how many of them `link_prepare` listed */
};

void link_send(struct link *link, struct frame frame, const void *payload);
/* Sends bytes of any size ahead of the frame that they belong to. */
void link_send_attachment(struct link *link, const void *bytes, size_t size);
/* While this holds, nothing new should be taken from a source that can wait. */
bool link_is_congested(const struct link *link);

/*
 * Takes the descriptor over. If it is -1, or if the link is full, the other side is told that the
 * channel was reset.
 */
void link_open(struct link *link, uint32_t id, int descriptor, unsigned use);
/* The result is NULL, or holds until the link is next changed. */
struct link_channel *link_find(const struct link *link, uint32_t id);

/* Credits what has been read from a CHANNEL_OFFERS so far, if there is one of this id. */
void link_credit_input(struct link *link, uint32_t id);

/* Adds the link's descriptors to the end of the list. */
void link_prepare(struct link *link, poll_list *sources);
/*
 * Takes those entries back from `poll`. Returns NULL; "" if the other side has gone; or what
 * it has sent that makes no sense.
 */
const char *link_move(struct link *link, const struct pollfd *sources);
/* Handles bytes as if they had been read from the other side, with the same result. */
const char *link_receive(struct link *link, const void *bytes, size_t size);

void link_free(struct link *link);
