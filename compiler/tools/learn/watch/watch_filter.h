/* This module chooses the system calls at which the job stops. All others run at full speed. */
#pragma once

#include "compiler/tools/learn/watch/calls.h"

/* NULL for a call that stops only because the default policy refuses it. */
const struct watched *watch_filter_entry(uint64_t number);

/* For the job's first process, once it is traced. */
void watch_filter_install(void);
