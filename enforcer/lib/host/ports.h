/*
 * This module reads the `--port` options, which move `listen` ports to other ports of the host. The
 * services call it, and it needs no rights.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

struct port_mapping {
    uint32_t inside;
    uint32_t host;
};

typedef LIST(struct port_mapping) port_mapping_list;

/* One for each port, on the heap. It fails on an option that is malformed or cannot hold. */
port_mapping_list port_mappings(const struct launch *launch);

/* Returns NULL if no option names this port, which then keeps its number. */
const struct port_mapping *port_mapping_of(const port_mapping_list *mappings, uint32_t inside);
