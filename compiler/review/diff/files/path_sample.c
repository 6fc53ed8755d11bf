/*
 * This file finds the rules that apply to a sample path, and has `match_path` decide it for each
 * side.
 */
#include "compiler/review/diff/files/path_sample.h"

#include <string.h>

#include "compiler/base/text.h"

struct path_sample *sample_open(const struct pass *pass)
{
    struct path_sample *sample = arena_alloc(pass->arena, 1, sizeof(*sample));
    sample->pass = pass;
    sample->index = index_build(pass);
    const size_t room = sample->index.entry_count;
    sample->hits = arena_alloc(pass->arena, room, sizeof(*sample->hits));
    sample->open = arena_alloc(pass->arena, room, sizeof(*sample->open));
    sample->grants = arena_alloc(pass->arena, room, sizeof(*sample->grants));
    for (enum side side = OLD; side < SIDES; side++)
        sample->sources[side] = arena_alloc(pass->arena, room, sizeof(struct hit *));
    for (size_t i = 0; i + 1 < sizeof(sample->chain); i++)
        sample->chain[i] = "/x"[i % 2];
    sample->placed_count = 1; /* ROOT_ABSOLUTE, at depth 0 */
    return sample;
}

const char *sample_format(const struct path_sample *sample, const char *start, size_t first,
                          size_t end)
{
    struct buffer path = {.arena = sample->pass->arena};
    buffer_add(&path, start);
    for (size_t i = first; i < end; i++) {
        buffer_add(&path, "/");
        buffer_add(&path, sample->names[i]);
    }
    return path.bytes.count == 0 ? "/" : buffer_text(&path);
}

/* Keeps the order of `grant_compare`: by depth, then by kind. */
static void add_hit(struct path_sample *sample, struct entry *entry, size_t depth)
{
    const bool named = entry->command != NULL && entry->rule.kind == PATH_RUN;
    if (named && depth != sample->depth)
        return; /* a name leads to a file, which has nothing beneath it */
    sample->named |= named;
    sample->changed |= entry->changed;
    sample->mixed |= sample->hit_count > 0 && sample->hits[0].entry->root != entry->root;
    struct hit *at = &sample->hits[sample->hit_count++];
    for (; at > sample->hits &&
           (at[-1].depth != depth ? at[-1].depth > depth
                                  : kind_compare(at[-1].entry->rule.kind, entry->rule.kind) > 0);
         at--)
        *at = at[-1];
    *at = (struct hit){entry, depth};
}

static bool fits_at(const struct path_sample *sample, phrase pattern, size_t start)
{
    for (size_t i = 0; i < pattern.count; i++)
        if (!name_fits(pattern.items[i], sample->names[start + i]))
            return false;
    return true;
}

static void meet(struct path_sample *sample, struct entry *entry, size_t depth)
{
    sample->steps++;
    if (entry->deep || (entry->pattern.count > 0 && depth == sample->depth))
        sample->open[sample->open_count++] = (struct hit){entry, depth};
    for (size_t start = depth; start + entry->pattern.count <= sample->depth; start++) {
        const bool fits = fits_at(sample, entry->pattern, start);
        if (fits)
            add_hit(sample, entry, start + entry->pattern.count);
        if (fits || !entry->deep)
            return;
    }
}

static bool is_tree(uint32_t kind)
{
    return kind_is_tree(kind) || kind == MOUNT_EMPTY;
}

/* No root can be, or lie in, one of these. */
static bool is_sealed(uint32_t kind)
{
    return kind == PATH_DEVICE || kind == PATH_SOCKET ||
           (!kind_is_rule(kind) && kind != MOUNT_EMPTY);
}

/* Where two roots put different trees on one path, a launch goes on only for `write` over `read`.
 */
static bool is_impossible(const struct path_sample *sample)
{
    const struct hit *trees[SIDES] = {NULL};
    for (const struct hit *hit = sample->hits; hit < sample->hits + sample->hit_count; hit++) {
        const struct entry *entry = hit->entry;
        for (size_t i = 1; is_sealed(entry->rule.kind) && i < sample->placed_count; i++)
            if (entry->rule.origin == ORIGIN_BASELINE && hit->depth <= sample->placed[i].depth)
                return true;
        if (!is_tree(entry->rule.kind))
            continue;
        const struct hit *last = trees[entry->side];
        if (last != NULL && last->depth == hit->depth && last->entry->root != entry->root &&
            last->entry->rule.kind != entry->rule.kind && entry->rule.kind != PATH_WRITE)
            return true;
        trees[entry->side] = hit;
    }
    return false;
}

