/*
 * This file makes and reuses the pipes that flows splice through. It runs in the gate, which has no
 * privilege.
 */
#include "enforcer/services/gate/relay/pipes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"

enum {
    PIPES_MAX = 16
};

static struct pipe *spare;
static size_t pipe_count;

struct pipe *pipe_borrow(void)
{
    struct pipe *pipe = spare;
    if (pipe != NULL) {
        spare = pipe->next;
        return pipe;
    }
    int ends[2];
    if (pipe_count == PIPES_MAX || pipe2(ends, O_NONBLOCK | O_CLOEXEC) != 0)
        return NULL;
    /* Past the user's quota the pipe stays small, which is only slower. */
    (void)fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);
    pipe = allocate(sizeof(*pipe));
    *pipe = (struct pipe){.out = ends[0], .in = ends[1]};
    pipe_count++;
    return pipe;
}

void pipe_return(struct pipe *pipe)
{
    if (pipe->size == 0) {
        pipe->next = spare;
        spare = pipe;
        return;
    }
    close(pipe->out);
    close(pipe->in);
    free(pipe);
    pipe_count--;
}
