#include "enforcer/run/settler.h"

#include <linux/capability.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/children.h"
#include "enforcer/run/identity.h"
#include "enforcer/services/cleanup/changes/drafts.h"
#include "enforcer/services/cleanup/quarantine.h"

static int channel[2] = {-1, -1}; /* NEAR is the settler's */

static bool leaves_work(const struct policy *policy)
{
    FOR_EACH(rule, policy->paths)
        if (rule->kind == PATH_PROTECT && (rule->flags & RULE_BEST_EFFORT))
            return true;
    return false;
}

int settler_prepare(const struct run *run)
{
    FOR_EACH(rule, run->launch.bundle.policy.paths)
        if (rule->kind == PATH_DRAFT && channel[FAR] < 0)
            channel_open(channel);
    if (channel[FAR] < 0 && run->launch.options.changes != NULL)
        fail("--changes: the policy has no `draft` rule, so there would be no changes to keep");
    return channel[FAR];
}

void settler_start(struct run *run)
{
    CLOSING const int to_init = channel[NEAR];
    if (to_init < 0 && !leaves_work(&run->launch.bundle.policy))
        return;
    CLOSING const int init = must(pidfd_open(run->children[CHILD_INIT], 0), "watch init");
    if (!child_begins(run, CHILD_SETTLER, fork()))
        return;
    keep_descriptors((int[]){init, to_init}, 2);
    must(setsid(), "start a session"); /* a kill of the launcher's process group must miss it */
    identity_drop_to_caller(&run->launch, CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_FOWNER) |
                                              CAPABILITY(CAP_FSETID));
    struct drafts *drafts = to_init < 0 ? NULL : drafts_begin(&run->launch, run->plan, to_init);
    must(poll(&(struct pollfd){init, POLLIN, 0}, 1, -1), "wait for the run to end");
    const bool swept = !run->plan->complete || quarantine(&run->plan->view);
    const bool kept = drafts == NULL || drafts_keep(drafts);
    _exit(swept && kept ? 0 : STATUS_FAILURE);
}
