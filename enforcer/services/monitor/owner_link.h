/*
 * This module is the monitor's side of a sandbox that libambit holds: see sdk/c/join/owner.h. It
 * takes the hand-out, and passes questions and answers. The monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/services/monitor/run_status.h"

struct owner_link {
    int channel; /* -1 if there is no owner, or once it has shut its channel */
    int control; /* to the supervisor, which keeps the clocks */
    bool is_warm;
    struct questions *questions;
    struct run_status *status;
};

/* Tells the owner that commands can start. Call it once the supervisor knows the monitor is ready.
 */
struct owner_link owner_link_open(struct questions *questions, struct run_status *status,
                                  int control);

/* Call when `channel` is readable. */
void owner_link_serve(struct owner_link *link);

/* Starts the clocks, if they wait. No command may run without them, whoever has started it. */
void owner_link_start_clocks(struct owner_link *link);

/* Returns false if the owner takes no questions. */
bool owner_link_ask(const struct owner_link *link, const struct question *question);
