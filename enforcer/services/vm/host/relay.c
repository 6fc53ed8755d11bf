/* This file passes a command's signals and its terminal's size to the bridge, and its status back.
 */
#include "enforcer/services/vm/host/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/common/fd_packet.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/vm/link/frames.h"

void relay_signal(pid_t relay, int number, bool to_group)
{
    (void)sigqueue(relay, number, (union sigval){.sival_int = to_group});
}

/* Returns the stream that is the command's terminal, or -1. */
static int hand_over(int bridge, const struct join_request *request, const int ends[2])
{
    int terminal = -1;
    for (int stream = 0; stream < 3; stream++) {
        if (!stream_has_channel(&request->streams, stream))
            continue;
        if (request->streams.of[stream] == STREAM_TERMINAL) {
            terminal = stream;
            must(fcntl(terminal, F_SETFL, O_NONBLOCK), "set the sandbox's terminal up");
        }
        if (!join_message_send(ends[0], JOIN_STREAM, stream, 0, stream))
            fail("cannot pass a standard stream on: %m");
    }
    CLOSING const int file = must(memfd_create("request", MFD_CLOEXEC), "write a command down");
    must(write_all(file, request, request->size), "write a command down");
    must(lseek(file, 0, SEEK_SET), "write a command down");
    if (fd_packet_send(bridge, &(struct fd_packet){&(char){0}, 1, {ends[1], file}, 2}, 0) < 0)
        _exit(STATUS_FAILURE); /* the bridge has said why it is gone */
    close(ends[1]);
    close(bridge);
    return terminal;
}

static void pass_size(int channel, int terminal)
{
    struct winsize size;
    if (terminal >= 0 && ioctl(terminal, TIOCGWINSZ, &size) == 0)
        join_message_send(channel, JOIN_TERMINAL, size.ws_row, size.ws_col, -1);
}

static void pass_signal(int channel, int signals, int terminal)
{
    struct signalfd_siginfo signal;
    must(read(signals, &signal, sizeof(signal)), "read a signal");
    if (signal.ssi_code == SI_QUEUE)
        join_message_send(channel, JOIN_SIGNAL, (int32_t)signal.ssi_signo, signal.ssi_int, -1);
    else if (signal.ssi_signo == SIGWINCH)
        pass_size(channel, terminal);
}

/* It never stops itself: the guest may continue the command, and nobody would continue the relay.
 */
struct relay_end relay_serve(int bridge, const struct join_request *request, stop_reporter *on_stop,
                             int channel)
{
    sigset_t all;
    int ends[2];
    sigfillset(&all);
    must(sigprocmask(SIG_SETMASK, &all, NULL), "block signals");
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
    const int signals = must(signalfd(-1, &all, SFD_CLOEXEC), "watch for signals");
    channel_open(ends);
    const int terminal = hand_over(bridge, request, ends);
    pass_size(ends[0], terminal);
    service_confine_calls(SERVICE_RELAY, 0);
    struct pollfd sources[] = {{ends[0], POLLIN, 0}, {signals, POLLIN, 0}};
    for (bool has_spoken = false;;) {
        must(poll(sources, COUNT_OF(sources), -1), "wait for the command");
        if (sources[1].revents != 0)
            pass_signal(ends[0], signals, terminal);
        const struct join_message message = join_message_receive(ends[0], false);
        if (message.kind == JOIN_LINE && !has_spoken)
            notice("%s", message.line);
        has_spoken |= message.kind == JOIN_LINE;
        if (message.kind == JOIN_STOPPED)
            on_stop(channel, request->streams.interactive);
        if (message.kind == JOIN_EXITED)
            return (struct relay_end){message.value, message.extra != 0};
        if (message.kind == JOIN_GONE) /* init ends the run when it hears how the bridge ended */
            sources[0].fd = -1;
    }
}
