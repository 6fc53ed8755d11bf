#include "enforcer/services/cleanup/changes/drafts.h"

#include <fcntl.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/cleanup/changes/export.h"
#include "enforcer/services/plan/draft_mounts.h"

struct drafts {
    LIST(struct layers) layers;
    struct shield shield;
    struct destination destination;
};

static void look_at_host(struct drafts *drafts, const struct launch *launch,
                         const struct step *step)
{
    const int host = open(step->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (host < 0)
        fail_rule(&launch->bundle.policy, step->origin, "cannot open %s: %m", step->path);
    *PUSH(drafts->layers) = (struct layers){step, host, snapshot_take(host), -1};
}

/* Returns false if init gave up, in which case the workload never ran. */
static bool receive_layers(struct drafts *drafts, int init)
{
    struct message message;
    FOR_EACH(layers, drafts->layers)
        if (!channel_receive(init, &message, &layers->upper))
            return false;
    return channel_receive(init, &message, NULL);
}

struct drafts *drafts_begin(const struct launch *launch, const struct plan *plan, int init)
{
    static struct drafts drafts;
    const char *changes = launch->options.changes;
    struct message message;
    if (!channel_receive(init, &message, NULL))
        return NULL;
    FOR_EACH(step, plan->layout.steps) {
        if (step->kind != STEP_DRAFT)
            continue;
        refuse_mounts_beneath(&plan->view, step);
        if (changes != NULL)
            look_at_host(&drafts, launch, step);
    }
    if (changes != NULL) {
        drafts.shield = shield_make(&plan->view);
        drafts.destination = destination_claim(&plan->view, changes);
        snapshot_let_age();
    }
    channel_send(init, MESSAGE_GO, 0, -1);
    if (changes == NULL)
        return NULL;
    if (receive_layers(&drafts, init))
        return &drafts;
    destination_release(&drafts.destination);
    return NULL;
}

bool drafts_keep(struct drafts *drafts)
{
    bool complete = true;
    FOR_EACH(layers, drafts->layers)
        complete = export_draft(layers, &drafts->shield, &drafts->destination) && complete;
    destination_finish(&drafts->destination);
    return complete;
}
