/*
 * This module serves `ambit ps`, `approve` and `stop`, as formats/run_socket.h describes. It never
 * waits for a client. The monitor calls it, without privilege.
 */
#pragma once

#include "enforcer/services/monitor/run_status.h"

struct run_clients {
    const struct run_status *status;
    struct questions *questions;
    int control;  /* to the supervisor */
    int listener; /* or -1 */
    int poller;
    int64_t resting_until_ms; /* of the listener; or 0 */
    LIST(struct run_client {
        int connection;
        uid_t user;
        int64_t status_due_ms; /* INT64_MAX unless it waits for a status */
    })
    connected;
};

struct run_clients run_clients_open(const struct run_status *status, struct questions *questions,
                                    int control, int listener);

/* Call when `poller` is readable. */
void run_clients_serve(struct run_clients *clients);

/* Init has sent its measurements, so no status needs to wait any longer. */
void run_clients_measured(struct run_clients *clients);

/* Does what is due. Returns how many milliseconds it is until more will be, or -1. */
int run_clients_catch_up(struct run_clients *clients, uint64_t output);
