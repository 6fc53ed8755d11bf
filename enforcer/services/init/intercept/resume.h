/*
 * This module hides the ways in which tracing makes signals interrupt more calls than they do
 * outside. Init calls it with the workload's user and no capability.
 *
 * The kernel drops an ignored signal, such as the default SIGCHLD, unless the thread is traced:
 * then the signal wakes it. Most calls start again by themselves. But a few waits would fail with
 * EINTR, and the calls of partial_io.h would return early. Init makes the thread continue such a
 * call, with its ignored signals blocked until the call ends.
 *
 * On aarch64, nothing tells the end of a call from a handler's return to the end of a call, where
 * the call's first argument is lost. So there, no call is continued for a thread that has run a
 * handler. Such a thread has met interrupted calls without Ambit too.
 */
#pragma once

#include "enforcer/services/init/intercept/tracer.h"

/*
 * At the delivery of `signal`. Returns true if the signal is to be dropped, and the thread will
 * enter the call that `call` describes.
 */
bool resume_begin(struct tracer *tracer, struct changed_call *call, pid_t thread, int signal);
/* At that call's end. Returns true if another follows; else the thread has its result. */
bool resume_again(struct changed_call *call, int64_t result);
/* Before the call is entered: leaves the thread as the signal left it. */
void resume_cancel(const struct changed_call *call);

/* The thread has ended, or has started another program. */
void resume_forget_handlers(struct tracer *tracer, pid_t thread);

/* Whether a signal waits that will kill the thread as soon as it runs. */
bool signal_will_kill(pid_t thread);
