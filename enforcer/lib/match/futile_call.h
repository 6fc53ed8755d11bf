/* The system calls that the kernel refuses to every workload, even where seccomp lets them by. */
#pragma once

/* Returns the reason as a clause, or NULL for a call that a `syscall` rule can make work. */
const char *futile_call(const char *name);
