/*
 * This file finds which of several files are used by the others. It checks a module by compiling a
 * made-up policy that uses it, and that declares the parameters which the module lacks.
 */
#include "compiler/review/policy_files.h"

#include <string.h>
#include <unistd.h>

#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/front/load/locate.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"

static bool uses(const struct compilation *user, const struct compilation *used)
{
    if (used->units.list.count == 0)
        return false;
    FOR_EACH(unit, user->units.list)
        if (unit->use != NULL && same_file(&unit->status, &used->units.list.items->status))
            return true;
    return false;
}

policy_files policy_files_compile(struct arena *arena, char *const *paths, size_t count)
{
    struct policy_file *files = arena_alloc(arena, count, sizeof(*files));
    for (size_t i = 0; i < count; i++)
        files[i] =
            (struct policy_file){paths[i], compile_file(arena, paths[i], ARCH_NATIVE), false};
    /* Files that use each other are an error, which must be reported for one of them. */
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < count && !files[i].is_used; j++)
            files[i].is_used = uses(files[j].compilation, files[i].compilation) &&
                               !uses(files[i].compilation, files[j].compilation);
    return (policy_files){files, count};
}

bool names_standard_module(const char *path)
{
    return has_prefix(path, "std/") && !has_suffix(path, ".ambit") && access(path, F_OK) != 0;
}

static bool is_listed(text_list names, const char *name)
{
    FOR_EACH(listed, names)
        if (strcmp(*listed, name) == 0)
            return true;
    return false;
}

static text_list declared_params(struct arena *arena, struct units units)
{
    text_list names = {0};
    FOR_EACH(unit, units.list)
        FOR_EACH(rule, unit->tree->rules)
            FOR_EACH(word, rule->items.list)
                if (rule->kind == SYNTAX_PARAM)
                    *APPEND(arena, names) = (*word)->text;
    return names;
}

/* `$HOME` is left undeclared, since it is a mistake for `~`. */
static void declare_params(struct buffer *policy, struct units units)
{
    struct arena *arena = policy->arena;
    text_list known = declared_params(arena, units);
    *APPEND(arena, known) = "HOME";
    FOR_EACH(unit, units.list)
        for (const struct token *word = unit->tree->tokens; word != NULL; word = word->next)
            for (const char *at = word->text; (at = strchr(at, '$')) != NULL; at++) {
                const char *name = NULL;
                if (reference_length(arena, at, &name) == 0 || is_listed(known, name))
                    continue;
                *APPEND(arena, known) = name;
                buffer_add(policy, arena_format(arena, "param %s\n", word_quoted(arena, name)));
            }
}

/* A limit, a parameter's use, or the grant that a rule narrows may all come from the policy. */
static bool depends_on_user(const struct diagnostic *diagnostic)
{
    const char *id = diagnostic->warning != NULL ? diagnostic->warning->id : "";
    return strcmp(id, "missing-limit") == 0 || strcmp(id, "unused-param") == 0 ||
           (strcmp(id, "no-effect") == 0 &&
            strstr(diagnostic->problem.message, "` has no effect: no ") != NULL);
}

struct diagnostics module_check(struct arena *arena, const char *path)
{
    const bool is_standard = names_standard_module(path);
    struct diagnostics found = {.arena = arena};
    if (!is_standard && (load_tree(path, &found) == NULL || found.errors > 0))
        return found;

    const size_t start = is_standard ? 0 : directory_length(path);
    const char *name = arena_format(arena, "%.*s(a policy that uses it)", (int)start, path);
    struct buffer policy = {.arena = arena};
    buffer_add(&policy, arena_format(arena, "ambit 1\nuse %s\n",
                                     is_standard ? word_spelling(arena, path)
                                                 : word_quoted(arena, path + start)));
    struct diagnostics unused = {.arena = arena};
    declare_params(&policy, load_policy(name, policy.bytes.items, policy.bytes.count, &unused));
    const struct compilation *result =
        compile_text(arena, name, policy.bytes.items, policy.bytes.count, ARCH_NATIVE);
    FOR_EACH(diagnostic, result->diagnostics.list)
        if (!depends_on_user(diagnostic))
            diagnostics_add(&found, diagnostic->span, &diagnostic->problem, diagnostic->warning);
    return found;
}
