/* `ambit stop` ends a running sandbox. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/cli/command.h"
#include "compiler/tools/runs/running.h"

enum {
    USUAL_GRACE_SECONDS = 10,
    LONGEST_GRACE_SECONDS = 24 * 60 * 60,
    UNRESPONSIVE_ENDING_MS = 3000,
    ENDING_MS = 60000 /* for the gate's last delivery, and the clean-up */
};

/*
 * A suspended run must go on before it can end, and a stalled set-up ends only by a signal. Through
 * sudo, only root may send these.
 */
static bool ask_to_end(struct running *running, enum run_request_kind kind, int wait_ms)
{
    (void)syscall(SYS_pidfd_send_signal, running->process, SIGCONT, NULL, 0);
    if (running_request(running, (struct run_request){.kind = kind}) == RESPONSE_SILENT) {
        (void)syscall(SYS_pidfd_send_signal, running->process, SIGTERM, NULL, 0);
        wait_ms = kind == RUN_KILL ? UNRESPONSIVE_ENDING_MS : wait_ms;
    }
    return running_await_end(running, wait_ms);
}

static int run(const struct invocation *call)
{
    static const struct option options[] = {{"grace", required_argument, NULL, 'g'}, {0}};
    long grace = USUAL_GRACE_SECONDS;
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return STATUS_CANNOT_ANSWER;
        grace = strtol(optarg, NULL, 10);
        if (*optarg == '\0' || optarg[strspn(optarg, "0123456789")] != '\0' ||
            grace > LONGEST_GRACE_SECONDS)
            return command_misused(call, "`--grace` takes a number of seconds, up to %d",
                                   LONGEST_GRACE_SECONDS);
    }
    struct running running;
    if (!command_find_run(call, &running))
        return STATUS_CANNOT_ANSWER;

    const bool ended = (grace > 0 && ask_to_end(&running, RUN_TERMINATE, (int)grace * 1000)) ||
                       ask_to_end(&running, RUN_KILL, ENDING_MS);
    running_close(&running);
    if (ended)
        return STATUS_YES;
    (void)command_fail(call,
                       "`%s` has not ended yet; it may be suspended, or stuck in its set-up or its "
                       "last output. Its supervisor has pid %d",
                       call->argv[optind], running.pid);
    return STATUS_NO;
}

const struct command command_stop = {
    .name = "stop",
    .summary = "End a running sandbox",
    .usage = "NAME [--grace SECONDS]",
    .details =
        "The command gets SIGTERM, and is killed if it is still there after the grace. The run\n"
        "then cleans up as usual. The status is 0 once it is over, and 1 if it does not end.\n\n"
        "  --grace SECONDS  how long to wait before the kill; by default, 10\n",
    .example = "ambit stop agent",
    .run = run,
};
