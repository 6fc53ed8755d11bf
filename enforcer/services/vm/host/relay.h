/*
 * A relay stands on the host for one command in the guest. Init starts it just as it would start
 * the command, so its streams, its signals and its status are handled as in any run. It runs in
 * the sandbox, with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/common/join_request.h"

struct relay_end {
    int status;
    bool was_refused; /* some start, while the command ran */
};

typedef void stop_reporter(int channel, bool interactive);

/*
 * Gives the standard streams and the request to the bridge, confines this process, and waits for
 * the command's end. It calls `on_stop` with `channel` whenever the command is suspended.
 */
struct relay_end relay_serve(int bridge, const struct join_request *request, stop_reporter *on_stop,
                             int channel);

/* Has a relay pass a signal on. Only SIGKILL ends the relay itself, and with it the command. */
void relay_signal(pid_t relay, int number, bool to_group);
