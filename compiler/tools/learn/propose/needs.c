/*
 * This file decides whether each use of a file is allowed already, needs a rule, or can be left
 * refused.
 */
#include "compiler/tools/learn/propose/needs.h"

#include <string.h>

#include "compiler/base/text.h"
#include "compiler/tools/learn/propose/known_paths.h"

static bool is_kind(const struct grant *grant, uint32_t kind)
{
    return grant != NULL && grant->entry.kind == kind;
}

/* Scratch space starts empty: of what was there before the job, only its root is. */
static bool shows_host(struct path_verdict verdict, const char *path)
{
    const bool empty = is_kind(verdict.tree, PATH_SCRATCH) || is_kind(verdict.tree, MOUNT_EMPTY);
    return verdict.readable && (!empty || strcmp(verdict.tree->path, path) == 0);
}

static bool has_entry(const struct proposal *proposal, enum path_kind kind, const char *path)
{
    FOR_EACH(grant, proposal->view.grants)
        if (is_kind(grant, kind) && strcmp(grant->path, path) == 0)
            return true;
    return false;
}

bool host_is_visible(const struct proposal *proposal, const char *path)
{
    return shows_host(proposal_verdict(proposal, path), path) ||
           has_entry(proposal, MOUNT_LINK, path);
}

static bool was_filled(const struct proposal *proposal, const char *cache)
{
    FOR_EACH(filled, proposal->filled_caches)
        if (strcmp(*filled, cache) == 0)
            return true;
    return false;
}

void find_filled_caches(struct proposal *proposal)
{
    FOR_EACH(use, proposal->record->uses) {
        const bool found = !use->made && use->kind != USE_WRITE && S_ISREG(use->mode);
        const char *cache = found ? cache_holding(proposal, use->path) : NULL;
        if (cache != NULL && !was_filled(proposal, cache))
            *APPEND(proposal->arena, proposal->filled_caches) = cache;
    }
}

/* An empty cache does as well as the host's, unless the job found something in it. */
static bool is_in_spare_cache(const struct proposal *proposal, const struct use *use)
{
    const char *cache = cache_holding(proposal, use->path);
    if (cache == NULL || !is_kind(proposal_verdict(proposal, cache).tree, PATH_SCRATCH))
        return false;
    return !was_filled(proposal, cache);
}

static bool is_dispensable(const struct proposal *proposal, const struct use *use)
{
    if (use->kind == USE_RUN || use->kind == USE_LOAD)
        return false;
    if (use->kind == USE_READ &&
        is_kind(proposal_verdict(proposal, use->spelt).tree, MOUNT_GENERATED))
        return true;
    if (use->kind == USE_WRITE && strstr(use->path, "/__pycache__") != NULL)
        return true;
    return path_is_incidental(use->path) || is_in_spare_cache(proposal, use);
}

/* The directories on the way to a grant exist inside, and are otherwise empty. */
static bool leads_to_a_grant(const struct proposal *proposal, const char *directory)
{
    FOR_EACH(grant, proposal->view.grants)
        if (path_within(grant->path, directory))
            return true;
    return false;
}

static bool is_granted(const struct proposal *proposal, const struct use *use)
{
    const struct path_verdict verdict = proposal_verdict(proposal, use->path);
    if (S_ISCHR(use->mode) || S_ISBLK(use->mode))
        return is_kind(verdict.tree, PATH_DEVICE);
    const struct path_verdict anchor = proposal_verdict(proposal, use->anchor);
    switch (use->kind) {
    case USE_ENTER:
        return use->made || shows_host(verdict, use->path) || leads_to_a_grant(proposal, use->path);
    case USE_READ:
        return use->made || shows_host(verdict, use->path);
    case USE_WRITE:
        return verdict.writable && anchor.writable && shows_host(anchor, use->anchor);
    case USE_RUN:
        return verdict.runnable ||
               (verdict.mappable && has_entry(proposal, MOUNT_LOADER, use->path));
    case USE_LOAD:
        return verdict.mappable;
    case USE_SOCKET:
        return use->made || is_kind(verdict.tree, PATH_SOCKET);
    }
    return false;
}

bool use_is_allowed(const struct proposal *proposal, const struct use *use)
{
    return is_granted(proposal, use) || is_dispensable(proposal, use);
}

const struct grant *use_denial(const struct proposal *proposal, const struct use *use)
{
    const struct path_verdict verdict = proposal_verdict(proposal, use->path);
    if (verdict.hide != NULL)
        return verdict.hide;
    if (use->kind == USE_WRITE)
        return verdict.protect;
    return use->kind == USE_RUN || use->kind == USE_LOAD ? verdict.deny_run : NULL;
}

bool use_needs_rule(const struct proposal *proposal, const struct use *use)
{
    /* To list a directory, a job needs all that is in it; that is too much to infer. */
    if (use->kind <= USE_READ && S_ISDIR(use->mode) && path_is_shared(proposal, use->path))
        return false;
    return !use_is_allowed(proposal, use) && use_denial(proposal, use) == NULL;
}
