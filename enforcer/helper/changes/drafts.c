#include "enforcer/helper/changes/drafts.h"

#include "enforcer/base/channel.h"
#include "enforcer/helper/changes/mounts.h"

struct drafts *drafts_begin(const struct launch *launch, const struct plan *plan, int init)
{
    struct message message;
    (void)launch;
    if (!channel_receive(init, &message, NULL))
        return NULL;
    FOR_EACH(step, plan->layout.steps)
        if (step->kind == STEP_DRAFT)
            refuse_mounts_beneath(&plan->view, step);
    channel_send(init, MESSAGE_GO, 0, -1);
    return NULL;
}
