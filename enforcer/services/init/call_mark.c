/*
 * This file sets and reads the mark of a call. Init and the processes that are about to start a
 * command call it, with the workload's user and no capability.
 */
#include "enforcer/services/init/call_mark.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

/* Far above any limit that a person would set, and still positive as a signed number. */
#define FIRST_MARK (UINT64_C(1) << 62)

enum {
    RSS_LIMIT_FIELD = 25 /* of /proc/PID/stat */
};

/* gVisor lets nobody set the limit on locks. */
static int resource_for(bool in_gvisor)
{
    return in_gvisor ? RLIMIT_RSS : RLIMIT_LOCKS;
}

call_mark call_mark_for(uint64_t number)
{
    return FIRST_MARK + number;
}

void call_mark_take(call_mark mark, bool in_gvisor)
{
    struct rlimit limit;
    if (mark == 0)
        return;
    must(getrlimit(resource_for(in_gvisor), &limit), "read a resource limit");
    limit.rlim_cur = mark;
    if (mark <= limit.rlim_max)
        must(setrlimit(resource_for(in_gvisor), &limit), "set a resource limit");
}

/* The inner init is another user than the workload, and so may not use `prlimit`. */
static rlim_t limit_in_gvisor(pid_t process)
{
    FREEING char *const path = format_text("/proc/%d/stat", process);
    FREEING char *const text = read_text_at(AT_FDCWD, path);
    const char *field = text == NULL ? NULL : strrchr(text, ')'); /* the end of the second */
    for (int number = 2; field != NULL && number < RSS_LIMIT_FIELD; number++)
        field = strchr(field + 1, ' ');
    return field == NULL ? 0 : strtoull(field, NULL, 10);
}

static rlim_t limit_of(pid_t process, bool in_gvisor)
{
    struct rlimit limit;
    if (in_gvisor)
        return limit_in_gvisor(process);
    return prlimit(process, RLIMIT_LOCKS, NULL, &limit) < 0 ? 0 : limit.rlim_cur;
}

call_mark call_mark_of(pid_t process, bool in_gvisor)
{
    const rlim_t value = limit_of(process, in_gvisor);
    const bool is_mark = value >= FIRST_MARK && value < INT64_MAX;
    return is_mark && value != limit_of(getpid(), in_gvisor) ? value : 0;
}
