/*
 * This file answers requests about a file. They ask about the host's file, so the answer is no
 * where a private one takes its place.
 */
#include <errno.h>
#include <string.h>

#include "compiler/review/explain/if_present.h"
#include "compiler/review/explain/request_answer.h"
#include "enforcer/lib/formats/git/names.h"
#include "enforcer/services/plan/backing.h"

/* /proc, generated files and kept paths are the sandbox's own, wherever the host's links there
 * lead. */
static struct resolved_path locate(struct host_view *host_view, const char *path)
{
    struct resolved_path resolved = host_view_walk(host_view, path);
    for (const struct followed_link *link = resolved.links; link != NULL; link = link->earlier) {
        const struct path_verdict verdict = match_path(&host_view->view.grants, link->path);
        if (backing_of(&verdict) == BACKING_BASELINE ||
            (verdict.tree != NULL && verdict.tree->entry.kind == PATH_KEEP &&
             strcmp(verdict.tree->path, link->path) == 0))
            resolved = (struct resolved_path){.path = link->path, .mode = S_IFLNK};
    }
    return resolved;
}

static bool is_device(mode_t mode)
{
    return S_ISCHR(mode) || S_ISBLK(mode);
}

/* What the request comes to, given the type of the file. */
static enum request_kind effective_kind(const struct answer *answer)
{
    const enum request_kind kind = answer->request->kind;
    if (kind != REQUEST_READ && kind != REQUEST_WRITE)
        return kind;
    if (is_device(answer->resolved.mode))
        return REQUEST_DEVICE;
    return S_ISSOCK(answer->resolved.mode) ? REQUEST_SOCKET : kind;
}

/* The rule that takes the right away, whatever is granted; or NULL. */
static const struct grant *denial_of(const struct path_verdict *verdict, enum request_kind kind)
{
    if (verdict->hide != NULL)
        return verdict->hide;
    if (kind == REQUEST_LOAD)
        return verdict->deny_run;
    return kind == REQUEST_READ || kind == REQUEST_SOCKET ? NULL : verdict->protect;
}

static bool grants(const struct path_verdict *verdict, enum request_kind kind)
{
    if (!verdict->readable || verdict->tree == NULL)
        return false;
    switch (kind) {
    case REQUEST_READ:
        return shows_host(verdict);
    case REQUEST_WRITE:
        return shows_host(verdict) && verdict->writable;
    case REQUEST_LOAD:
        return verdict->mappable;
    case REQUEST_DEVICE:
        return verdict->tree->entry.kind == PATH_DEVICE;
    case REQUEST_SOCKET:
        return verdict->tree->entry.kind == PATH_SOCKET;
    case REQUEST_KEEP:
        return verdict->tree->entry.kind == PATH_KEEP;
    default:
        return backing_of(verdict) == BACKING_SCRATCH;
    }
}

static void allow(struct answer *answer, const struct path_verdict *verdict, enum request_kind kind)
{
    const struct grant *code = verdict->load != NULL ? verdict->load : verdict->run;
    origin_id origin = verdict->tree->entry.origin;
    if (kind == REQUEST_LOAD)
        origin = code != NULL ? code->entry.origin : answer->host_view->view.grants.run_any->origin;
    answer_by(answer, VERDICT_ALLOW, origin);
    if (kind == REQUEST_WRITE && backing_of(verdict) == BACKING_DRAFT)
        answer_note(answer, "the change goes to a draft; the host's file stays as it is");
    if (verdict->tree->entry.kind == PATH_KEEP)
        answer_note(answer, "what the workload writes there is kept for its later runs");
    if (kind == REQUEST_LOAD && backing_of(verdict) == BACKING_SCRATCH)
        answer_note(answer, "that is scratch space: the workload can load what it writes there");
}

/* Whether the workload could make a file of its own where the denied one is missing. */
static bool could_be_made(struct answer *answer)
{
    const struct resolved_path parent = walk(NULL, parent_of(answer->resolved.path));
    const struct path_verdict above = verdict_if_present(answer->host_view, &parent);
    return answer->resolved.error == ENOENT && above.tree != NULL &&
           kind_writes_host(above.tree->entry.kind) &&
           (above.writable || (above.hide != NULL && above.hide->mode == 0) ||
            (above.protect != NULL && above.protect->mode == 0));
}

static void deny_by(struct answer *answer, const struct grant *denial)
{
    answer_by_denial(answer, denial->entry.origin);
    if (denial->entry.origin == ORIGIN_BASELINE)
        answer_note(answer, "%s",
                    denial->entry.kind == PATH_HIDE
                        ? "the state folder is always hidden"
                        : "a run's own policy and bundle are always protected");
    if (denial->mode != 0 || !could_be_made(answer))
        return;
    if (denial->entry.kind == PATH_HIDE)
        answer_note(answer,
                    "only what exists at launch is hidden: the workload can make this path");
    else if (denial->entry.kind == PATH_PROTECT && (denial->entry.flags & RULE_BEST_EFFORT))
        answer_note(answer,
                    "if the workload makes %s, it is renamed to NAME.quarantined when the "
                    "run ends",
                    denial->path);
}

