/*
 * This file builds, sends and receives a joiner's request. The joiner sends it with the caller's
 * rights, and a join child receives it with the workload's.
 */
#include "enforcer/services/common/join_request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/common/fd_packet.h"

sigset_t ignored_signals(void)
{
    sigset_t ignored;
    sigemptyset(&ignored);
    struct sigaction action;
    for (int number = 1; number < NSIG; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&ignored, number);
    return ignored;
}

struct join_request *join_request_make(const struct launch *launch)
{
    /* The workload's user does not matter here, since only anonymous pipes can be reopened. */
    const struct stream_modes streams =
        stream_modes_choose((struct stream_needs){.workload = (uid_t)-1, .rules_fixed = true});
    FREEING char *const directory = getcwd(NULL, 0);
    if (directory == NULL && is_transient_error(errno))
        fail("cannot find the working directory: %m");
    const char *terminal = stream_modes_have_terminal(&streams) ? getenv("TERM") : NULL;
    const struct join_request header = {.streams = streams,
                                        .blocked = launch->signal_mask,
                                        .ignored = ignored_signals(),
                                        .umask = umask(0),
                                        .telling =
                                            launch->options.quiet ? TELL_NOTHING : TELL_IN_LINES};
    const struct join_texts texts = {directory == NULL ? "" : directory,
                                     terminal == NULL ? "" : terminal, NULL,
                                     (const char *const *)launch->options.command};
    struct join_request *request = join_request_pack(&header, &texts);
    if (request == NULL)
        fail("cannot write the command down: %m");
    return request;
}

void join_request_send(int connection, const struct join_request *request)
{
    static const int own[3] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO};
    fail_if_transient(join_request_write(connection, request, own), "send a message");
}

/* A peer that closes at once only tested whether the socket is alive, so nothing is printed. */
static size_t receive_part(int connection, struct fd_packet *packet, size_t most_descriptors)
{
    const ssize_t size = fd_packet_receive(connection, packet, most_descriptors, 0);
    if (size <= 0)
        _exit(STATUS_FAILURE);
    return (size_t)size;
}

static void place_streams(const struct join_request *request, const struct fd_packet *packet,
                          int streams[3])
{
    size_t next = 0;
    for (int stream = 0; stream < 3; stream++) {
        const enum stream_mode mode = request->streams.of[stream];
        if (mode > STREAM_PIPE || (mode == STREAM_DIRECT && next == packet->count))
            fail("the joiner's standard streams did not arrive; are descriptors running out?");
        streams[stream] = mode == STREAM_DIRECT ? packet->descriptors[next++] : -1;
    }
}

void join_request_receive(int connection, struct join_request *request, int streams[3])
{
    struct fd_packet packet = {.bytes = request, .size = JOIN_REQUEST_PACKET_SIZE};
    size_t size = receive_part(connection, &packet, FD_PACKET_DESCRIPTORS);
    if (size <= offsetof(struct join_request, text) || request->header_size != sizeof(*request) ||
        strncmp(request->version, JOIN_VERSION, sizeof(request->version)) != 0)
        fail("the sandbox is held by ambit-run " AMBIT_VERSION "; join it with the same program");
    if (request->size > JOIN_REQUEST_MAX_SIZE)
        fail("the command is too long");
    place_streams(request, &packet, streams);
    while (size < request->size) {
        packet = (struct fd_packet){.bytes = (char *)request + size, .size = request->size - size};
        size += receive_part(connection, &packet, 0);
    }
    if (size != request->size || ((const char *)request)[size - 1] != '\0')
        fail("the joiner's request is malformed");
}
