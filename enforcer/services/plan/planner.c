/*
 * This file is the planner's entry point. It has the caller's right to read files, makes the plan,
 * and sends it to those who need it. The clean-up gets it before init, so that it has it before
 * anything runs. If the plan covers any of the host's files, it then stays to watch them. It also
 * stays to hold the lock on an image, and to match a warm sandbox's wildcards again.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/audit_destination.h"
#include "enforcer/lib/formats/image_store.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/covers/covers.h"
#include "enforcer/services/covers/rematch.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/demands.h"
#include "enforcer/services/plan/host_name.h"
#include "enforcer/services/plan/kernel_files.h"
#include "enforcer/services/plan/plan.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/transfer.h"

static const char *read_issued(int file)
{
    size_t size = 0;
    const char *text =
        lseek(file, 0, SEEK_SET) == 0 ? read_all(file, BUNDLE_MAX_SIZE, &size) : NULL;
    if (text == NULL)
        fail("cannot read the run's certificate: %m");
    return size == 0 ? NULL : text;
}

static bool has_own_rule(const struct view *view, const struct step *draft, const char *path)
{
    const struct path_verdict verdict = match_path(&view->grants, path);
    return verdict.hide != NULL || strcmp(verdict.tree->path, step_source(draft)) != 0;
}

/* Decodes the mount point in a line of /proc/self/mounts, which older musl's getmntent does not. */
static const char *take_mount_point(char *line)
{
    (void)strsep(&line, " ");
    if (line == NULL)
        fail("cannot understand the table of mounts");
    char *out = line;
    for (const char *in = line; *in != ' ' && *in != '\0'; in++) {
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
    return line;
}

/*
 * An overlay leaves out what is mounted in its lower layer, and shows what those mounts cover.
 * Fails unless another rule takes the place of each mount beneath this draft.
 */
static void refuse_mounts_beneath(const struct view *view, const struct step *draft)
{
    const struct launch *launch = view->roots.launch;
    FREEING char *const table = read_text_at(AT_FDCWD, "/proc/self/mounts");
    if (table == NULL)
        fail("cannot read the table of mounts: %m");
    for (char *rest = table; rest != NULL && *rest != '\0';) {
        const char *path = take_mount_point(strsep(&rest, "\n"));
        if (!path_within(path, step_source(draft)) || strcmp(path, step_source(draft)) == 0)
            continue;
        /* Rootless, the kernel makes no layer of such a directory at all. */
        if (!launch->privileged || !has_own_rule(view, draft, path))
            fail_rule(&launch->bundle.policy, draft->origin,
                      "a draft cannot span the mount at %s; %s", path,
                      launch->privileged ? "give that path a rule of its own"
                                         : "draft the directories beside it instead");
    }
}

/* Returns the real path of the audit log's file, pipe or socket, or NULL if there is none. */
static const char *find_log(const struct launch *launch)
{
    const struct options *options = &launch->options;
    if (options->audit == NULL && options->labels.count > 0)
        fail("--label puts a label in each record of the audit log, so it needs --audit");
    if (options->audit == NULL || destination_parse(options->audit).kind == DESTINATION_DESCRIPTOR)
        return NULL;
    const char *log = realpath(destination_parse(options->audit).path, NULL);
    /* What is shut to the invoking user is shut to the workload. */
    if (log == NULL && (errno != EACCES || launch->machine_audit == NULL))
        fail("--audit %s: %m", options->audit);
    return log;
}

static void protect_files_of_options(struct options *options, const char *log)
{
    options->protects_given = options->protects.count;
    const char *const files[] = {options->trust, options->revoked, log, options->approver};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (files[i] != NULL)
            *PUSH(options->protects) = files[i];
}

/* A read-only mount stops nobody from writing to a pipe or a socket, or from draining a pipe. */
static void check_log_unseen(const struct view *view, const char *log)
{
    const struct path_verdict verdict = match_path(&view->grants, log);
    if (verdict.readable && shows_host(&verdict))
        fail_rule(&view->roots.launch->bundle.policy, verdict.tree->entry.origin,
                  "the workload could reach %s, and so forge audit records; keep it elsewhere, or "
                  "`hide` it",
                  log);
}

/* Elsewhere a mount protects the log. */
static void check_log_in_place(const struct view *view, const char *log)
{
    const struct path_verdict verdict = match_path(&view->grants, log);
    if (verdict.writable)
        fail_rule(&view->roots.launch->bundle.policy, verdict.tree->entry.origin,
                  "the workload could write the audit log %s, and `isolation in-place` cannot "
                  "protect it; keep the log elsewhere",
                  log);
}

/* A word for a command that the user may paste into a shell. The result is on the heap. */
static char *shell_word(const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-";
    if (word[strspn(word, plain)] == '\0')
        return format_text("%s", word);
    char *quoted = allocate(4 * strlen(word) + 3);
    char *end = stpcpy(quoted, "'");
    for (; *word != '\0'; word++)
        end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
    *end = '\'';
    return quoted;
}

/* `ambit run` passes a bundle that has no name, and names the policy in its first `--protect`. */
static const char *file_to_pull(const struct options *options)
{
    if (!path_within(options->bundle, "/proc") && !path_within(options->bundle, "/dev"))
        return options->bundle;
    return options->protects.count > 0 ? options->protects.items[0] : "POLICY";
}

/* Returns a descriptor that keeps the image from being removed, or -1 if the policy has none. */
static int lock_image(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    const struct image_rule *rule = policy_image(policy);
    if (rule == NULL)
        return -1;
    const bool is_roots = roots_uses_store_of_root(launch);
    const bool is_named = launch->options.store != NULL;
    FREEING char *const path = image_store_path(launch->options.store, is_roots, launch->home);
    CLOSING const int store = image_store_open(path, launch->privileged);
    const int image = image_use(store, policy_text(policy, rule->digest));
    if (image < 0)
        fail_rule(policy, rule->origin,
                  "the image is not in the store %s, and a launch fetches nothing; run `%sambit "
                  "pull %s%s%s`",
                  path, launch->through_sudo ? "sudo " : "",
                  shell_word(file_to_pull(&launch->options)), is_named ? " --store " : "",
                  is_named ? shell_word(path) : "");
    return image;
}

/* The plan finds the image by name again, and someone may since have redirected a symlink in it. */
static void check_image_is_locked(const struct view *view, int image)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    FREEING char *const handle = format_text("/proc/self/fd/%d", image);
    FREEING char *const locked = realpath(handle, NULL);
    if (locked == NULL)
        fail("cannot find the image's directory: %m");
    FREEING char *const root = format_text("%s/" IMAGE_ROOT, locked);
    if (strcmp(root, roots_image(&view->roots)) != 0)
        fail_rule(policy, policy_image(policy)->origin,
                  "the image's files should be in %s, but its name leads to %s; name the store "
                  "without a symlink, or delete the image and pull it again",
                  root, roots_image(&view->roots));
}

