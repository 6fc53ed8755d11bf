/*
 * The user database. ambit-run is linked statically and loads no name-service module while it has
 * privilege: it reads /etc/passwd, and asks the system's own programs for the rest.
 */
#pragma once

#include <pwd.h>

#include "enforcer/lib/base/launch.h"

bool users_parse_id(const char *text, uid_t *id);

/* By name or number. Returns NULL if there is none; the entry holds until the next call. */
const struct passwd *users_find(const char *name);

void users_add_groups(struct user *user);
