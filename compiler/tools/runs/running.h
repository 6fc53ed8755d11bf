/*
 * This module finds the running sandboxes of this network namespace, and talks to their monitors as
 * enforcer/lib/formats/run_socket.h describes. Texts live in the arena.
 */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "compiler/base/text.h"
#include "enforcer/lib/formats/run_socket.h"

struct running {
    const char *name;
    uid_t user;  /* its caller */
    pid_t pid;   /* of its supervisor */
    int process; /* a pidfd for that, which is readable once the run is over */
    int connection;
    bool is_late; /* the response to an earlier request has yet to come */
};

struct run_address {
    uid_t user;
    const char *name;
};
typedef TABLE(struct run_address) run_address_list;

/*
 * The names that are bound for this user, or for all users if this is root. Returns NULL, or why
 * not.
 */
const char *running_list(struct arena *arena, run_address_list *list);

/* Returns false if nothing listens there, or if what does is not one of that user's runs. */
bool running_open(const struct run_address *address, struct running *run);
/* By name alone. Returns NULL, or why not. */
const char *running_find(struct arena *arena, const char *name, struct running *run);
void running_close(const struct running *run);

enum response {
    RESPONSE_DONE,
    RESPONSE_REFUSED,
    RESPONSE_SILENT, /* as from a run that is suspended, or still being set up */
    RESPONSE_GONE,
};

enum response running_request(struct running *run, struct run_request request);

/* Sets `status`, which the caller owns. Unless the run responds, it only says which run this is. */
enum response running_status(struct running *run, json_t **status);

/* Returns whether the run ended within that time. */
bool running_await_end(const struct running *run, int milliseconds);
