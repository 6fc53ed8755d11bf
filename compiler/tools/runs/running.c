/* This file lists the runs' sockets, checks who listens on one, and exchanges requests with it. */
#include "compiler/tools/runs/running.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "compiler/base/order.h"

enum {
    RESPONSE_TIMEOUT_MS = 3000,
    LONGEST_STATUS = 64 << 20
};

static int compare_addresses(const void *left, const void *right)
{
    const struct run_address *a = left;
    const struct run_address *b = right;
    return FIRST_ORDER(strcmp(a->name, b->name), ORDER(a->user, b->user));
}

/* Any user can put any text in this table, so it is only a list of places to try. */
const char *running_list(struct arena *arena, run_address_list *list)
{
    static const char mark[] = " @" RUN_SOCKET_PREFIX;
    CLOSING const int file = open("/proc/net/unix", O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    FREEING char *const table = file < 0 ? NULL : read_all(file, SIZE_MAX / 2, &size);
    if (table == NULL)
        return arena_format(arena, "cannot read /proc/net/unix: %s", strerror(errno));
    run_address_list found = {0};
    for (char *rest = table, *line; (line = strsep(&rest, "\n")) != NULL;) {
        char *name = strstr(line, mark);
        const uid_t user = name == NULL ? 0 : (uid_t)strtoul(name + strlen(mark), &name, 10);
        if (name != NULL && *name == '/' && is_run_name(name + 1) &&
            (geteuid() == 0 || user == geteuid()))
            *APPEND(arena, found) = (struct run_address){user, arena_format(arena, "%s", name + 1)};
    }
    if (found.count > 0)
        qsort((void *)found.items, found.count, sizeof(*found.items), compare_addresses);
    FOR_EACH(address, found) /* each connection repeats its listener's name */
        if (address == found.items || compare_addresses(address - 1, address) != 0)
            *APPEND(arena, *list) = *address;
    return NULL;
}

/* How many pid namespaces the process is in, from that of /proc inwards; 0 if that is unknown. */
static size_t pid_namespace_depth(int process)
{
    FREEING char *const path = format_text("/proc/self/fdinfo/%d", process);
    FREEING char *const text = read_text_at(AT_FDCWD, path);
    size_t depth = 0;
    for (const char *at = text == NULL ? NULL : strstr(text, "NSpid:");
         at != NULL && *at != '\n' && *at != '\0'; at++)
        depth += *at == '\t';
    return depth;
}

/*
 * Under `network direct` a workload can bind a name here, and may have this very user. But it has a
 * pid namespace of its own, as no supervisor does.
 */
static bool is_outside_any_sandbox(int process)
{
    CLOSING const int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    const size_t depth = pid_namespace_depth(process);
    return depth > 0 && depth == pid_namespace_depth(self);
}

/* Before Linux 6.5 only the listener's pid is known, which a later process may have been given. */
static int open_listening_process(int connection, pid_t pid)
{
    enum {
        PEER_PIDFD = 77 /* SO_PEERPIDFD */
    };
    int process = -1;
    if (getsockopt(connection, SOL_SOCKET, PEER_PIDFD, &process, &(socklen_t){sizeof(process)}) ==
        0)
        return process;
    return errno == ENOPROTOOPT ? (int)syscall(SYS_pidfd_open, pid, 0) : -1;
}

/* Through sudo, it is root that listens for the invoking user. */
bool running_open(const struct run_address *address, struct running *run)
{
    struct sockaddr_un place = {.sun_family = AF_UNIX};
    const int length = snprintf(place.sun_path + 1, sizeof(place.sun_path) - 1,
                                RUN_SOCKET_PREFIX "%u/%s", address->user, address->name);
    const socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
    struct ucred peer = {0};
    *run = (struct running){.name = address->name, .user = address->user, .process = -1};
    run->connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(run->connection, (struct sockaddr *)&place, size) == 0 &&
        getsockopt(run->connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) ==
            0 &&
        (peer.uid == 0 || peer.uid == address->user))
        run->process = open_listening_process(run->connection, peer.pid);
    run->pid = peer.pid;
    if (run->process >= 0 && is_outside_any_sandbox(run->process) && !running_await_end(run, 0))
        return true;
    running_close(run);
    return false;
}

