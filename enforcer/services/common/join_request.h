/*
 * This module makes, sends and receives the request of sdk/c/join/request.h for the services.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "sdk/c/join/request.h"

/* Those that this process ignores, and that a program which it starts would too. */
sigset_t ignored_signals(void);

/* Describes this process. The result is one block, for `free`. */
struct join_request *join_request_make(const struct launch *launch);

/* It reports no error, since a holder that refuses the request sends its own message. */
void join_request_send(int connection, const struct join_request *request);

/* Fills JOIN_REQUEST_MAX_SIZE bytes at most. `streams` gets -1 for each one that is to be relayed.
 */
void join_request_receive(int connection, struct join_request *request, int streams[3]);
