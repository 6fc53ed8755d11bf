/*
 * This file copies bytes between the launcher's standard streams and the workload's. The monitor
 * and the joiner call it, without privilege.
 */
#include "enforcer/services/common/stream_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/stream_modes.h"

/* A shell sends no signal when it brings a running job to the foreground. */
enum {
    FOREGROUND_CHECK_MS = 100
};

static void open_terminal(struct stream_relay *relay, const struct stream_modes *modes, int master)
{
    int outer = STDIN_FILENO;
    for (int stream = STDERR_FILENO; stream > STDIN_FILENO; stream--)
        outer = modes->of[stream] == STREAM_TERMINAL ? stream : outer;
    relay->terminal = (struct terminal){outer, master, modes->interactive, false, {0}};
    relay->flows[FLOW_TERMINAL].from = master;
    relay->flows[FLOW_TERMINAL].to = outer;
    if (modes->of[STDIN_FILENO] == STREAM_TERMINAL) {
        relay->flows[FLOW_KEYS].from = STDIN_FILENO;
        relay->flows[FLOW_KEYS].to = master;
        terminal_claim(&relay->terminal);
    }

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGWINCH);
    relay->resizes = must(signalfd(-1, &signals, SFD_CLOEXEC), "watch the terminal's size");
}

void relay_open(struct stream_relay *relay, uint64_t output_left, const int ends[3])
{
    const struct stream_modes modes = stream_modes_of_terminals();
    relay->output_left = output_left;
    relay->resizes = -1;
    for (size_t i = 0; i < FLOWS; i++)
        relay->flows[i].from = -1;
    for (int stream = 0; stream < 3; stream++) {
        if (ends[stream] < 0)
            continue;
        must(fcntl(ends[stream], F_SETFL, O_NONBLOCK), "set a stream up");
        if (modes.of[stream] == STREAM_TERMINAL) {
            open_terminal(relay, &modes, ends[stream]);
        } else if (stream == STDIN_FILENO) {
            relay->flows[FLOW_FILE].from = stream;
            relay->flows[FLOW_FILE].to = ends[stream];
            relay->file_offset = lseek(stream, 0, SEEK_CUR);
        } else {
            relay->flows[FLOW_TERMINAL + stream].from = ends[stream];
            relay->flows[FLOW_TERMINAL + stream].to = stream;
        }
    }
}

int relay_prepare(struct stream_relay *relay, struct pollfd *sources)
{
    for (size_t i = 0; i < FLOWS; i++) {
        const struct stream_flow *flow = &relay->flows[i];
        sources[i] = flow->start < flow->end ? (struct pollfd){flow->to, POLLOUT, 0}
                                             : (struct pollfd){flow->from, POLLIN, 0};
    }
    sources[FLOWS] = (struct pollfd){relay->resizes, POLLIN, 0};
    if (relay->suspended)
        sources[FLOW_KEYS].fd = sources[FLOW_TERMINAL].fd = -1;
    if (sources[FLOW_KEYS].fd != STDIN_FILENO || terminal_claim(&relay->terminal))
        return -1;
    sources[FLOW_KEYS].fd = -1;
    return FOREGROUND_CHECK_MS;
}

/* Closing the far end shows the workload what happened here: a broken pipe, or a hang-up. */
static void end_flow(struct stream_relay *relay, struct stream_flow *flow)
{
    if (flow == &relay->flows[FLOW_KEYS] || flow == &relay->flows[FLOW_TERMINAL]) {
        relay->flows[FLOW_KEYS] = (struct stream_flow){.from = -1};
        flow = &relay->flows[FLOW_TERMINAL];
        relay->terminal.master = -1;
    }
    close_owned(flow == &relay->flows[FLOW_FILE] ? &flow->to : &flow->from);
    *flow = (struct stream_flow){.from = -1};
}

static void read_keys(struct stream_relay *relay, struct stream_flow *flow, bool hung_up)
{
    if (!terminal_claim(&relay->terminal))
        return;
    const ssize_t size = read(flow->from, flow->bytes, sizeof(flow->bytes));
    if (size > 0) {
        flow->end = (size_t)size;
    } else if (hung_up) {
        end_flow(relay, flow);
    } else if (size == 0) { /* the launcher's terminal took the end-of-file key for itself */
        flow->bytes[0] = (char)relay->terminal.saved.c_cc[VEOF];
        flow->end = 1;
    }
}

