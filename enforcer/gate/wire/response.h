/* Reads HTTP/1 responses with llhttp, and takes a body's framing and trailers off. */
#pragma once

#include "enforcer/gate/wire/request.h"

enum {
    RESPONSE_HEAD_MAX = 128 << 10
};

struct response_head {
    int status;
    bool chunked;
    bool ends_with_connection; /* the body has no length */
    bool keeps_alive;
};

enum response_part {
    RESPONSE_INCOMPLETE, /* offer the same bytes again, with more after them */
    RESPONSE_HEAD,       /* one whole head, described in `head` */
    RESPONSE_BODY,       /* framing, and perhaps some `content` */
    RESPONSE_MALFORMED,
};

struct response_reader {
    llhttp_t parser;
    bool answers_head; /* the owner sets it: the request's method was HEAD */
    struct response_head head;
    struct span content; /* points into the bytes just read */
    size_t scanned;      /* how much of an incomplete head was searched for its end */
    bool in_body;        /* false after a part that ended its response */
    bool has_ended;
};

void response_reader_init(struct response_reader *reader);

/* Reads the next part from the start of `bytes`, and sets `used` to its size. */
enum response_part response_read(struct response_reader *reader, const char *bytes, size_t size,
                                 size_t *used);
