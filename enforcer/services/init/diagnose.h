/*
 * This module explains why the launcher's command did not start. Its caller then exits, so the
 * texts are never freed. It runs in a child or thread of init that is about to start a command,
 * with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

/* For a command that is not there, with the rules that would show it. */
const char *diagnose_absence(const struct sandbox *sandbox, const char *name);

/* For a file that `execve` refused with `error`. */
const char *diagnose_refusal(const struct view *view, const char *file, int error);
