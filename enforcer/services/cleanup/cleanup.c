/*
 * This file is the clean-up service, which runs once the workload is gone: it quarantines what
 * appeared where a protection could not reach, and keeps the changes of drafts. It has the caller's
 * rights over files, and does its work even if the supervisor is killed.
 *
 * Its input carries the planner's plan and indexes; then the upper layer of each draft from the
 * builder; and then init's message that the sandbox is built.
 */
#include <fcntl.h>
#include <libgen.h>
#include <poll.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/record.h"
#include "enforcer/lib/plan/check.h"
#include "enforcer/services/cleanup/changes/dropped.h"
#include "enforcer/services/cleanup/changes/export.h"
#include "enforcer/services/cleanup/quarantine.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/plan/transfer.h"

enum {
    /* Landlock counts a rename as a removal and the making of an entry of the same type. */
    RIGHTS_TO_RENAME = RIGHT_REMOVE_DIR | RIGHT_REMOVE_FILE | RIGHT_MAKE_DIR | RIGHT_MAKE_REG |
                       RIGHT_MAKE_SYM | RIGHT_MAKE_SOCK | RIGHT_MAKE_FIFO | RIGHT_MAKE_CHAR |
                       RIGHT_MAKE_BLOCK,
    RIGHTS_TO_KEEP_CHANGES = RIGHT_MAKE_DIR | RIGHT_MAKE_REG | RIGHT_WRITE_FILE | RIGHT_TRUNCATE |
                             RIGHT_REMOVE_DIR | RIGHT_REMOVE_FILE
};

struct drafts {
    LIST(struct layers) layers;
    struct protected_changes protections;
    struct destination destination;
};

static void look_at_host(struct drafts *drafts, const struct plan *plan)
{
    const struct launch *launch = plan->view.roots.launch;
    bool has_repository = false;
    FOR_EACH(layers, drafts->layers) {
        export_prepare(layers, &launch->bundle.policy);
        has_repository = has_repository || layers->repositories.count > 0;
    }
    drafts->protections = protected_changes_make(&plan->view);
    drafts->destination =
        destination_claim(&plan->view, launch->options.changes,
                          has_repository ? CHANGES_VERSION_GIT : CHANGES_VERSION_PLAIN);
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

/*
 * Quarantine renames and removes entries in the run's writable trees, and opens none for writing.
 * The trees come from the bundle and the command line, never from the planner.
 */
static struct file_rules rules_for_quarantine(const tree_list *trees)
{
    const struct file_rules rules = service_files(SERVICE_CLEANUP);
    FOR_EACH(tree, *trees)
        if (tree->kind == PATH_WRITE)
            file_rules_allow(&rules, tree->path, RIGHTS_TO_RENAME);
    return rules;
}

static bool may_quarantine(const struct bundle *bundle)
{
    FOR_EACH(rule, bundle->mounts)
        if (rule->kind == PATH_CHECKOUT ||
            (rule->kind == PATH_PROTECT && (rule->flags & RULE_BEST_EFFORT)))
            return true;
    return false;
}

/* The folder of `--changes` may be yet to be made, and then this layer must grant its parent. */
static void confine_cleanup(const struct launch *launch, const tree_list *trees)
{
    const char *changes = launch->options.changes;
    const struct file_rules rules = rules_for_quarantine(trees);
    if (changes != NULL) {
        FREEING char *const copy = format_text("%s", changes);
        file_rules_allow(&rules, access(changes, F_OK) == 0 ? changes : dirname(copy),
                         RIGHTS_TO_KEEP_CHANGES);
    }
    service_confine_files(SERVICE_CLEANUP, &rules);
    service_confine_calls(SERVICE_CLEANUP, (changes != NULL ? NEEDS_TO_KEEP_CHANGES : 0) |
                                               (service_passes_modes() ? 0 : NEEDS_CHMOD));
}

/* A second layer takes that parent away again, before the workload starts. */
static void confine_to_destination(const tree_list *trees, const struct destination *destination)
{
    const struct file_rules rules = rules_for_quarantine(trees);
    file_rules_allow_open(&rules, destination->directory, RIGHTS_TO_KEEP_CHANGES);
    service_confine_files(SERVICE_CLEANUP, &rules);
}

int cleanup_serve(struct launch *launch, int channel)
{
    static struct drafts drafts;
    static struct plan plan;
    const int input = launch->descriptors[SLOT_CLEANUP_INPUT];
    const bool keeps_changes = launch->options.changes != NULL;
    must(setsid(), "start a session"); /* a kill of the launcher's process group must miss it */
    const tree_list trees =
        may_quarantine(&launch->bundle) ? trees_resolve(launch) : (tree_list){0};
    confine_cleanup(launch, &trees);
    plan = transfer_await_plan(input, launch);
    plan.view.indexes = transfer_await_indexes(input);
    FOR_EACH(step, plan.layout.steps)
        if (step->kind == STEP_DRAFT)
            *PUSH(drafts.layers) = (struct layers){.step = step, .host = -1, .upper = -1};
    if (keeps_changes)
        look_at_host(&drafts, &plan);
    if (!receive_layers(&drafts, input)) {
        if (keeps_changes)
            destination_release(&drafts.destination);
        return 0;
    }
    if (keeps_changes)
        confine_to_destination(&trees, &drafts.destination);
    quarantine_prepare(&plan.view);
    channel_send(channel, MESSAGE_READY, 0, -1);

    quarantine_take_notes(&plan.view, input);
    must(poll(&(struct pollfd){launch->descriptors[SLOT_INIT_PIDFD], POLLIN, 0}, 1, -1),
         "wait for the run to end");
    const bool swept = quarantine(&plan.view);
    const bool kept = !keeps_changes || keep_changes(&drafts);
    if (!keeps_changes)
        FOR_EACH(layers, drafts.layers)
            dropped_report(layers->step->path, layers->upper);
    return swept && kept ? 0 : STATUS_FAILURE;
}
