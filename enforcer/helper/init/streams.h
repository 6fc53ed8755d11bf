/* The workload's ends of the standard streams that the monitor relays. */
#pragma once

#include "enforcer/helper/init/init.h"

struct streams {
    int ends[3];  /* -1 for a stream that is passed on as it is */
    int terminal; /* the sandbox's own, which is then its controlling terminal; or -1 */
};

/* Starts a session, so that the launcher's terminal and process group are out of reach. */
struct streams streams_open(const struct sandbox *sandbox);

/* Puts the ends in place of init's own streams, for the command to inherit. */
void streams_adopt(const struct streams *streams);
