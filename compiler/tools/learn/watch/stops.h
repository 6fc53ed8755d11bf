/* These functions are called when a thread of the job stops in a system call. */
#pragma once

#include "compiler/tools/learn/watch/calls.h"

/* Returns whether the thread must stop again with the result. */
bool stop_before_call(struct watcher *watcher, struct call *call);
void stop_after_call(struct watcher *watcher, struct call *call);

/* Frees what the call holds, and leaves it ready for the thread's next. */
void call_forget(struct call *call);
