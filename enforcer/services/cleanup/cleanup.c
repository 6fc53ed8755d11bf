/*
 * This file is the clean-up service, which runs once the workload is gone: it quarantines what
 * appeared where a protection could not reach, and keeps the changes of drafts. It has the caller's
 * rights over files, and does its work even if the supervisor is killed.
 *
 * Its input carries the planner's plan; then the upper layer of each draft from the builder, if
 * changes are kept; and then init's message that the sandbox is built.
 */
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/cleanup/changes/export.h"
#include "enforcer/services/cleanup/quarantine.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/plan/transfer.h"

struct drafts {
    LIST(struct layers) layers;
    struct protected_changes protections;
    struct destination destination;
};

static void look_at_host(struct drafts *drafts, const struct plan *plan)
{
    const struct launch *launch = plan->view.roots.launch;
    FOR_EACH(step, plan->layout.steps) {
        if (step->kind != STEP_DRAFT)
            continue;
        const int host = open(step->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (host < 0)
            fail_rule(&launch->bundle.policy, step->origin, "cannot open %s: %m", step->path);
        *PUSH(drafts->layers) = (struct layers){step, host, snapshot_take(host), -1};
    }
    drafts->protections = protected_changes_make(&plan->view);
    drafts->destination = destination_claim(&plan->view, launch->options.changes);
    snapshot_let_age();
}

/* Returns false if the sandbox was never built, in which case the workload never ran. */
static bool receive_layers(struct drafts *drafts, int input)
{
    struct message message;
    FOR_EACH(layers, drafts->layers)
        if (!channel_receive(input, &message, &layers->upper))
            return false;
    return channel_receive(input, &message, NULL);
}

/* Returns false if changes were lost, and has said so. */
static bool keep_changes(struct drafts *drafts)
{
    bool complete = true;
    FOR_EACH(layers, drafts->layers)
        complete = export_draft(layers, &drafts->protections, &drafts->destination) && complete;
    destination_finish(&drafts->destination);
    return complete;
}

int cleanup_serve(struct launch *launch, int channel)
{
    static struct drafts drafts;
    static struct plan plan;
    const int input = launch->descriptors[SLOT_CLEANUP_INPUT];
    const bool keeps_changes = launch->options.changes != NULL;
    must(setsid(), "start a session"); /* a kill of the launcher's process group must miss it */
    plan = transfer_await_plan(input, launch);
    if (keeps_changes)
        look_at_host(&drafts, &plan);
    if (!receive_layers(&drafts, input)) {
        if (keeps_changes)
            destination_release(&drafts.destination);
        return 0;
    }
    channel_send(channel, MESSAGE_READY, 0, -1);

    must(poll(&(struct pollfd){launch->descriptors[SLOT_INIT_PIDFD], POLLIN, 0}, 1, -1),
         "wait for the run to end");
    const bool swept = quarantine(&plan.view);
    const bool kept = !keeps_changes || keep_changes(&drafts);
    return swept && kept ? 0 : STATUS_FAILURE;
}
