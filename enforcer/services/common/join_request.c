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

#define VERSION AMBIT_VERSION "/1"

enum {
    PACKET_SIZE = 32 << 10
};

/* Each costs a system call, so the real-time signals are left out. */
sigset_t ignored_signals(void)
{
    sigset_t ignored;
    sigemptyset(&ignored);
    struct sigaction action;
    for (int number = 1; number <= SIGSYS; number++)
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
    const char *const facts[] = {directory == NULL ? "" : directory,
                                 terminal == NULL ? "" : terminal};
    size_t size = offsetof(struct join_request, text) + strlen(facts[0]) + strlen(facts[1]) + 2;
    for (char *const *word = launch->options.command; *word != NULL; word++)
        size += strlen(*word) + 1;

    struct join_request *request = allocate(sizeof(*request) + size);
    *request = (struct join_request){.version = VERSION,
                                     .header_size = sizeof(*request),
                                     .size = (uint32_t)size,
                                     .streams = streams,
                                     .blocked = launch->signal_mask,
                                     .ignored = ignored_signals(),
                                     .umask = umask(0),
                                     .quiet = launch->options.quiet};
    char *end = stpcpy(stpcpy(request->text, facts[0]) + 1, facts[1]) + 1;
    for (char *const *word = launch->options.command; *word != NULL; word++)
        end = stpcpy(end, *word) + 1;
    return request;
}

void join_request_send(int connection, const struct join_request *request)
{
    struct fd_packet packet = {0};
    for (int stream = 0; stream < 3; stream++)
        if (request->streams.of[stream] == STREAM_DIRECT)
            packet.descriptors[packet.count++] = stream;
    for (size_t sent = 0; sent < request->size; sent += packet.size, packet.count = 0) {
        packet.bytes = (char *)request + sent;
        packet.size = request->size - sent < PACKET_SIZE ? request->size - sent : PACKET_SIZE;
        if (fd_packet_send(connection, &packet, 0) < 0)
            return;
    }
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
    struct fd_packet packet = {.bytes = request, .size = PACKET_SIZE};
    size_t size = receive_part(connection, &packet, FD_PACKET_DESCRIPTORS);
    if (size <= offsetof(struct join_request, text) || request->header_size != sizeof(*request) ||
        strncmp(request->version, VERSION, sizeof(request->version)) != 0)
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