/* The launch waits while a plan is sent, so only the clean-up gets what the quarantine needs. */
static struct view without_gaps(struct view view)
{
    view.protect_gaps.count = view.mounted.count = 0;
    return view;
}

/* Outside the sandbox a draft has the name that the host has for it. */
static step_table steps_of_kind(const struct plan *plan, enum step_kind kind)
{
    size_t count = 0;
    FOR_EACH(step, plan->layout.steps)
        count += step->kind == kind;
    struct step *const items = pool_alloc(count * sizeof(*items));
    struct step *next = items;
    FOR_EACH(step, plan->layout.steps) {
        if (step->kind != kind)
            continue;
        *next = *step;
        next++->path = kind == STEP_DRAFT ? step_source(step) : step->path;
    }
    return (step_table){items, count};
}

/* Init and the keeper work inside the sandbox. */
static void send_for_inside(int channel, const struct plan *plan)
{
    struct plan inside = *plan;
    inside.view = without_gaps(plan->inside);
    transfer_send_plan(channel, &inside);
}

static void send_for_git(int channel, const struct plan *plan)
{
    struct plan served = *plan;
    served.view = without_gaps(plan->view);
    served.layout.steps = steps_of_kind(plan, STEP_FUSE);
    transfer_send_plan(channel, &served);
}