static void read_file(struct stream_relay *relay, struct stream_flow *flow)
{
    const ssize_t size = relay->file_offset < 0 ? read(flow->from, flow->bytes, sizeof(flow->bytes))
                                                : pread(flow->from, flow->bytes,
                                                        sizeof(flow->bytes), relay->file_offset);
    flow->end = (size_t)must(size, "read standard input");
    relay->file_offset += relay->file_offset < 0 ? 0 : size;
    if (size == 0)
        end_flow(relay, flow);
}

/* EIO is how a terminal hangs up. From anything else, it means that output is being lost. */
static bool has_hung_up(int descriptor)
{
    struct stat status;
    return errno == EIO && fstat(descriptor, &status) == 0 && S_ISCHR(status.st_mode);
}

/* Returns false when there is nothing to read now. */
static bool read_output(struct stream_relay *relay, struct stream_flow *flow)
{
    const ssize_t size = read(flow->from, flow->bytes, sizeof(flow->bytes));
    if (size <= 0) {
        if (size == 0 || has_hung_up(flow->from))
            end_flow(relay, flow);
        else if (errno != EAGAIN)
            fail("cannot read the workload's output: %m");
        return false;
    }
    if (relay->ask != NULL)
        relay->output_left = relay->ask((size_t)size);
    relay->overflowed |= (uint64_t)size > relay->output_left;
    flow->end = (uint64_t)size > relay->output_left ? relay->output_left : (size_t)size;
    relay->output_left -= flow->end;
    return true;
}

static void write_some(struct stream_relay *relay, struct stream_flow *flow)
{
    const ssize_t size = write(flow->to, flow->bytes + flow->start, flow->end - flow->start);
    if (size >= 0)
        flow->start += (size_t)size;
    else if (errno == EPIPE || has_hung_up(flow->to))
        end_flow(relay, flow);
    else if (errno != EAGAIN)
        fail("cannot pass the workload's output on: %m");
    if (flow->start == flow->end)
        flow->start = flow->end = 0;
}

bool relay_move(struct stream_relay *relay, const struct pollfd *sources)
{
    const bool had_overflowed = relay->overflowed;
    struct signalfd_siginfo signal;
    if (sources[FLOWS].revents != 0 && read(relay->resizes, &signal, sizeof(signal)) > 0)
        terminal_copy_size(&relay->terminal);
    for (size_t i = 0; i < FLOWS; i++) {
        struct stream_flow *flow = &relay->flows[i];
        if (sources[i].revents == 0 || flow->from < 0)
            continue;
        if (flow->start < flow->end)
            write_some(relay, flow);
        else if (i == FLOW_FILE)
            read_file(relay, flow);
        else if (i == FLOW_KEYS)
            read_keys(relay, flow, sources[i].revents & (POLLHUP | POLLERR));
        else
            read_output(relay, flow);
    }
    return relay->overflowed && !had_overflowed;
}

static void flush(struct stream_relay *relay, struct stream_flow *flow, size_t most_reads)
{
    do {
        while (flow->start < flow->end) {
            must(poll(&(struct pollfd){flow->to, POLLOUT, 0}, 1, -1), "wait to pass output on");
            write_some(relay, flow);
        }
    } while (flow->from >= 0 && most_reads-- > 0 && read_output(relay, flow));
}

void relay_suspend(struct stream_relay *relay, bool suspended)
{
    enum {
        WHAT_A_TERMINAL_HOLDS = 16
    }; /* reads; a background process may go on writing */
    relay->suspended = suspended;
    if (!suspended)
        return;
    flush(relay, &relay->flows[FLOW_TERMINAL], WHAT_A_TERMINAL_HOLDS);
    terminal_release(&relay->terminal);
}

void relay_finish(struct stream_relay *relay, size_t most_reads)
{
    for (size_t i = FLOW_TERMINAL; i < FLOWS; i++)
        flush(relay, &relay->flows[i], most_reads);
    terminal_release(&relay->terminal);
}
