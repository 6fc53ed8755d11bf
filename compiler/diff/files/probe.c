#include "compiler/diff/files/probe.h"

#include <string.h>

#include "compiler/base/buffer.h"

struct probe *probe_open(const struct pass *pass)
{
    struct probe *probe = arena_alloc(pass->arena, 1, sizeof(*probe));
    probe->pass = pass;
    probe->index = index_build(pass);
    const size_t room = probe->index.entry_count;
    probe->hits = arena_alloc(pass->arena, room, sizeof(*probe->hits));
    probe->open = arena_alloc(pass->arena, room, sizeof(*probe->open));
    probe->grants = arena_alloc(pass->arena, room, sizeof(*probe->grants));
    for (enum side side = OLD; side < SIDES; side++)
        probe->sources[side] = arena_alloc(pass->arena, room, sizeof(struct hit *));
    for (size_t i = 0; i + 1 < sizeof(probe->chain); i++)
        probe->chain[i] = "/x"[i % 2];
    probe->placed_count = 1; /* ROOT_ABSOLUTE, at depth 0 */
    return probe;
}

const char *probe_spell(const struct probe *probe, const char *start, size_t first, size_t end)
{
    struct buffer path = {.arena = probe->pass->arena};
    buffer_add(&path, start);
    for (size_t i = first; i < end; i++) {
        buffer_add(&path, "/");
        buffer_add(&path, probe->names[i]);
    }
    return path.bytes.count == 0 ? "/" : buffer_text(&path);
}

/* Keeps the order of `grant_compare`: by depth, then by kind. */
static void add_hit(struct probe *probe, struct entry *entry, size_t depth)
{
    const bool named = entry->command != NULL && entry->rule.kind == PATH_RUN;
    if (named && depth != probe->depth)
        return; /* a name leads to a file, which has nothing beneath it */
    probe->named |= named;
    probe->changed |= entry->changed;
    probe->mixed |= probe->hit_count > 0 && probe->hits[0].entry->root != entry->root;
    struct hit *at = &probe->hits[probe->hit_count++];
    for (; at > probe->hits && (at[-1].depth != depth ? at[-1].depth > depth
                                                      : at[-1].entry->rule.kind > entry->rule.kind);
         at--)
        *at = at[-1];
    *at = (struct hit){entry, depth};
}

static bool fits_at(const struct probe *probe, phrase pattern, size_t start)
{
    for (size_t i = 0; i < pattern.count; i++)
        if (!name_fits(pattern.items[i], probe->names[start + i]))
            return false;
    return true;
}

static void meet(struct probe *probe, struct entry *entry, size_t depth)
{
    probe->steps++;
    if (entry->deep || (entry->pattern.count > 0 && depth == probe->depth))
        probe->open[probe->open_count++] = (struct hit){entry, depth};
    for (size_t start = depth; start + entry->pattern.count <= probe->depth; start++) {
        const bool fits = fits_at(probe, entry->pattern, start);
        if (fits)
            add_hit(probe, entry, start + entry->pattern.count);
        if (fits || !entry->deep)
            return;
    }
}

static bool is_tree(uint32_t kind)
{
    return kind <= PATH_SCRATCH || kind == MOUNT_EMPTY;
}

/* No root can be, or lie in, one of these. */
static bool is_sealed(uint32_t kind)
{
    return kind == PATH_DEVICE || kind == PATH_SOCKET ||
           (kind >= PATH_KINDS && kind != MOUNT_EMPTY);
}

/* Where two roots put different trees on one path, a launch goes on only for `write` over `read`.
 */
