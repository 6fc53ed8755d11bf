/*
 * This file reads and parses a policy and each file that it uses, within the limits on size, depth
 * and number of rules.
 */
#include "compiler/front/load/load_policy.h"

#include <string.h>

#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/front/load/locate.h"

struct loader {
    struct arena *arena;
    struct diagnostics *diagnostics;
    const char *directory; /* of the top policy: empty, or ends in a slash */
    struct units units;
    size_t size;
    size_t rules;
    bool stopped; /* a limit was passed */
};

/* A `use` item that is being followed. */
struct inclusion {
    struct unit unit;
    struct source source;
};

static const struct tree *parse_source(struct source source, struct diagnostics *diagnostics)
{
    struct source *kept = arena_alloc(diagnostics->arena, 1, sizeof(*kept));
    *kept = source;
    return tree_parse(kept, diagnostics);
}

static void check_header(const struct tree *tree, struct diagnostics *diagnostics)
{
    const struct token *first = tree->tokens;
    while (first != NULL && !first->starts_rule)
        first = first->next;
    if (first != NULL && !token_is(first, "ambit"))
        ERROR_AT(diagnostics, first->span, "add the line `ambit 1` above this one",
                 "a policy must start with `ambit 1`");

    FOR_EACH(rule, tree->rules) {
        if (rule->kind != SYNTAX_AMBIT || first == NULL)
            continue;
        const struct token *version = rule->items.list.items[0];
        if (rule->span.offset != first->span.offset)
            ERROR_AT(diagnostics, rule->span, "remove this line",
                     "`ambit 1` comes once, as the first rule");
        else if (strcmp(version->text, "1") != 0)
            ERROR_AT(diagnostics, version->span, "this release reads `ambit 1`",
                     "unknown language version `%s`", version->text);
    }
}

static void count_rules(struct loader *loader, const struct tree *tree)
{
    FOR_EACH(rule, tree->rules) {
        loader->rules += rule->items.list.count;
        if (loader->rules > MAX_RULES) {
            ERROR_AT(loader->diagnostics, rule->span, "each item of a list counts as a rule",
                     "the policy has more than the limit of %d rules", MAX_RULES);
            loader->stopped = true;
            return;
        }
    }
}

static const char *read_source(struct arena *arena, struct source *source, struct stat *status)
{
    struct file file = {0};
    const char *fault = file_read(arena, source->path, MAX_POLICY_SIZE, &file);
    source->text = file.bytes;
    source->size = file.size;
    *status = file.status;
    return fault;
}

static const struct problem *read_used_file(struct arena *arena, const char *written,
                                            struct inclusion *inclusion)
{
    const char *fault = read_source(arena, &inclusion->source, &inclusion->unit.status);
    if (fault == NULL)
        return NULL;
    return problem_new(arena, locate_hint(arena, written), "cannot read `%s`: %s",
                       inclusion->source.path, fault);
}

static bool is_same_source(const struct source *a, const struct source *b)
{
    return a->built_in == b->built_in && strcmp(a->name, b->name) == 0;
}

/* Walks up the `use` chain. Comparing the files too catches a loop that runs through a symlink. */
static const struct problem *check_chain(const struct loader *loader,
                                         const struct inclusion *inclusion)
{
    const struct stat *status = &inclusion->unit.status;
    size_t depth = 0;
    for (const struct unit *unit = &inclusion->unit; unit->use != NULL;) {
        unit = &loader->units.list.items[unit->parent];
        if (is_same_source(unit->tree->source, &inclusion->source) ||
            (status->st_ino != 0 && same_file(status, &unit->status)))
            return problem_new(loader->arena, "move the shared rules to a file of their own",
                               "this `use` makes a loop: `%s` ends up using itself",
                               unit->tree->source->path);
        if (++depth > MAX_USE_DEPTH)
            return problem_new(loader->arena, NULL, "`use` nests deeper than the limit of %d",
                               MAX_USE_DEPTH);
    }
    return NULL;
}

static bool is_loaded(const struct loader *loader, const struct source *source)
{
    FOR_EACH(unit, loader->units.list)
        if (is_same_source(unit->tree->source, source))
            return true;
    return false;
}

/* A file counts once it has been read, even if it is then refused: that bounds the work. */
static const struct problem *add_to_totals(struct loader *loader, const struct source *source)
{
    loader->size += source->size;
    loader->stopped = true;
    if (loader->units.list.count >= MAX_FILES)
        return problem_new(loader->arena, NULL, "the policy uses more than the limit of %d files",
                           MAX_FILES);
    if (loader->size > MAX_POLICY_SIZE)
        return problem_new(loader->arena, NULL,
                           "the policy's files together are larger than the limit of %d MiB",
                           MAX_POLICY_SIZE >> 20);
    loader->stopped = false;
    return NULL;
}