/* Root's own run comes first. Otherwise root takes the name if only one user has it. */
const char *running_find(struct arena *arena, const char *name, struct running *run)
{
    if (is_run_name(name) && running_open(&(struct run_address){geteuid(), name}, run))
        return NULL;
    run_address_list list = {0};
    const char *fault = running_list(arena, &list);
    size_t count = 0;
    FOR_EACH(address, list) {
        struct running other;
        if (strcmp(address->name, name) != 0 || !running_open(address, &other))
            continue;
        if (count++ == 0)
            *run = other;
        else
            running_close(&other);
    }
    if (count > 1) {
        running_close(run);
        return arena_format(
            arena, "several users have a run called `%s`; do this as the one you mean", name);
    }
    if (fault != NULL || count == 1)
        return fault;
    return arena_format(arena, "no run is called `%s`; `ambit ps` lists those that there are",
                        name);
}

void running_close(const struct running *run)
{
    close_owned(&run->connection);
    close_owned(&run->process);
}

/* `file` gets -1, or a descriptor that the caller owns. */
static enum response receive(struct running *run, int *file)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {.space = {0}};
    uint8_t done = 0;
    struct iovec part = {&done, 1};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    *file = -1;
    run->is_late = poll(&(struct pollfd){run->connection, POLLIN, 0}, 1, RESPONSE_TIMEOUT_MS) <= 0;
    if (run->is_late)
        return RESPONSE_SILENT;
    if (recvmsg(run->connection, &message, MSG_CMSG_CLOEXEC) != 1)
        return RESPONSE_GONE;
    if (control.header.cmsg_len == CMSG_LEN(sizeof(int)))
        memcpy(file, CMSG_DATA(&control.header), sizeof(*file));
    return done == 1 ? RESPONSE_DONE : RESPONSE_REFUSED;
}

/* A late response is dropped first, so that it is never taken for this request's. */
static enum response exchange(struct running *run, struct run_request request, int *file)
{
    *file = -1;
    if (run->is_late) {
        CLOSING int stale = -1;
        if (receive(run, &stale) == RESPONSE_SILENT)
            return RESPONSE_SILENT;
    }
    if (send(run->connection, &request, sizeof(request), MSG_NOSIGNAL) < 0)
        return RESPONSE_GONE;
    return receive(run, file);
}

enum response running_request(struct running *run, struct run_request request)
{
    CLOSING int file = -1;
    return exchange(run, request, &file);
}

/* Root reads what another user's process wrote, so only a regular file will do. */
static json_t *read_status(int file)
{
    struct stat status;
    size_t size = 0;
    FREEING char *const text = fstat(file, &status) == 0 && S_ISREG(status.st_mode)
                                   ? read_all(file, LONGEST_STATUS, &size)
                                   : NULL;
    return text == NULL ? NULL : json_loadb(text, size, 0, NULL);
}

enum response running_status(struct running *run, json_t **status)
{
    CLOSING int file = -1;
    enum response response = exchange(run, (struct run_request){.kind = RUN_STATUS}, &file);
    json_t *told = response == RESPONSE_DONE ? read_status(file) : NULL;
    if (response != RESPONSE_GONE && !json_is_object(told))
        response = RESPONSE_SILENT;
    *status = json_pack("{s:s, s:I, s:i, s:b}", "name", run->name, "uid", (json_int_t)run->user,
                        "pid", run->pid, "responding", response == RESPONSE_DONE);
    json_object_update_missing(*status, told);
    json_decref(told);
    return response;
}

bool running_await_end(const struct running *run, int milliseconds)
{
    return poll(&(struct pollfd){run->process, POLLIN, 0}, 1, milliseconds) > 0;
}
