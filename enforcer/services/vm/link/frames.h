/*
 * This header defines all that passes between the host and the guest of `isolation vm`: the files
 * that the guest boots with, and the frames on the one serial port between them. Both ends are the
 * same program. The guest trusts the host, and the host believes nothing that the guest sends.
 */
#pragma once

#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "enforcer/lib/formats/event.h"
#include "enforcer/services/plan/plan.h"

/* The guest's first root holds these, and `ambit-services`, which is started with GUEST_SERVICE. */
#define GUEST_SERVICE "guest"
#define GUEST_START "start" /* a `struct guest_start` */
#define GUEST_BUNDLE "bundle"
#define GUEST_PLAN "plan"
#define GUEST_WORDS "words"     /* a command line for `options_parse`, with a NUL after each word */
#define GUEST_MODULES "modules" /* to be loaded in the order of their names */

/* A guest prints this on its console, before it opens the link, to be booted again. */
#define GUEST_HAS_NO_TIMER "the guest has no usable timer"

enum {
    GUEST_MOST_GROUPS = 1024,
    GUEST_SEED_SIZE = 64
};

/* What the workload would have inherited from init on the host. */
struct guest_start {
    uid_t uid;
    gid_t gid;
    uint32_t group_count;
    gid_t groups[GUEST_MOST_GROUPS];
    char user[256];
    char home[4096];
    mode_t umask;
    sigset_t blocked;
    sigset_t ignored;
    struct rlimit limits[RLIM_NLIMITS];
    bool is_emulated;
    bool gated;
    bool writes_as_another;
    uint8_t seed[GUEST_SEED_SIZE]; /* for the guest's random numbers */
};

enum frame_kind {
    /* Both ways, about the channel `id`. link.c handles these. */
    FRAME_DATA,
    FRAME_CREDIT, /* `value` bytes were delivered, so that many more may be sent */
    FRAME_END,    /* no more data follows; with `value`, the connection was reset */
    FRAME_REFUSE, /* nobody reads the data any more */
    FRAME_PART,   /* more of the attachment of the next FRAME_START or FRAME_QUESTION */

    FRAME_LOOKUP, /* both ways: a DNS datagram */

    /* To the guest. */
    FRAME_START,   /* the command `id`, with the time; a `struct join_request` is attached */
    FRAME_SIGNAL,  /* `value` for the command `id`; with `extra`, for its process group */
    FRAME_RESIZE,  /* the command's terminal has `value` rows and `extra` columns */
    FRAME_ABANDON, /* the command's joiner has gone */
    FRAME_INBOUND, /* the channel `id` is a connection to the port `value` */

    /* From the guest. */
    FRAME_READY,
    FRAME_FAILED,   /* its init has gone */
    FRAME_NOTICE,   /* a line that its init has printed */
    FRAME_STOPPED,  /* the command `id` was suspended */
    FRAME_EXITED,   /* it ended with the status `value`; or could not start, as the text says */
    FRAME_EVENT,    /* as in formats/event.h */
    FRAME_QUESTION, /* the same, with the approver's request attached; the reply is channel `id` */
    FRAME_DIAL,     /* the channel `id` is a connection to a `struct address` on the port `value` */
    FRAME_LIMIT,    /* the workload has met the limit of kind `value` */
    FRAME_KINDS
};

/* `size` bytes follow. */
struct frame {
    uint32_t kind;
    uint32_t id;
    int32_t value;
    int32_t extra;
    uint32_t size;
};

enum {
    FRAME_MAX_SIZE = 32 << 10,
    ATTACHMENT_MAX_SIZE = 48 << 20 /* the kernel takes 6 MiB of arguments, and JSON escapes them */
};

/*
 * The side that opens a channel chooses its id, and only the guest's have this bit. The standard
 * streams of the command `id` are the channels `id`, `id + 1` and `id + 2`.
 */
#define ID_OF_GUEST 0x80000000U

/* Whether a stream has a channel of its own: a terminal has one, and so do outputs after `2>&1`. */
static inline bool stream_has_channel(const struct stream_modes *modes, int stream)
{
    for (int earlier = 0; earlier < stream; earlier++)
        if (modes->of[earlier] == STREAM_TERMINAL && modes->of[stream] == STREAM_TERMINAL)
            return false;
    return stream != 2 || modes->of[2] == STREAM_TERMINAL || !modes->outputs_are_one;
}

/* No descriptor of the host's reaches the guest, so there all but a terminal is a pipe. */
static inline struct stream_modes stream_modes_in_guest(struct stream_modes modes)
{
    for (int stream = 0; stream < 3; stream++)
        if (modes.of[stream] == STREAM_DIRECT)
            modes.of[stream] = STREAM_PIPE;
    return modes;
}

/* Scratch space lies in the guest's memory, unless the keeper must reach it from the host. */
static inline bool holds_kept_copy(const struct plan *plan, const struct step *tmpfs)
{
    FOR_EACH(item, plan->kept)
        if (item->tmpfs != NULL && strcmp(item->tmpfs, tmpfs->path) == 0)
            return true;
    return false;
}
