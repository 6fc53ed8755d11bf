#include "enforcer/services/init/held/seats.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/descendants.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/note.h"
#include "enforcer/services/common/poller.h"
#include "enforcer/services/init/held/spawner.h"
#include "enforcer/services/init/intercept/tracer.h"
#include "enforcer/services/init/streams.h"
#include "enforcer/services/init/workload.h"

#define EACH_SEAT(seat, seats)                                                                     \
    for (struct seat *seat = (seats)->taken.items;                                                 \
         seat < (seats)->taken.items + (seats)->taken.count; seat++)

enum {
    MOST_SEATS = 256,
    SEAT_DESCRIPTORS = 7, /* its channel, and a stream and a file for each that it may leave over */
    OWN_DESCRIPTORS = 64  /* init's own, and those that it opens for a moment */
};

static bool has_spare(const struct seats *seats)
{
    EACH_SEAT(seat, seats)
    if (seat->spare)
        return true;
    return false;
}

/* Returns false with errno set. */
static bool add_spare(struct seats *seats)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    CLOSING const int far = ends[1];
    int tracing[2] = {-1, -1};
    const bool traced = seats->sandbox->interception.method == INTERCEPT_BY_PTRACE;
    const bool traceable =
        !traced || (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, tracing) == 0 &&
                    poller_add(seats->poller, tracing[0]));
    CLOSING const int far_tracing = tracing[1];
    struct order *order = mmap(NULL, ORDER_SIZE, PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    const bool prepared = traceable && order != MAP_FAILED && poller_add(seats->poller, ends[0]);
    const pid_t usher = prepared ? spawner_fork(order, far, far_tracing) : -1;
    const int error = errno;
    if (usher > 0) {
        (void)madvise(order, ORDER_SIZE, MADV_DONTFORK);
        *PUSH(seats->taken) = (struct seat){.usher = usher,
                                            .channel = ends[0],
                                            .tracing = tracing[0],
                                            .order = order,
                                            .spare = true,
                                            .leftover = -1};
        return true;
    }
    poller_close(seats->poller, ends[0]);
    if (tracing[0] >= 0)
        poller_close(seats->poller, tracing[0]);
    if (order != MAP_FAILED)
        munmap(order, ORDER_SIZE);
    errno = error;
    return false;
}

/* A command is let in only if init can keep all the streams that it may leave to the background. */
static bool has_room(const struct seats *seats)
{
    return OWN_DESCRIPTORS + (seats->taken.count + 1) * SEAT_DESCRIPTORS +
                   2 * seats->leftovers.streams.count <=
               seats->most_descriptors ||
           seats->taken.count + seats->leftovers.streams.count == 0;
}

/* A joiner waits for running commands to make room, but not for background processes. */
static bool lacks_spare(const struct seats *seats)
{
    return !seats->closed && !has_spare(seats) && seats->taken.count < MOST_SEATS &&
           (has_room(seats) || seats->leftovers.streams.count > 0);
}

/*
 * Drops the seats that are done with. A new spare takes the place that a command has left, so it is
 * no burden on `limit processes`, and its fork delays nobody. Without one, init hears joiners
 * arrive.
 */
static void settle(struct seats *seats)
{
    bool vacated = false;
    for (size_t i = seats->taken.count; i-- > 0;) {
        struct seat *seat = &seats->taken.items[i];
        if (seat->usher != 0 || seat->channel >= 0 || seat->tracing >= 0)
            continue;
        vacated |= seat->used;
        *seat = seats->taken.items[--seats->taken.count];
    }
    if (vacated && lacks_spare(seats) && has_room(seats))
        (void)add_spare(seats);
    const bool wanted = lacks_spare(seats);
    if (wanted && !seats->listening && !poller_add(seats->poller, seats->sandbox->listener))
        fail("cannot watch for joiners: %m");
    if (!wanted && seats->listening)
        poller_remove(seats->poller, seats->sandbox->listener);
    seats->listening = wanted;
}

int seats_open(struct seats *seats, const struct sandbox *sandbox, const uint64_t *refusals)
{
    struct rlimit open_files;
    must(getrlimit(RLIMIT_NOFILE, &open_files), "read the limit on open files");
    must(setrlimit(RLIMIT_NOFILE, &(struct rlimit){open_files.rlim_max, open_files.rlim_max}),
         "raise init's limit on open files");
    *seats = (struct seats){.sandbox = sandbox,
                            .refusals = refusals,
                            .poller = poller_open(),
                            .most_descriptors = open_files.rlim_max,
                            .leftovers = leftovers_open()};
    const int listener = spawner_open(sandbox, open_files);
    if (!poller_add(seats->poller, seats->leftovers.poller) || !add_spare(seats))
        fail("cannot prepare for joiners: %m");
    return listener;
}

static char *why_not_admitted(const struct seats *seats)
{
    if (!has_room(seats))
        return format_text("cannot start the command: background processes hold %zu output "
                           "streams, and the holder may open %zu files; end some of them, or "
                           "start the holder with a higher `ulimit -Hn`",
                           seats->leftovers.streams.count, seats->most_descriptors);
    return format_text("cannot start the command: %m%s",
                       errno == EAGAIN ? "; the sandbox has no room for another process" : "");
}

static void admit(struct seats *seats)
{
    if (has_room(seats) && add_spare(seats))
        return;
    FREEING char *const line = why_not_admitted(seats);
    CLOSING const int connection = accept4(seats->sandbox->listener, NULL, NULL, SOCK_CLOEXEC);
    note_send_line(connection, line);
}

