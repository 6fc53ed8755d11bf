/*
 * This module is the sandbox's DNS server. It answers from the bundle alone, and never asks anybody
 * else. It runs in the gate, which has no privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"
#include "enforcer/services/gate/wire/dns.h"

void resolver_serve_datagrams(struct gate *gate, int socket);
void resolver_serve_streams(struct gate *gate, int socket);

/* Reports a query that is refused before its name could be read. */
void resolver_report_unread(enum cause cause, const char *detail);

/* Decides and reports one query. Returns the size of the reply, or 0 if there is none. */
size_t resolver_answer(struct gate *gate, const uint8_t *message, size_t size,
                       uint8_t reply[DNS_REPLY_MAX]);
