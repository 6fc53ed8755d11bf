/*
 * A sandbox's host name is `ambit`, unless a container's seccomp profile refuses `sethostname`. It
 * then keeps the container's name, which programs must still be able to look up.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Finds out whether that is so, and tells the user. It may fork, so call it before confinement. */
void host_name_probe(const struct launch *launch);

/* A generated file's text, with the kept name added if the file is /etc/hosts. Needs the pool. */
const char *host_name_list(const char *path, const char *text);
