/*
 * This file runs the checks of each repository, and applies what has passed them.
 *
 * The host's git brings a repository's changes over: first the objects, then the index, the
 * refs and last HEAD. It takes its own locks, moves a ref only from the value that was checked, and
 * writes the reflogs. After each step the repository is whole, and the check knows the state.
 * A repository with changes that git cannot bring over is left to the code for plain files.
 */
#include "compiler/tools/changes/git/apply_repository.h"

#include <string.h>
#include <unistd.h>

#include "compiler/tools/changes/git/check_checkouts.h"
#include "compiler/tools/changes/git/check_refs.h"
#include "compiler/tools/changes/git/objects.h"
#include "compiler/tools/changes/git/staged.h"
#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/base/fail.h"

#define REASON "ambit apply"

static bool has_changes(const struct changes *changes, const struct repository *repository)
{
    FOR_EACH(change, repository->changes)
        if (!(*change)->excluded && !same_text((*change)->before, (*change)->after))
            return true;
    return *objects_without_ref(changes, repository) != '\0';
}

static bool read_host(const struct changes *changes, struct repository *repository)
{
    struct git *git = &repository->git;
    repository->format =
        git_ask(git, repository->path, GIT_WORDS("rev-parse", "--show-object-format"));
    if (repository->format == NULL)
        return false;
    const struct git_output output = git_run(
        git, &(struct git_call){.directory = repository->path,
                                .words = GIT_WORDS("for-each-ref",
                                                   "--format=%(refname) %(if)%(symref)%(then)ref: "
                                                   "%(symref)%(else)%(objectname)%(end)")});
    char *cursor = output.text;
    for (char *line; (line = take_field(&cursor, output.end, '\n')) != NULL;) {
        const char *name = strsep(&line, " ");
        text_map_add(changes->arena, &repository->refs_on_host, name, line);
    }
    text_map_sort(&repository->refs_on_host);
    return output.text != NULL;
}

/* A new repository's settings are not read, so the length of its objects' names must tell. */
static const char *guess_format(const struct changes *changes, const struct repository *repository)
{
    FOR_EACH(ref, repository->refs_in_draft)
        if (is_object_name(ref->value))
            return strlen(ref->value) == SHA256_DIGITS ? "sha256" : "sha1";
    FOR_EACH(item, changes->items)
        if (repository_item_name(repository, item) != NULL &&
            is_hexadecimal(last_name(item->path), SHA256_DIGITS - 2))
            return "sha256";
    return "sha1";
}

static const char *check_locks(const struct changes *changes, const struct repository *repository)
{
    FOR_EACH(change, repository->changes) {
        const char *lock = arena_format(changes->arena, "%s.lock", (*change)->name);
        if (git_change_is_pending(*change) &&
            repository_host_text(changes, repository, lock) != NULL)
            return arena_format(changes->arena,
                                "the host has %s, so git is at work there or has crashed",
                                repository_listed(changes, repository, lock));
    }
    return NULL;
}

static const char *git_refusal(const struct repository *repository, const char *what)
{
    return arena_format(repository->git.arena, "%s: %s", what, repository->git.error);
}

static const char *check_contents(struct changes *changes, struct repository *repository)
{
    if (!objects_stage(changes, repository))
        return git_refusal(repository, "git cannot read the draft's objects");
    refs_check(changes, repository);
    if (!checkouts_check(changes, repository))
        return git_refusal(repository, "git cannot compare the draft with the host");
    if (!objects_pack(changes, repository))
        return git_refusal(repository, "the draft's objects fail git's checks");
    return NULL;
}

static const char *check_repository(struct changes *changes, struct repository *repository)
{
    repository->on_host = repository_host_text(changes, repository, "HEAD") != NULL;
    if (!repository->on_host && !repository->is_new)
        return "the host has removed or replaced the repository";
    git_act_for(&repository->git, repository->path);
    if (!repository->on_host)
        repository->format = guess_format(changes, repository);
    if (repository->on_host ? !read_host(changes, repository)
                            : git_ask(&repository->git, NULL, GIT_WORDS("version")) == NULL) {
        repository->needs_copy = true;
        return git_refusal(repository, "the host's git cannot work on the repository");
    }
    const char *refusal = check_contents(changes, repository);
    if (refusal == NULL)
        return check_locks(changes, repository);
    /* A new repository has nothing to damage, and a partial clone lacks objects by design. */
    repository->needs_copy =
        repository->is_new ||
        git_ask(&repository->git, repository->path,
                GIT_WORDS("config", "--get-regexp", "[.](promisor|partialclone)$")) != NULL;
    return refusal;
}