static void give_terminal(const struct seat *seat)
{
    int ends[2] = {-1, -1};
    const int error = streams_make_terminal(ends) < 0 ? errno : 0;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        note_send(seat->channel, NOTE_TERMINAL, error, 0, ends[i]);
        close_owned(&ends[i]);
    }
}

static void signal_command(const struct seat *seat, int number, bool to_group)
{
    const pid_t command = seat->usher == 0 ? 0 : seat->order->command;
    if (command > 0 && (!to_group || kill(-command, number) < 0))
        kill(command, number);
}

/* With its process group, and all that still descends from it. */
static void end_command(const struct seat *seat)
{
    if (seat->usher == 0)
        return;
    end_tree(seat->usher);
    if (seat->order->command > 0)
        kill(-seat->order->command, SIGKILL);
}

static void hear(struct seats *seats, struct seat *seat)
{
    const struct note note = note_receive(seat->channel, false);
    if (note.kind == NOTE_LEFTOVER) {
        seat->leftover = note.descriptor;
        leftovers_add(&seats->leftovers, note.descriptor);
        return;
    }
    if (note.kind == NOTE_FILE) {
        leftovers_direct(&seats->leftovers, seat->leftover, note.descriptor);
        return;
    }
    close_owned(&note.descriptor);
    if (note.kind == NOTE_TAKEN) {
        seat->spare = false;
    } else if (note.kind == NOTE_TERMINAL) {
        give_terminal(seat);
    } else if (note.kind == NOTE_SIGNAL) {
        signal_command(seat, note.value, note.extra != 0);
    } else if (note.kind != NOTE_SILENCE) {
        end_command(seat);
        poller_close(seats->poller, seat->channel);
        seat->channel = -1;
    }
}

/* If the usher has died instead of asking, there is nothing to attach to. */
static void trace_command(struct seats *seats, struct seat *seat)
{
    const bool attached = seat->usher != 0 && tracer_attach(seat->tracing, seat->order->command);
    tracer_release(seat->tracing, &attached, sizeof(attached));
    poller_close(seats->poller, seat->tracing);
    seat->tracing = -1;
}

void seats_serve(struct seats *seats)
{
    const int ready = poller_next(seats->poller);
    if (ready < 0)
        return;
    if (ready == seats->sandbox->listener) {
        admit(seats);
    } else if (ready == seats->leftovers.poller) {
        leftovers_move(&seats->leftovers);
    } else {
        EACH_SEAT(seat, seats)
        if (seat->channel == ready)
            hear(seats, seat);
        else if (seat->tracing == ready)
            trace_command(seats, seat);
    }
    settle(seats);
}

static void report(const struct seats *seats, const struct seat *seat)
{
    if (!seats->closed)
        note_send(seat->channel, NOTE_EXITED, seat->status, seat->refusals != *seats->refusals, -1);
}

/* The workload may stop an usher or a leader, but must not keep a joiner waiting by that. */
static void on_stop(const struct seat *seat)
{
    if (seat->order->command == seat->usher)
        note_send(seat->channel, NOTE_STOPPED, 0, 0, -1);
    else
        kill(seat->usher, SIGCONT);
}

/* A failure may be the first sign that memory ran out. Then the supervisor ends the run instead. */
static void on_exit_of(struct seats *seats, struct seat *seat, int status)
{
    const pid_t command = seat->order->command;
    const bool limited = policy_limit(&seats->sandbox->launch->bundle.policy, LIMIT_MEMORY) != NULL;
    if (WIFSIGNALED(status) && command > 0 && command != seat->usher)
        signal_command(seat, SIGKILL, true); /* without its leader, nobody would wait for it */
    seat->status = workload_status(status);
    if (seat->status != 0 && limited && seat->channel >= 0)
        channel_send(seats->sandbox->control, MESSAGE_CHECK, seat->usher, -1);
    else
        report(seats, seat);
    munmap(seat->order, ORDER_SIZE);
    seat->order = NULL;
    seat->used = command > 0;
    seat->checked_as = seat->usher;
    seat->usher = 0;
    seat->spare = false;
}

void seats_reap(struct seats *seats, pid_t child, int status)
{
    EACH_SEAT(seat, seats)
    {
        if (seat->usher != child)
            continue;
        if (WIFSTOPPED(status))
            on_stop(seat);
        else
            on_exit_of(seats, seat, status);
        settle(seats);
        return;
    }
}

void seats_checked(struct seats *seats, pid_t usher)
{
    EACH_SEAT(seat, seats)
    if (seat->checked_as == usher)
        report(seats, seat);
}

const char *seats_claim_exec(struct seats *seats, pid_t pid)
{
    EACH_SEAT(seat, seats)
    if (seat->usher != 0 && !seat->examined && seat->order->command == pid) {
        seat->examined = true;
        seat->refusals = *seats->refusals;
        return seat->order->directory;
    }
    return NULL;
}

/* A tracer hears of a child's end only after it has reaped that child's threads. */
static void await_end(pid_t child)
{
    siginfo_t ended;
    while (waitid(P_PID, (id_t)child, &ended, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0)
        waitpid(-1, NULL, __WALL);
}

void seats_close(struct seats *seats)
{
    seats->closed = true;
    EACH_SEAT(seat, seats)
    {
        end_command(seat);
        /* In place, its children come to init only then, to be ended in their turn. */
        if (seat->usher != 0 && seats->sandbox->launch->in_place)
            await_end(seat->usher);
        seat->usher = 0;
    }
    if (seats->sandbox != NULL)
        settle(seats);
}