static bool is_impossible(const struct probe *probe)
{
    const struct hit *trees[SIDES] = {NULL};
    for (const struct hit *hit = probe->hits; hit < probe->hits + probe->hit_count; hit++) {
        const struct entry *entry = hit->entry;
        for (size_t i = 1; is_sealed(entry->rule.kind) && i < probe->placed_count; i++)
            if (entry->rule.origin == ORIGIN_BASELINE && hit->depth <= probe->placed[i].depth)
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

void probe_look(struct probe *probe)
{
    probe->hit_count = probe->open_count = 0;
    probe->mixed = probe->named = false;
    probe->changed = policy_setting(probe->pass->old, SETTING_RUN_ANY) == NULL &&
                     policy_setting(probe->pass->new, SETTING_RUN_ANY) != NULL;
    for (size_t i = 0; i < probe->placed_count; i++) {
        if (i > 0 && i == probe->watched && probe->hit_count > 0)
            probe->disturbed |= probe->hits[probe->hit_count - 1].depth > probe->placed[i].depth;
        const struct node *node = &probe->index.roots[probe->placed[i].root].top;
        for (size_t depth = probe->placed[i].depth; node != NULL; depth++) {
            FOR_EACH(entry, node->entries)
                meet(probe, (struct entry *)*entry, depth);
            node = depth < probe->depth ? node_child(node, probe->names[depth]) : NULL;
            probe->steps++;
        }
    }
    probe->impossible = is_impossible(probe);
}

/* Only their order matters once rules are known to apply, so every name is spelt `x`. */
static const char *chain_of(const struct probe *probe, size_t depth)
{
    return depth == 0 ? "/" : probe->chain + 2 * (PROBE_DEPTH - depth);
}

static uint32_t rights_of(const struct path_verdict *verdict)
{
    if (!verdict->readable)
        return 0;
    const uint32_t kind = verdict->tree->entry.kind;
    const bool hosts = kind < PATH_KINDS && kind != PATH_SCRATCH;
    const bool writes = hosts && verdict->writable;
    return (kind == PATH_DEVICE && writes ? RIGHT_DEVICE : 0) |
           (kind == PATH_SOCKET ? RIGHT_SOCKET : 0) |
           (writes && kind != PATH_DRAFT ? RIGHT_HOST_WRITE | RIGHT_CREATE : 0) |
           (writes ? RIGHT_WRITE : 0) | (hosts ? RIGHT_READ : 0) |
           (verdict->writable && kind < PATH_KINDS ? RIGHT_SPACE : 0) |
           (verdict->runnable ? RIGHT_RUN : 0) | (verdict->mappable ? RIGHT_LOAD : 0);
}

/* Decides again without the rules that cover a path only if it exists. This spoils `grants`. */
static bool is_creatable(const struct probe *probe, struct grants grants, const struct grant *tree)
{
    const size_t tree_length = strlen(tree->path);
    size_t kept = 0;
    FOR_EACH(grant, grants) {
        const bool lapses =
            (grant->entry.flags & RULE_OPTIONAL) ||
            ((grant->entry.flags & RULE_BEST_EFFORT) && strlen(grant->path) > tree_length);
        if (!lapses)
            probe->grants[kept++] = *grant;
    }
    if (kept == grants.count)
        return false;
    grants.count = kept;
    const struct path_verdict verdict = match_path(&grants, chain_of(probe, probe->depth));
    return rights_of(&verdict) & RIGHT_HOST_WRITE;
}

static const struct hit *source_of(const struct probe *probe, enum side side,
                                   const struct grant *grant)
{
    return grant == NULL ? NULL : probe->sources[side][grant - probe->grants];
}

struct ruling probe_decide(struct probe *probe, enum side side, bool found)
{
    struct ruling ruling = {0};
    struct grants grants = {probe->grants, 0,
                            policy_setting(&probe->pass->bundles[side]->policy, SETTING_RUN_ANY)};
    for (const struct hit *hit = probe->hits; hit < probe->hits + probe->hit_count; hit++) {
        const struct entry *entry = hit->entry;
        if (entry->side != side ||
            (!found && entry->command != NULL && entry->rule.kind == PATH_RUN))
            continue;
        probe->sources[side][grants.count] = hit;
        probe->grants[grants.count++] =
            (struct grant){.path = chain_of(probe, hit->depth), .entry = entry->rule};
        if (entry->rule.kind == PATH_WRITE)
            ruling.write = hit;
    }
    if (grants.count == 0)
        return ruling;

    const struct path_verdict verdict = match_path(&grants, chain_of(probe, probe->depth));
    ruling.rights = rights_of(&verdict);
    ruling.tree = source_of(probe, side, verdict.tree);
    ruling.code = source_of(probe, side, verdict.run != NULL ? verdict.run : verdict.load);
    ruling.deny_run = source_of(probe, side, verdict.deny_run);
    ruling.protect = source_of(probe, side, verdict.protect);
    ruling.hide = source_of(probe, side, verdict.hide);
    if (ruling.write != NULL && verdict.tree != NULL && !(ruling.rights & RIGHT_CREATE) &&
        is_creatable(probe, grants, verdict.tree))
        ruling.rights |= RIGHT_CREATE;
    return ruling;
}
