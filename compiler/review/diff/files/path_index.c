/*
 * This file builds the index of both sides' path rules, and marks the rules that only one side has.
 */
#include "compiler/review/diff/files/path_index.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/order.h"
#include "compiler/base/text.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/path_syntax.h"

struct builder {
    const struct pass *pass;
    struct arena *arena;
    struct index index;
    TABLE(struct entry) entries;
    TABLE(char *) names; /* of the parameters, sorted, as `$NAME` */
    bool malformed;      /* only a bundle that no compiler made can be */
};

bool name_fits(const char *pattern, const char *name)
{
    const char *star = strchr(pattern, '*');
    if (star == NULL)
        return strcmp(pattern, name) == 0;
    return strlen(name) + 1 >= strlen(pattern) &&
           strncmp(pattern, name, (size_t)(star - pattern)) == 0 && has_suffix(name, star + 1);
}

/* Where the child of that name is, or would go. */
static size_t child_position(const struct node *node, const char *name)
{
    size_t low = 0;
    for (size_t high = node->children.count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(node->children.items[middle]->name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct node *node_child(const struct node *node, const char *name)
{
    const size_t at = child_position(node, name);
    const struct node *child = at < node->children.count ? node->children.items[at] : NULL;
    return child != NULL && strcmp(child->name, name) == 0 ? child : NULL;
}

static struct node *add_child(struct arena *arena, struct node *node, const char *name)
{
    struct node *child = (struct node *)node_child(node, name);
    if (child != NULL)
        return child;
    const size_t at = child_position(node, name);
    child = arena_alloc(arena, 1, sizeof(*child));
    child->name = name;
    *APPEND(arena, node->children) = child;
    struct node **children = (struct node **)node->children.items;
    memmove(&children[at + 1], &children[at], (node->children.count - 1 - at) * sizeof(child));
    children[at] = child;
    return child;
}

static struct node *add_point(struct arena *arena, struct node *node, phrase names)
{
    FOR_EACH(name, names)
        node = add_child(arena, node, *name);
    node->is_point = true;
    return node;
}

static phrase split(struct builder *builder, const char *path)
{
    phrase names = {0};
    for (size_t length = 0; *(path += strspn(path, "/")) != '\0'; path += length) {
        length = strcspn(path, "/");
        builder->malformed |= length > NAME_MAX || names.count > MAX_PATH_DEPTH;
        *APPEND(builder->arena, names) = arena_copy(builder->arena, path, length);
    }
    return names;
}

/* Takes the root off the start of `*path`. */
static size_t take_root(struct builder *builder, const char **path)
{
    const size_t length = strcspn(*path, "/");
    const char *name = arena_copy(builder->arena, *path, length);
    *path += strcmp(*path, "/") == 0 ? 1 : length;
    if (name[0] != '$')
        return name[0] == '~' ? ROOT_HOME : ROOT_ABSOLUTE;
    const char *const *found = builder->names.count == 0
                                   ? NULL
                                   : bsearch(&name, builder->names.items, builder->names.count,
                                             sizeof(name), compare_texts_at);
    builder->malformed |= found == NULL;
    return found == NULL ? ROOT_ABSOLUTE : FIRST_PARAM + (size_t)(found - builder->names.items);
}

/* Only launches that the new side accepts matter, so its bounds hold where it has the parameter. */
static void add_param(struct builder *builder, struct root *root)
{
    const struct pass *pass = builder->pass;
    const struct param *old = param_named(pass->old, root->name + 1);
    const struct param *new = param_named(pass->new, root->name + 1);
    root->shared = old != NULL && new != NULL;
    builder->malformed |= old == NULL && new == NULL;
    const char *under = new != NULL   ? policy_text(pass->new, new->under)
                        : old != NULL ? policy_text(pass->old, old->under)
                                      : "";
    char *rest = arena_format(builder->arena, "%s", under);
    for (const char *path; (path = strsep(&rest, "\n")) != NULL && *path != '\0';) {
        struct bound bound = {.root = take_root(builder, &path)};
        bound.names = split(builder, path);
        builder->malformed |= bound.root >= FIRST_PARAM;
        add_point(builder->arena, &builder->index.roots[bound.root].top, bound.names)->is_bound =
            true;
        root->in_home |= bound.root == ROOT_HOME;
        builder->index.in_home |= root->in_home;
        *APPEND(builder->arena, root->bounds) = bound;
    }
}

static void add_roots(struct builder *builder)
{
    const struct pass *pass = builder->pass;
    struct arena *arena = builder->arena;
    FOR_EACH(param, pass->new->params)
        *APPEND(arena, builder->names) =
            arena_format(arena, "$%s", policy_text(pass->new, param->name));
    FOR_EACH(param, pass->old->params)
        if (param_named(pass->new, policy_text(pass->old, param->name)) == NULL)
            *APPEND(arena, builder->names) =
                arena_format(arena, "$%s", policy_text(pass->old, param->name));
    if (builder->names.count > 0)
        qsort((void *)builder->names.items, builder->names.count, sizeof(char *), compare_texts_at);

    struct index *index = &builder->index;
    index->root_count = FIRST_PARAM + builder->names.count;
    index->roots = arena_alloc(arena, index->root_count, sizeof(*index->roots));
    index->roots[ROOT_ABSOLUTE] =
        (struct root){"", {.is_point = true, .is_bound = true}, .shared = true};
    index->roots[ROOT_HOME] = (struct root){"~", .shared = true};
    for (size_t i = FIRST_PARAM; i < index->root_count; i++) {
        index->roots[i].name = builder->names.items[i - FIRST_PARAM];
        add_param(builder, &index->roots[i]);
    }
}

static void add_entry(struct builder *builder, struct entry entry, const char *path)
{
    entry.root = take_root(builder, &path);
    const char *star = strchr(path, '*');
    const char *slash = star == NULL ? NULL : memrchr(path, '/', (size_t)(star - path));
    entry.wildcard = slash != NULL ? slash : strchr(path, '\0');
    entry.directory = arena_copy(builder->arena, path, (size_t)(entry.wildcard - path));
    entry.deep = has_prefix(entry.wildcard, "/**/");
    entry.pattern = split(builder, entry.wildcard + (entry.deep ? strlen("/**") : 0));
    builder->malformed |= entry.deep && entry.pattern.count == 0;
    builder->malformed |= split(builder, path).count > MAX_PATH_DEPTH + 1;
    /* Nothing is uncovered where one of these is missing. */
    if (!kind_is_read_only_tree(entry.rule.kind))
        entry.rule.flags &= ~(uint32_t)RULE_OPTIONAL;
    *APPEND(builder->arena, builder->entries) = entry;
}

static void add_side(struct builder *builder, enum side side)
{
    const struct bundle *bundle = builder->pass->bundles[side];
    FOR_EACH(rule, bundle->mounts) {
        const char *path = policy_text(&bundle->policy, rule->path);
        struct entry entry = {.rule = *rule, .side = side};
        if (rule->kind == MOUNT_LOADER || rule->kind == PATH_CHECKOUT)
            continue;
        if (strchr("/~$", path[0]) != NULL) {
            add_entry(builder, entry, path);
            continue;
        }
        entry.command = path;
        FOR_EACH(search, bundle->policy.search) {
            const char *directory = policy_text(&bundle->policy, search->path);
            add_entry(builder, entry,
                      arena_format(builder->arena, "%s/%s",
                                   strcmp(directory, "/") == 0 ? "" : directory, path));
        }
    }
}

static int compare_rules(const struct entry *a, const struct entry *b)
{
    const int order =
        a->root != b->root ? ORDER(a->root, b->root) : strcmp(a->directory, b->directory);
    return order != 0
               ? order
               : FIRST_ORDER(strcmp(a->wildcard, b->wildcard), ORDER(a->rule.kind, b->rule.kind),
                             ORDER(a->rule.flags, b->rule.flags), ORDER(a->rule.size, b->rule.size),
                             ORDER(a->command != NULL, b->command != NULL));
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left;
    const struct entry *b = right;
    return FIRST_ORDER(compare_rules(a, b), ORDER(a->side, b->side));
}

static void mark_changes(struct index *index)
{
    if (index->entry_count > 0)
        qsort(index->entries, index->entry_count, sizeof(*index->entries), compare_entries);
    for (size_t first = 0, end = 0; first < index->entry_count; first = end) {
        while (end < index->entry_count &&
               compare_rules(&index->entries[first], &index->entries[end]) == 0)
            end++;
        const bool changed = index->entries[first].side == index->entries[end - 1].side;
        for (size_t i = first; i < end; i++)
            index->entries[i].changed = changed;
        index->changed |= changed;
    }
}

/* In the place of a `*`, the name must not complete what any rule spells or any other `*` asks. */
static bool is_unheard_of(const struct builder *builder, const char *name)
{
    const char ends[] = {name[0], name[strlen(name) - 1], '\0'};
    FOR_EACH(entry, builder->entries)
        if (strstr(entry->directory, name) != NULL || strpbrk(entry->wildcard, ends) != NULL)
            return false;
    for (size_t i = 0; i < builder->index.root_count; i++)
        FOR_EACH(bound, builder->index.roots[i].bounds)
            FOR_EACH(part, bound->names)
                if (strstr(*part, name) != NULL)
                    return false;
    return true;
}

static const char *find_other(const struct builder *builder)
{
    static const char *const names[] = {"other",   "xyz",     "Other0", "_other_",
                                        "9other9", "@other@", "%other%"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (is_unheard_of(builder, names[i]))
            return names[i];
    return NULL;
}

/* A wildcard's most general match is a point, and with `**` so is one a directory further down. */
static void add_matches(const struct builder *builder, struct node *node, const struct entry *entry)
{
    struct arena *arena = builder->arena;
    phrase names = {0};
    FOR_EACH(name, entry->pattern) {
        const char *star = strchr(*name, '*');
        *APPEND(arena, names) = star == NULL ? *name
                                             : arena_format(arena, "%.*s%s%s", (int)(star - *name),
                                                            *name, builder->index.other, star + 1);
    }
    add_point(arena, node, names);
    if (entry->deep)
        add_point(arena, add_child(arena, node, builder->index.other), names);
}

struct index index_build(const struct pass *pass)
{
    struct builder builder = {.pass = pass, .arena = pass->arena};
    struct index *index = &builder.index;
    add_roots(&builder);
    add_side(&builder, OLD);
    add_side(&builder, NEW);
    index->entries = (struct entry *)builder.entries.items;
    index->entry_count = builder.entries.count;
    mark_changes(index);
    index->other = find_other(&builder);
    for (size_t i = 0; index->other != NULL && i < index->entry_count; i++) {
        struct entry *entry = &index->entries[i];
        struct node *node = add_point(pass->arena, &index->roots[entry->root].top,
                                      split(&builder, entry->directory));
        *APPEND(pass->arena, node->entries) = entry;
        add_matches(&builder, node, entry);
    }
    if (builder.malformed)
        index->other = NULL;
    return *index;
}
