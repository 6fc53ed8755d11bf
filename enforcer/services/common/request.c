#include "enforcer/services/common/request.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/trouble.h"
#include "enforcer/services/common/parcel.h"

#define VERSION AMBIT_VERSION "/1"

enum {
    PACKET_SIZE = 32 << 10
};

/* Each costs a system call, so the real-time signals are left out. */
static sigset_t ignored_signals(void)
{
    sigset_t ignored;
    sigemptyset(&ignored);
    struct sigaction action;
    for (int number = 1; number <= SIGSYS; number++)
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&ignored, number);
    return ignored;
}

struct request *request_make(const struct launch *launch)
{
    /* Who the workload is makes no difference: only anonymous pipes can be reopened. */
    const struct stream_ways streams =
        ways_choose((struct stream_needs){.workload = (uid_t)-1, .rules_fixed = true});
    FREEING char *const directory = getcwd(NULL, 0);
    if (directory == NULL && is_host_trouble(errno))
        fail("cannot find the working directory: %m");
    const char *terminal = ways_have_terminal(&streams) ? getenv("TERM") : NULL;
    const char *const facts[] = {directory == NULL ? "" : directory,
                                 terminal == NULL ? "" : terminal};
    size_t size = offsetof(struct request, text) + strlen(facts[0]) + strlen(facts[1]) + 2;
    for (char *const *word = launch->options.command; *word != NULL; word++)
        size += strlen(*word) + 1;

    struct request *request = allocate(sizeof(*request) + size);
    *request = (struct request){.version = VERSION,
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

void request_send(int connection, const struct request *request)
{
    struct parcel parcel = {0};
    for (int stream = 0; stream < 3; stream++)
        if (request->streams.of[stream] == STREAM_DIRECT)
            parcel.descriptors[parcel.count++] = stream;
    for (size_t sent = 0; sent < request->size; sent += parcel.size, parcel.count = 0) {
        parcel.bytes = (char *)request + sent;
        parcel.size = request->size - sent < PACKET_SIZE ? request->size - sent : PACKET_SIZE;
        if (parcel_send(connection, &parcel, 0) < 0)
            return;
    }
}

/* Somebody who only wanted to know whether the socket is alive is owed no message. */
static size_t receive_part(int connection, struct parcel *parcel, size_t most_descriptors)
{
    const ssize_t size = parcel_receive(connection, parcel, most_descriptors, 0);
    if (size <= 0)
        _exit(STATUS_FAILURE);
    return (size_t)size;
}

static void place_streams(const struct request *request, const struct parcel *parcel,
                          int streams[3])
{
    size_t next = 0;
    for (int stream = 0; stream < 3; stream++) {
        const enum stream_way way = request->streams.of[stream];
        if (way > STREAM_PIPE || (way == STREAM_DIRECT && next == parcel->count))
            fail("the joiner's standard streams did not arrive; are descriptors running out?");
        streams[stream] = way == STREAM_DIRECT ? parcel->descriptors[next++] : -1;
    }
}

void request_receive(int connection, struct request *request, int streams[3])
{
    struct parcel parcel = {.bytes = request, .size = PACKET_SIZE};
    size_t size = receive_part(connection, &parcel, PARCEL_DESCRIPTORS);
    if (size <= offsetof(struct request, text) || request->header_size != sizeof(*request) ||
        strncmp(request->version, VERSION, sizeof(request->version)) != 0)
        fail("the sandbox is held by ambit-run " AMBIT_VERSION "; join it with the same program");
    if (request->size > REQUEST_MAX_SIZE)
        fail("the command is too long");
    place_streams(request, &parcel, streams);
    while (size < request->size) {
        parcel = (struct parcel){.bytes = (char *)request + size, .size = request->size - size};
        size += receive_part(connection, &parcel, 0);
    }
    if (size != request->size || ((const char *)request)[size - 1] != '\0')
        fail("the joiner's request is malformed");
}