void sample_find_rules(struct path_sample *sample)
{
    sample->hit_count = sample->open_count = 0;
    sample->mixed = sample->named = false;
    sample->changed = policy_setting(sample->pass->old, SETTING_RUN_ANY) == NULL &&
                      policy_setting(sample->pass->new, SETTING_RUN_ANY) != NULL;
    for (size_t i = 0; i < sample->placed_count; i++) {
        if (i > 0 && i == sample->watched && sample->hit_count > 0)
            sample->disturbed |=
                sample->hits[sample->hit_count - 1].depth > sample->placed[i].depth;
        const struct node *node = &sample->index.roots[sample->placed[i].root].top;
        for (size_t depth = sample->placed[i].depth; node != NULL; depth++) {
            FOR_EACH(entry, node->entries)
                meet(sample, (struct entry *)*entry, depth);
            node = depth < sample->depth ? node_child(node, sample->names[depth]) : NULL;
            sample->steps++;
        }
    }
    sample->impossible = is_impossible(sample);
}

/* Only their order matters once rules are known to apply, so every name is spelt `x`. */
static const char *chain_of(const struct path_sample *sample, size_t depth)
{
    return depth == 0 ? "/" : sample->chain + 2 * (SAMPLE_DEPTH - depth);
}

static uint32_t rights_of(const struct path_verdict *verdict)
{
    if (!verdict->readable)
        return 0;
    const uint32_t kind = verdict->tree->entry.kind;
    const bool hosts = kind_is_rule(kind) && !kind_is_scratch(kind);
    const bool writes = hosts && verdict->writable;
    return (kind == PATH_DEVICE && writes ? RIGHT_DEVICE : 0) |
           (kind == PATH_SOCKET ? RIGHT_SOCKET : 0) |
           (kind == PATH_KEEP && verdict->writable ? RIGHT_KEEP : 0) |
           (writes && !kind_is_draft(kind) ? RIGHT_HOST_WRITE | RIGHT_CREATE : 0) |
           (writes ? RIGHT_WRITE : 0) | (hosts ? RIGHT_READ : 0) |
           (verdict->writable && kind_is_rule(kind) ? RIGHT_SPACE : 0) |
           (verdict->runnable ? RIGHT_RUN : 0) | (verdict->mappable ? RIGHT_LOAD : 0);
}

/* Decides again without the rules that cover a path only if it exists. This spoils `grants`. */
static bool is_creatable(const struct path_sample *sample, struct grants grants,
                         const struct grant *tree)
{
    const size_t tree_length = strlen(tree->path);
    size_t kept = 0;
    FOR_EACH(grant, grants) {
        const bool lapses =
            (grant->entry.flags & RULE_OPTIONAL) ||
            ((grant->entry.flags & RULE_BEST_EFFORT) && strlen(grant->path) > tree_length);
        if (!lapses)
            sample->grants[kept++] = *grant;
    }
    if (kept == grants.count)
        return false;
    grants.count = kept;
    const struct path_verdict verdict = match_path(&grants, chain_of(sample, sample->depth));
    return rights_of(&verdict) & RIGHT_HOST_WRITE;
}

static const struct hit *source_of(const struct path_sample *sample, enum side side,
                                   const struct grant *grant)
{
    return grant == NULL ? NULL : sample->sources[side][grant - sample->grants];
}

struct path_decision sample_decide(struct path_sample *sample, enum side side, bool found)
{
    struct path_decision decision = {0};
    struct grants grants = {sample->grants, 0,
                            policy_setting(&sample->pass->bundles[side]->policy, SETTING_RUN_ANY)};
    for (const struct hit *hit = sample->hits; hit < sample->hits + sample->hit_count; hit++) {
        const struct entry *entry = hit->entry;
        if (entry->side != side ||
            (!found && entry->command != NULL && entry->rule.kind == PATH_RUN))
            continue;
        sample->sources[side][grants.count] = hit;
        sample->grants[grants.count++] =
            (struct grant){.path = chain_of(sample, hit->depth), .entry = entry->rule};
        if (kind_writes_host(entry->rule.kind))
            decision.write = hit;
    }
    if (grants.count == 0)
        return decision;

    const struct path_verdict verdict = match_path(&grants, chain_of(sample, sample->depth));
    decision.rights = rights_of(&verdict);
    decision.tree = source_of(sample, side, verdict.tree);
    decision.code = source_of(sample, side, verdict.run != NULL ? verdict.run : verdict.load);
    decision.deny_run = source_of(sample, side, verdict.deny_run);
    decision.protect = source_of(sample, side, verdict.protect);
    decision.hide = source_of(sample, side, verdict.hide);
    if (decision.write != NULL && verdict.tree != NULL && !(decision.rights & RIGHT_CREATE) &&
        is_creatable(sample, grants, verdict.tree))
        decision.rights |= RIGHT_CREATE;
    return decision;
}
