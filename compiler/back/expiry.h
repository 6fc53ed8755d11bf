/* This module reads the date of `ambit compile --expires`. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Takes `2031-01-31`, then perhaps `T09:00` or `T09:00:00`, then perhaps `Z`, `UTC` or an offset
 * such as `+01:00`. A space may stand for the `T`, and before the zone. Without a zone the time is
 * UTC. Neither the clock nor the host's zone has a part in it. Returns whether that moment exists.
 */
bool expiry_parse(const char *text, uint64_t *second);
