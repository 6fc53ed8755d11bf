/*
 * This module reads HTTP/1 responses as leniently as clients do, and takes a body's framing and
 * trailers off. llhttp refuses much that curl accepts, valid HTTP among it. Leniency is safe here,
 * since the client gets the head in normal form and the body framed anew, and so cannot read either
 * in another way. The gate calls it on hostile bytes, without privilege.
 */
#pragma once

#include <stdint.h>

#include "enforcer/services/gate/wire/request.h"

enum {
    RESPONSE_HEAD_MAX = 128 << 10
};

/* Ends each phrase about an answer that the gate cannot pass on. */
#define RESPONSE_REMEDY "; grant the host with `connect` alone, which does not read answers"

struct response_head {
    /* Lines end in CR LF and none is folded. It lasts until any reader reads another head. */
    struct span text;
    int status;
    bool chunked;
    bool ends_with_connection; /* the body has no length */
    bool keeps_alive;
};

enum response_part {
    RESPONSE_INCOMPLETE, /* offer the same bytes again, with more after them */
    RESPONSE_HEAD,       /* one whole head, described in `head` */
    RESPONSE_BODY,       /* framing, or some `content` */
    RESPONSE_MALFORMED,
};

/* The line of a chunked body that comes next, once `left` is 0. */
enum chunk_line {
    CHUNK_SIZE,
    CHUNK_END,
    CHUNK_TRAILER,
};

/* It starts zeroed. */
struct response_reader {
    bool answers_head; /* the owner sets it: the request's method was HEAD */
    struct response_head head;
    struct span content; /* points into the bytes just read */
    size_t scanned;      /* how much of an incomplete head or line was searched for its end */
    uint64_t left;       /* of the body, or of its present chunk */
    enum chunk_line next_line;
    bool in_body;      /* false after a part that ended its response */
    const char *fault; /* after RESPONSE_MALFORMED, a static phrase with the remedy */
};

/* Reads the next part from the start of `bytes`, and sets `used` to its size. */
enum response_part response_read(struct response_reader *reader, const char *bytes, size_t size,
                                 size_t *used);

/* The status in a response's first line, or in its first 13 bytes; 0 if that is not HTTP/1. */
int response_status(struct span line);
