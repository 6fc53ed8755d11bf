/*
 * This module keeps a few pipes for `splice`, and lends each out only while bytes are in it. It
 * runs in the gate, which has no privilege.
 */
#pragma once

#include <stddef.h>

enum {
    PIPE_SIZE = 512 << 10
};

struct pipe {
    int out;
    int in;
    size_t size; /* the borrower keeps count of what is inside */
    struct pipe *next;
};

/* Returns NULL if all are lent. */
struct pipe *pipe_borrow(void);
/* Whatever is still inside is dropped. */
void pipe_return(struct pipe *pipe);
