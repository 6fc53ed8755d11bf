/* This file deals with a host name that the core could not set. The planner calls it. */
#include "enforcer/services/plan/host_name.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

#define USUAL_NAME "ambit"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._"

static struct utsname kept;

/* The core works while the plan is made, so a child makes the same call under the same filter. */
static bool is_refused(void)
{
    const pid_t child = must(fork(), "try to name the sandbox");
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER | CLONE_NEWUTS) == 0 &&
              sethostname(USUAL_NAME, strlen(USUAL_NAME)) < 0 && errno == EPERM);
    int status = 0;
    must(waitpid(child, &status, 0), "try to name the sandbox");
    return status != 0;
}

void host_name_probe(const struct launch *launch)
{
    if (launch->privileged || launch->in_place || prctl(PR_GET_SECCOMP) <= 0)
        return;
    struct utsname outside;
    must(uname(&outside), "read the host name");
    if (strcmp(outside.nodename, USUAL_NAME) == 0 || !is_refused())
        return;
    kept = outside;
    if (!launch->options.quiet)
        notice("sethostname is refused here, so the sandbox keeps the host name %s; a container "
               "that is started with `--hostname " USUAL_NAME "` has the usual one",
               kept.nodename);
}

const char *host_name_list(const char *path, const char *text)
{
    const char *name = kept.nodename;
    if (*name == '\0' || name[strspn(name, NAME_CHARACTERS)] != '\0' ||
        strcmp(path, "/etc/hosts") != 0)
        return text;
    FREEING char *const longer = format_text("%s127.0.0.1 %s\n", text, name);
    return pool_text(longer);
}
