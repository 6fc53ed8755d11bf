/*
 * The seccomp program of `--trace`, and the way its listener gets to init.
 *
 * A refusal outranks a notification, and a process has only one listener. So one program takes the
 * place of both the allowlist and the watcher: it notifies where they would refuse or notify. If
 * nobody listens, those calls fail. Init could not live under it, so the command installs it; and
 * since the policy may allow the command no call with which to send a descriptor, init fetches it.
 */
#pragma once

#include "enforcer/base/launch.h"

/* In init, before it starts the command. Returns a timer: when it is readable, try to adopt. */
int tracer_prepare(void);

/* In the command, as its last step before `execve`, which then waits for init. */
void tracer_install(const struct launch *launch);

/* In init. Returns true once the listener has taken the timer's number. */
bool tracer_adopt(int timer);