static bool has_item_to_copy(const struct changes *changes, const struct repository *repository)
{
    FOR_EACH(item, changes->items)
        if (item->repository == repository && item->needs_copy && !item->excluded &&
            item->change.protector == NULL)
            return true;
    return false;
}

static void choose_and_check(struct changes *changes, struct repository *repository)
{
    if (has_item_to_copy(changes, repository) && repository_copy_instead(changes, repository))
        return;
    if (repository->refusal == NULL && has_changes(changes, repository))
        repository->refusal = check_repository(changes, repository);
    if (repository->needs_copy)
        (void)repository_copy_instead(changes, repository);
}

size_t repositories_check(struct changes *changes)
{
    size_t refusals = 0;
    FOR_EACH(each, changes->repositories) {
        struct repository *repository = *each;
        if (repository->excluded)
            repository->refusal = NULL;
        else
            choose_and_check(changes, repository);
        refusals += repository->refusal != NULL;
        FOR_EACH(change, repository->changes)
            refusals += (*change)->refusal != NULL;
    }
    return refusals;
}

static void expect(const struct repository *repository, bool worked)
{
    if (!worked)
        fail("git cannot change %s: %s; nothing is lost, and the same command goes on from here",
             repository->path, repository->git.error);
}

static void run(struct repository *repository, struct git_call call)
{
    if (call.directory == NULL)
        call.directory = repository->path;
    expect(repository, git_run(&repository->git, &call).text != NULL);
}

static bool loses_value(const struct git_change *change)
{
    return (change->kind == GIT_CHANGE_REF || change->kind == GIT_CHANGE_STASH) &&
           git_change_is_pending(change) && !has_prefix(change->name, REMOTES) &&
           (change->after == NULL || strcmp(change->verb, "replaced") == 0) &&
           is_object_name(change->before);
}

static bool set_orig_head(struct repository *repository, const char *value, const char *message)
{
    return git_ask(&repository->git, repository->path,
                   GIT_WORDS("update-ref", "--no-deref", "--create-reflog", "-m", message,
                             "ORIG_HEAD", value)) != NULL;
}

/*
 * A deleted branch loses its reflog and a tag has none, so that of ORIG_HEAD keeps the old values.
 * The host then gets its own ORIG_HEAD back, which `git am --abort` needs, unless it was pruned.
 */
static void keep_old_values(const struct changes *changes, struct repository *repository)
{
    struct arena *arena = changes->arena;
    const char *text = repository_host_text(changes, repository, "ORIG_HEAD");
    const char *hosts = ref_parse_loose(arena, text == NULL ? "" : text);
    bool is_moved = false;
    FOR_EACH(each, repository->changes) {
        const struct git_change *change = *each;
        if (!loses_value(change))
            continue;
        expect(repository, set_orig_head(repository, change->before,
                                         arena_format(arena, REASON ": %s %s", change->verb,
                                                      shown(arena, change->name))));
        is_moved = true;
    }
    if (is_moved && is_object_name(hosts))
        (void)set_orig_head(repository, hosts, REASON ": restored ORIG_HEAD");
}

static void drop_stash_entry(const struct changes *changes, struct repository *repository,
                             const char *commit)
{
    const char *log = repository_host_text(changes, repository, "logs/" STASH);
    const text_map entries = ref_parse_log(changes->arena, log == NULL ? "" : log);
    for (size_t age = 0; age < entries.count; age++) {
        if (strcmp(entries.items[entries.count - 1 - age].name, commit) != 0)
            continue;
        const char *entry = arena_format(changes->arena, STASH "@{%zu}", age);
        run(repository, (struct git_call){.words = GIT_WORDS("stash", "drop", "-q", entry)});
        return;
    }
}

