/*
 * This module reads HTTP/1 requests with llhttp, and refuses on top of it what servers read in
 * different ways: bare CR or LF, folded lines, any coding but `chunked`, trailers, and a body on
 * GET or HEAD. The gate calls it on hostile bytes, without privilege.
 */
#pragma once

#include <llhttp.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    REQUEST_HEAD_MAX = 128 << 10,
    REQUEST_METHOD_MAX = 20,
};

struct span {
    const char *text;
    size_t size;
};

/* The spans point into the bytes that the head was read from. */
struct request_head {
    char method[REQUEST_METHOD_MAX + 1]; /* capitals and hyphens, as in a rule */
    struct span target;
    struct span host;         /* the one Host header; empty if there is none */
    struct span upgrade_name; /* the name of the one Upgrade header, and its value */
    struct span upgrade;
    bool has_body;
    bool is_old; /* HTTP/1.0 */
};

enum request_part {
    REQUEST_INCOMPLETE, /* offer the same bytes again, with more after them */
    REQUEST_HEAD,       /* one whole head, described in `head` */
    REQUEST_BODY,       /* body bytes with their framing, or an empty line between requests */
    REQUEST_MALFORMED,
};

struct request_reader {
    llhttp_t parser;
    struct request_head head;
    struct span field; /* the header being read */
    struct span value;
    size_t scanned;        /* how much of an incomplete head was searched for its end */
    const char *unchecked; /* where framing starts that has not been checked */
    char last_framing;
    bool in_body;
    bool has_read_head;
    const char *fault; /* after REQUEST_MALFORMED, what is wrong: a static phrase */
};

void request_reader_init(struct request_reader *reader);

/* Reads the next part from the start of `bytes`, and sets `used` to its size. */
enum request_part request_read(struct request_reader *reader, const char *bytes, size_t size,
                               size_t *used);

bool request_method_is(const struct request_head *head, const char *method);

/* Compares without regard to letter case. */
bool span_is(struct span span, const char *text);
