/*
 * This module translates `openat2`. `openat2` takes its flags and mode from memory, where no filter
 * can check them and another thread can change them. Where they matter, init turns the call into an
 * `openat`, which has them in registers. Init checks the call's RESOLVE_ flags first, by a lookup
 * of its own. Init calls it with the workload's user and no capability.
 */
#pragma once

#include <linux/seccomp.h>

/* Returns 0 and fills `replacement` in, or returns the errno with which the call fails. */
int openat2_translate(const struct seccomp_notif *call, struct seccomp_data *replacement);