static void send_for_cleanup(int channel, const struct plan *plan)
{
    struct plan outside = *plan;
    outside.layout.steps = steps_of_kind(plan, STEP_DRAFT);
    transfer_send_plan(channel, &outside);
    transfer_send_indexes(channel, plan->view.protect_gaps.count > 0
                                       ? plan->view.indexes
                                       : (struct directory_indexes){0});
}

static void await_end_of_run(const struct launch *launch)
{
    struct pollfd sources[] = {{launch->descriptors[SLOT_INIT_PIDFD], POLLIN, 0}, {-1, POLLIN, 0}};
    while (sources[0].revents == 0) {
        sources[1].fd = rematch_channel();
        must(poll(sources, COUNT_OF(sources), -1), "wait for the run to end");
        if (sources[1].revents != 0)
            rematch_answer(launch);
    }
}

int plan_serve(struct launch *launch, int channel)
{
    const int *descriptors = launch->descriptors;
    struct plan plan = {0};
    demands_check(launch);
    if (launch->options.hold == NULL)
        plan.streams = stream_modes_choose((struct stream_needs){
            .workload = launch->workload.uid,
            .counted = policy_limit(&launch->bundle.policy, LIMIT_OUTPUT) != NULL ||
                       runs_in_gvisor(launch)});
    service_drop_capabilities(1U << CAP_DAC_READ_SEARCH);
    host_name_probe(launch);
    service_confine(SERVICE_PLANNER);

    if (descriptors[SLOT_ISSUED] >= 0)
        launch->issued = read_issued(descriptors[SLOT_ISSUED]);
    CLOSING const int image = lock_image(launch);
    const char *log = find_log(launch);
    const bool is_file =
        log != NULL && destination_parse(launch->options.audit).kind == DESTINATION_FILE;
    protect_files_of_options(&launch->options, is_file ? log : NULL);
    pool_open();
    rematch_begin(launch);
    plan_make(launch, &plan);
    if (image >= 0)
        check_image_is_locked(&plan.view, image);
    if (log != NULL && !is_file)
        check_log_unseen(&plan.view, log);
    if (is_file && launch->in_place)
        check_log_in_place(&plan.view, log);
    FOR_EACH(step, plan.layout.steps)
        if (step->kind == STEP_DRAFT)
            refuse_mounts_beneath(&plan.view, step);

    FOR_EACH(line, plan.view.git.notices)
        if (!launch->options.quiet)
            notice("%s", *line);
    if (descriptors[SLOT_TO_GIT] >= 0)
        send_for_git(descriptors[SLOT_TO_GIT], &plan);
    if (descriptors[SLOT_TO_KEEPER] >= 0) { /* which makes the directories that will be mounted */
        send_for_inside(descriptors[SLOT_TO_KEEPER], &plan);
        channel_await(descriptors[SLOT_TO_KEEPER], MESSAGE_READY);
    }
    /* The builder sends each draft to the clean-up, which must have the plan by then. */
    const bool has_draft = bundle_has_mount(&launch->bundle, PATH_DRAFT, 0);
    if (!has_draft)
        transfer_send_steps(descriptors[SLOT_PLAN_TO_INIT], &plan.layout.steps);
    if (descriptors[SLOT_TO_CLEANUP] >= 0)
        send_for_cleanup(descriptors[SLOT_TO_CLEANUP], &plan);
    if (has_draft)
        transfer_send_steps(descriptors[SLOT_PLAN_TO_INIT], &plan.layout.steps);
    plan_add_command(launch, &plan);
    send_for_inside(descriptors[SLOT_PLAN_TO_INIT], &plan);
    if (plan.layout.is_watched)
        return covers_watch(&plan, channel);
    if (image >= 0 || rematch_channel() >= 0)
        await_end_of_run(launch);
    return 0;
}