/* Of two trees on one path, only `write` over `read` compiles. */
static bool would_clash(const struct grant *tree, const char *path, enum request_kind kind)
{
    const uint32_t other = tree->entry.kind;
    if (!kind_is_tree(other) || strcmp(tree->path, path) != 0)
        return false;
    return kind == REQUEST_READ || kind == REQUEST_SCRATCH ||
           (kind == REQUEST_KEEP && other != PATH_SCRATCH) ||
           (kind == REQUEST_WRITE && other != PATH_READ);
}

/* The path lies in a tree that does not give this right. */
static void deny_in_tree(struct answer *answer, const struct path_verdict *verdict,
                         enum request_kind kind)
{
    const struct grant *tree = verdict->tree;
    const char *top = host_view_place(answer->host_view, tree->path);
    if (kind != REQUEST_LOAD)
        answer_by(answer, VERDICT_DENY, tree->entry.origin);
    if (backing_of(verdict) == BACKING_BASELINE) {
        answer_note(answer, "the sandbox has its own %s; no rule can grant the host's", top);
        return;
    }
    if (tree->entry.kind == PATH_KEEP) {
        answer_note(answer,
                    "inside, %s is private and kept between runs; `keep PATH` asks about that",
                    top);
    } else if (backing_of(verdict) == BACKING_SCRATCH) {
        answer_note(answer,
                    "inside, %s is private and starts empty; `scratch PATH` asks about that", top);
    } else if (kind == REQUEST_SOCKET && policy_own_kernel(answer->host_view->policy) == NULL) {
        answer_note(answer, "before Linux 7.1 a socket in a visible tree can be reached; `hide` "
                            "and `require socket-rules` each prevent that");
        answer->beyond_probe = "only a real connection would tell";
    }
    if (!would_clash(tree, answer->resolved.path, kind))
        answer_propose(answer, request_keyword(kind), answer->resolved.path);
}

/* The `checkout` rule's own grant is the outermost that is served. */
static void answer_served(struct answer *answer, const struct path_verdict *verdict)
{
    const struct policy *policy = answer->host_view->policy;
    const char *path = answer->resolved.path;
    const struct grant *view = verdict->tree;
    FOR_EACH(grant, answer->host_view->view.grants)
        FOR_EACH(rule, policy->paths)
            if (rule->kind == PATH_CHECKOUT && rule->origin == grant->entry.origin &&
                grant->served != SERVED_NOT && path_within(path, grant->path))
                view = grant;
    const char *rest = path + strlen(view->path);
    const enum git_class class =
        *rest == '\0' ? GIT_DATA
                      : (view->served == SERVED_WORK_TREE ? git_name_in_work_tree : git_name_of)(
                            rest + 1, S_ISDIR(answer->resolved.mode))
                            .class;
    if (git_class_is_refused(class) || class == GIT_CONFIG) {
        answer_by_denial(answer, view->entry.origin);
        answer_note(answer, "%s",
                    class == GIT_CONFIG
                        ? "only `git config` can change it, and only the settings that are data"
                        : git_class_reason(class));
        return;
    }
    answer_by(answer, VERDICT_ALLOW, view->entry.origin);
    if (git_class_is_checked(class))
        answer_note(answer, "what is written there is checked before the host's git can read it");
}

void answer_file(struct answer *answer)
{
    answer->resolved = locate(answer->host_view, answer->request->subject);
    const struct path_verdict verdict = verdict_if_present(answer->host_view, &answer->resolved);
    const enum request_kind kind = effective_kind(answer);
    const struct grant *denial = denial_of(&verdict, kind);
    if (kind == REQUEST_KEEP || (verdict.tree != NULL && verdict.tree->entry.kind == PATH_KEEP))
        answer->beyond_probe = "a probe leaves what is kept alone";
    if (answer->resolved.error != 0 && kind != REQUEST_SCRATCH && kind != REQUEST_KEEP &&
        !host_view_lacks_image(answer->host_view, answer->resolved.path))
        answer_note(answer, "%s %s; the verdict is for a file that is there at launch",
                    answer->resolved.error == EACCES ? "it is out of reach" : "it does not exist",
                    walk_is_in_image(answer->resolved.path) ? "in the image" : "on this host");
    if (denial != NULL)
        deny_by(answer, denial);
    else if (kind == REQUEST_WRITE && verdict.writable && verdict.tree->served != SERVED_NOT)
        answer_served(answer, &verdict);
    else if (grants(&verdict, kind))
        allow(answer, &verdict, kind);
    else if (verdict.readable && verdict.tree != NULL)
        deny_in_tree(answer, &verdict, kind);
    else
        answer_propose(answer, request_keyword(kind), answer->resolved.path);
    if (answer->remedy != NULL && kind == REQUEST_WRITE && answer->resolved.error == ENOENT)
        answer_note(answer, "to let the workload create it, grant its directory instead");
}
