/* Why the launcher's command did not start. These run inside the sandbox, just before an exit. */
#pragma once

#include "enforcer/services/init/init.h"

/* For a command that is not there, with the rules that would show it. */
const char *diagnose_absence(const struct sandbox *sandbox, const char *name);

/* For a file that `execve` refused with `error`. */
const char *diagnose_refusal(const struct view *view, const char *file, int error);
