/* This file puts a run's parameters, and what it used in all, to the policy. */
#include <stdlib.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/quantity.h"
#include "compiler/review/replay/steps.h"

static const char *decoded(const struct step *step, const char *key)
{
    return log_text_decoded(step->arena, text_in(step->record, key));
}

/* A path from the run's command line, made absolute by its words alone; or "". */
static const char *absolute(const struct step *step, const char *given)
{
    const bool is_in_home = given[0] == '~' && (given[1] == '/' || given[1] == '\0');
    const char *start = *given == '/' ? "/" : decoded(step, is_in_home ? "home" : "directory");
    if (*start != '/')
        return "";
    char *rest = arena_format(step->arena, "%s/%s", start, given + is_in_home);
    char *const path = arena_alloc(step->arena, strlen(rest) + 2, 1);
    char *end = path;
    for (const char *name; (name = strsep(&rest, "/")) != NULL;) {
        if (strcmp(name, "..") == 0 && end > path)
            *(end = strrchr(path, '/')) = '\0';
        else if (*name != '\0' && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
            end = stpcpy(stpcpy(end, "/"), name);
    }
    return end == path ? "/" : path;
}

static const char *value_given(const struct step *step, const char *name)
{
    const size_t length = strlen(name);
    EACH_VALUE(set, member_of(step->record, "set"))
        if (strncmp(set->text, name, length) == 0 && set->text[length] == '=')
            return log_text_decoded(step->arena, set->text + length + 1);
    return NULL;
}

static void refuse_launch(const struct step *step, origin_id origin, const char *action)
{
    if (step->run->is_selected)
        step_report(step, &(struct decision){VERDICT_DENY, origin, NULL}, action);
}

static bool is_in_bounds(const struct step *step, const struct param *param, const char *path)
{
    char *rest = arena_format(step->arena, "%s", policy_text(step->policy, param->under));
    const bool is_bounded = *rest != '\0';
    for (const char *item; (item = strsep(&rest, "\n")) != NULL && *item != '\0';) {
        const char *bound = absolute(step, item);
        FREEING char *const real = *bound == '\0' ? NULL : realpath(bound, NULL);
        if (*bound == '\0' || path_within(path, bound) || (real != NULL && path_within(path, real)))
            return true;
    }
    return !is_bounded;
}

/* Records have paths free of symlinks. This host can tell where those in a root led. */
static void add_root(const struct step *step, const struct param *param, const char *path)
{
    FREEING char *const real = realpath(path, NULL);
    run_roots_add(&step->run->roots, &step->replay->paths, param, path);
    if (real != NULL && strcmp(real, path) != 0)
        run_roots_add(&step->run->roots, &step->replay->paths, param, real);
    if (param != NULL && !is_in_bounds(step, param, path) &&
        (real == NULL || !is_in_bounds(step, param, real)))
        refuse_launch(step, param->origin,
                      arena_format(step->arena, "launch with %s=%s",
                                   policy_text(step->policy, param->name), path));
}

static void place_param(const struct step *step, const struct param *param)
{
    const char *name = policy_text(step->policy, param->name);
    const char *fallback = policy_text(step->policy, param->fallback);
    const char *given = value_given(step, name);
    if (given == NULL && *fallback == '\0') {
        refuse_launch(step, param->origin,
                      arena_format(step->arena, "launch without --set %s", name));
        return;
    }
    if (given == NULL && param_variable(step->policy, param) == NULL)
        given = strcmp(fallback, "cwd") == 0 ? "." : fallback;
    const char *path = given == NULL ? "" : absolute(step, given);
    if (*path == '\0')
        step->run->roots.lacks_param = true;
    else
        add_root(step, param, path);
}

void replay_start(const struct step *step)
{
    struct replayed_run *run = step->run;
    const char *home = absolute(step, "~");
    run_roots_free(&run->roots);
    run->has_start = true;
    run->is_traced = has_type(step->record, "trace", VALUE_TRUE);
    run->roots.lacks_home = *home == '\0';
    if (*home != '\0')
        add_root(step, NULL, home);
    FOR_EACH(param, step->policy->params)
        place_param(step, param);
    EACH_VALUE(set, member_of(step->record, "set")) {
        const char *name = arena_copy(step->arena, set->text, strcspn(set->text, "="));
        if (param_named(step->policy, name) == NULL)
            refuse_launch(step, ORIGIN_BASELINE,
                          arena_format(step->arena, "launch with --set %s", name));
    }
    EACH_VALUE(note, member_of(step->record, "notes"))
        run->lacks_connections |= has_suffix(note->text, "connections are not recorded");
}

/* Returns NULL if the record does not have it. */
static const struct value *amount_used(const struct value *record, enum limit_kind kind)
{
    static const char *const keys[LIMIT_KINDS] = {
        [LIMIT_TIME] = "wall_ms", [LIMIT_CPU_TIME] = "cpu_ms", [LIMIT_MEMORY] = "peak_memory"};
    const struct value *amount =
        keys[kind] != NULL
            ? member_of(member_of(record, "usage"), keys[kind])
            : member_of(member_of(member_of(record, "limits"), limit_formats[kind].name), "used");
    return amount != NULL && amount->type == VALUE_INTEGER ? amount : NULL;
}

static void check_limit(const struct step *step, const struct limit *limit)
{
    const char *name = limit_formats[limit->kind].name;
    const struct value *before = member_of(member_of(step->record, "limits"), name);
    const struct value *used = amount_used(step->record, (enum limit_kind)limit->kind);
    if (before != NULL && number_in(before, "limit") <= limit->value)
        return; /* it is no tighter than the one that the run had */
    const bool is_over = used != NULL && used->number > limit->value;
    /* A cgroup's peak includes the page cache, which would have given way. */
    const bool has_cache = limit->kind == LIMIT_MEMORY &&
                           has_text(member_of(step->record, "usage"), "peak_memory_of", "cgroup");
    const bool is_one_process = limit->kind == LIMIT_MEMORY && !has_cache;
    if (is_over && !has_cache)
        step_report(step, &(struct decision){VERDICT_DENY, limit->origin, NULL},
                    arena_format(step->arena, "go beyond the limit on %s", name));
    else if (used == NULL || is_over || is_one_process)
        findings_add(&step->replay->findings, FINDING_UNKNOWN,
                     (struct finding){"A run's records do not say whether it would have kept to a "
                                      "new or tighter limit",
                                      limit->origin, .count = 1});
}

/* A limit on a rate slows a run, and refuses nothing. */
void replay_exit(const struct step *step)
{
    FOR_EACH(limit, step->policy->limits)
        if (limit->kind != LIMIT_CPU && limit->kind != LIMIT_DISK_IO &&
            limit->kind != LIMIT_BANDWIDTH)
            check_limit(step, limit);
}