/* Deletions come in a transaction of their own, since one may make room for a new name. */
static void move_refs(const struct changes *changes, struct repository *repository, bool deletions)
{
    struct buffer commands = {.arena = changes->arena};
    FOR_EACH(each, repository->changes) {
        const struct git_change *change = *each;
        if (change->kind != GIT_CHANGE_REF || !git_change_is_pending(change) ||
            deletions != (change->after == NULL) || ref_target(change->after) != NULL)
            continue;
        const char *old =
            change->host != NULL && is_object_name(change->host) ? change->host : NULL;
        buffer_add(&commands, arena_format(changes->arena, "%s %s",
                                           deletions              ? "delete"
                                           : change->host == NULL ? "create"
                                                                  : "update",
                                           change->name));
        const char *const values[] = {change->after, old};
        for (size_t i = 0; i < COUNT_OF(values); i++)
            if (values[i] != NULL)
                buffer_add(&commands, arena_format(changes->arena, " %s", values[i]));
        buffer_add(&commands, "\n");
    }
    if (commands.bytes.count > 0)
        run(repository, (struct git_call){
                            .words = GIT_WORDS("update-ref", "--no-deref", "-m", REASON, "--stdin"),
                            .input = buffer_text(&commands)});
}

static void make_change(const struct changes *changes, struct repository *repository,
                        const struct git_change *change)
{
    if (change->kind == GIT_CHANGE_REF && ref_target(change->after) != NULL) {
        run(repository, (struct git_call){.words = GIT_WORDS("symbolic-ref", change->name,
                                                             ref_target(change->after))});
    } else if (change->kind == GIT_CHANGE_STASH && change->after == NULL) {
        drop_stash_entry(changes, repository, change->before);
    } else if (change->kind == GIT_CHANGE_STASH) {
        const char *subject = shown(changes->arena, change->commits.items[0].value);
        run(repository, (struct git_call){.words = GIT_WORDS("update-ref", "--create-reflog", "-m",
                                                             *subject == '\0' ? REASON : subject,
                                                             STASH, change->after)});
    }
}

static void move_head(const struct changes *changes, struct repository *repository,
                      const struct checkout *checkout)
{
    const char *directory = repository_path(changes, repository, checkout->prefix);
    const char *value = checkout->head->after;
    if (ref_target(value) != NULL)
        run(repository, (struct git_call){.directory = directory,
                                          .words = GIT_WORDS("symbolic-ref", "-m", REASON, "HEAD",
                                                             ref_target(value))});
    else
        run(repository, (struct git_call){.directory = directory,
                                          .words = GIT_WORDS("update-ref", "--no-deref", "-m",
                                                             REASON, "HEAD", value)});
}

/* The third word of a pack counts its objects. */
static bool has_objects(int pack)
{
    uint32_t header[3] = {0};
    return pack >= 0 && must(pread(pack, header, sizeof(header), 0), "read a pack") > 0 &&
           header[2] != 0;
}

static void apply_repository(const struct changes *changes, struct repository *repository)
{
    if (!repository->on_host)
        run(repository,
            (struct git_call){.words = GIT_WORDS("init", "-q", "--template=", "--object-format",
                                                 repository->format)});
    if (has_objects(repository->pack))
        expect(repository, objects_take_pack(repository, repository->path, repository->pack, true));
    FOR_EACH(checkout, repository->checkouts)
        if (git_change_is_pending(checkout->index))
            expect(repository, staged_apply(changes, repository, checkout));
    keep_old_values(changes, repository);
    move_refs(changes, repository, true);
    move_refs(changes, repository, false);
    FOR_EACH(change, repository->changes)
        if (git_change_is_pending(*change))
            make_change(changes, repository, *change);
    FOR_EACH(checkout, repository->checkouts)
        if (git_change_is_pending(checkout->head))
            move_head(changes, repository, checkout);
}

void repositories_apply(const struct changes *changes)
{
    FOR_EACH(repository, changes->repositories)
        if ((*repository)->staging != NULL)
            apply_repository(changes, *repository);
}