/* Leaves `source.text` NULL if the file has been loaded before. */
static const struct problem *fetch(struct loader *loader, struct inclusion *inclusion)
{
    const char *written = inclusion->unit.item->text;
    const char *from = loader->units.list.items[inclusion->unit.parent].tree->source->name;
    struct source *source = &inclusion->source;
    const struct problem *problem =
        locate_source(loader->arena, loader->directory, from, written, source);
    if (problem != NULL)
        return problem;
    if (is_loaded(loader, source)) {
        source->text = NULL;
        return check_chain(loader, inclusion);
    }
    if (!source->built_in)
        problem = read_used_file(loader->arena, written, inclusion);
    if (problem == NULL)
        problem = add_to_totals(loader, source);
    return problem != NULL ? problem : check_chain(loader, inclusion);
}

static const struct tree *add_unit(struct loader *loader, struct inclusion inclusion)
{
    inclusion.source.order = loader->units.list.count;
    const struct tree *tree = parse_source(inclusion.source, loader->diagnostics);
    inclusion.unit.tree = tree;
    *APPEND(loader->arena, loader->units.list) = inclusion.unit;
    loader->units.incomplete |= tree->lacks_declarations;
    check_header(tree, loader->diagnostics);
    count_rules(loader, tree);
    return tree;
}

/* Depth first, so that a loop always closes on the chain. */
static void load_unit(struct loader *loader, struct inclusion from)
{
    const struct tree *tree = add_unit(loader, from);
    FOR_EACH(rule, tree->rules) {
        if (rule->kind != SYNTAX_USE)
            continue;
        FOR_EACH(item, rule->items.list) {
            if (loader->stopped)
                return;
            struct inclusion next = {
                .unit = {.parent = tree->source->order, .use = rule, .item = *item},
                .source = {.name = ""}};
            const struct problem *problem = fetch(loader, &next);
            if (problem != NULL) {
                diagnostics_add(loader->diagnostics, (*item)->span, problem, NULL);
                loader->units.incomplete = true;
            } else if (next.source.text != NULL) {
                load_unit(loader, next);
            }
        }
    }
}

static bool names_image(const struct units *units)
{
    FOR_EACH(unit, units->list)
        FOR_EACH(rule, unit->tree->rules)
            if (rule->kind == SYNTAX_IMAGE)
                return true;
    return false;
}

/*
 * std/base must serve musl and /usr/local too under an image. It cannot grant that itself, since
 * every policy that uses it would become wider. The module counts as used by the same rule.
 */
static void load_image_libraries(struct loader *loader)
{
    struct inclusion next = {0};
    FOR_EACH(unit, loader->units.list)
        if (unit->tree->source->built_in && strcmp(unit->tree->source->name, "std/base") == 0)
            next.unit = (struct unit){.parent = unit->parent, .use = unit->use, .item = unit->item};
    if (next.unit.use != NULL && !loader->stopped && names_image(&loader->units) &&
        locate_source(loader->arena, "", "", "std/shared-libraries", &next.source) == NULL &&
        !is_loaded(loader, &next.source))
        load_unit(loader, next);
}

static bool read_top(const char *path, const char *text, size_t size, struct inclusion *top,
                     struct diagnostics *diagnostics)
{
    struct arena *arena = diagnostics->arena;
    const char *fault = NULL;
    path = arena_copy(arena, path, strlen(path));
    top->source =
        (struct source){.path = path, .name = path + directory_length(path), .size = size};
    if (text == NULL)
        fault = read_source(arena, &top->source, &top->unit.status);
    else if (size > MAX_POLICY_SIZE)
        fault = arena_format(arena, "it is larger than the limit of %d MiB", MAX_POLICY_SIZE >> 20);
    else
        top->source.text = arena_copy(arena, text, size);
    if (fault != NULL)
        ERROR_AT(diagnostics, span_of_file(arena, path), NULL, "cannot read the policy: %s", fault);
    return fault == NULL;
}

struct units load_policy(const char *path, const char *text, size_t size,
                         struct diagnostics *diagnostics)
{
    struct loader loader = {
        .arena = diagnostics->arena,
        .diagnostics = diagnostics,
        .directory = arena_copy(diagnostics->arena, path, directory_length(path)),
    };
    struct inclusion top = {0};
    if (!read_top(path, text, size, &top, diagnostics))
        return (struct units){0};
    loader.size = top.source.size;
    load_unit(&loader, top);
    load_image_libraries(&loader);
    return loader.stopped ? (struct units){0} : loader.units;
}

const struct tree *load_tree(const char *path, struct diagnostics *diagnostics)
{
    struct inclusion top = {0};
    return read_top(path, NULL, 0, &top, diagnostics) ? parse_source(top.source, diagnostics)
                                                      : NULL;
}
