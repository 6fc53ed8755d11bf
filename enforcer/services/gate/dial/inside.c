/*
 * This file queues the requests for sockets inside the sandbox, and notices when init has gone. It
 * runs in the gate, which has no privilege.
 */
#include "enforcer/services/gate/dial/inside.h"

#include <errno.h>
#include <ev.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/services/gate/gate.h"

static TAILQ_HEAD(, socket_request) requests = TAILQ_HEAD_INITIALIZER(requests);
static ev_io readable;
static void (*on_gone)(void);
static bool asking; /* one question at a time, so the channel is never full */

static void ask_next(void)
{
    if (!asking && !TAILQ_EMPTY(&requests))
        asking = send(readable.fd, &TAILQ_FIRST(&requests)->family, 1, MSG_DONTWAIT) == 1;
}

static ssize_t receive(uint8_t *family, int *socket)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.space = {0}};
    uint8_t byte = 0;
    struct iovec part = {&byte, 1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    const ssize_t got = recvmsg(readable.fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (got > 0 && control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(socket, CMSG_DATA(&control.header), sizeof(*socket));
    *family = byte;
    return got;
}

static void answer_first(int socket)
{
    struct socket_request *request = TAILQ_FIRST(&requests);
    inside_cancel(request);
    request->done(request, socket);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events UNUSED)
{
    uint8_t family = 0;
    int socket = -1;
    const ssize_t got = receive(&family, &socket);
    if (got < 0 && errno == EAGAIN)
        return;
    if (got <= 0) {
        ev_io_stop(loop, watcher);
        while (!TAILQ_EMPTY(&requests))
            answer_first(-1);
        on_gone();
        return;
    }
    asking = false;
    /* Whoever asked may have given up, and the next may want the other family. */
    if (!TAILQ_EMPTY(&requests) && TAILQ_FIRST(&requests)->family == family)
        answer_first(socket);
    else if (socket >= 0)
        close(socket);
    ask_next();
}

void inside_start(int channel, void (*gone)(void))
{
    on_gone = gone;
    ev_io_init(&readable, on_readable, channel, EV_READ);
    ev_io_start(EV_DEFAULT, &readable);
}

bool inside_request(struct socket_request *request)
{
    if (!ev_is_active(&readable))
        return false;
    TAILQ_INSERT_TAIL(&requests, request, link);
    request->pending = true;
    ask_next();
    return true;
}

void inside_cancel(struct socket_request *request)
{
    if (request->pending)
        TAILQ_REMOVE(&requests, request, link);
    request->pending = false;
}
