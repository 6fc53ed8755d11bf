/* This file decides recorded commands, with their guards, and traced reads and writes. */
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/review/replay/steps.h"
#include "enforcer/lib/match/guard.h"
#include "enforcer/services/plan/backing.h"

static struct path_verdict verdict_on(const struct step *step, const char *path)
{
    return recorded_verdict(&step->replay->paths, step->arena, &step->run->roots, path);
}

static struct decision refused_by(const struct grant *denial)
{
    return (struct decision){VERDICT_DENY, denial == NULL ? ORIGIN_BASELINE : denial->entry.origin,
                             NULL};
}

/* A path that a root allowed cannot be placed if the log does not say where that root was. */
static bool lacks_root(const struct step *step, const struct decision *decision)
{
    const struct run_roots *roots = &step->run->roots;
    if (decision->verdict != VERDICT_DENY || decision->origin != ORIGIN_BASELINE ||
        !((roots->lacks_param && strchr(step->recorded_rule, '$') != NULL) ||
          (roots->lacks_home && strchr(step->recorded_rule, '~') != NULL)))
        return false;
    step_cannot_tell(step, "A path lay in a parameter or a home directory that the log does not "
                           "locate");
    return true;
}

/* Scratch space at the same place would not hold the host's file that the run had. */
static bool has_lost_the_file(const struct step *step, const struct path_verdict *verdict)
{
    return backing_of(verdict) == BACKING_SCRATCH && step->was_allowed &&
           !has_prefix(step->recorded_rule, "scratch ") &&
           !has_prefix(step->recorded_rule, "keep ");
}

/* The rule that would grant the path, unless a policy would take the path for more than itself. */
static const char *rule_for(const struct step *step, const char *keyword, const char *path)
{
    const char *text = path_from_root(step->arena, &step->run->roots, path);
    if (strpbrk(path, "$?[{") != NULL ||
        path_parse(step->arena, text, MAY_HAVE_PARAM, &text) != NULL)
        return NULL;
    const char *word = word_proposed(step->arena, text);
    return word == NULL ? NULL : arena_format(step->arena, "%s %s", keyword, word);
}

/* What a `checkout` rule lets be written there depends on the content, which no record has. */
static bool is_left_to_checkout(const struct step *step, const char *path)
{
    if (!bundle_has_mount(step->replay->host_view->bundle, PATH_CHECKOUT, 0) ||
        (strstr(path, "/.git/") == NULL && !has_suffix(path, "/.git")))
        return false;
    step_cannot_tell(step, "A write went to a git directory, where `checkout` judges its content");
    return true;
}

void replay_file(const struct step *step)
{
    const char *event = text_in(step->record, "event");
    const char *path = log_text_decoded(step->arena, text_in(step->record, "path"));
    const bool writes = strcmp(event, "write") == 0;
    if (*path != '/' || (step->was_allowed && *step->recorded_rule == '\0'))
        return; /* the baseline's own files */
    const struct path_verdict verdict = verdict_on(step, path);
    struct decision decision =
        refused_by(verdict.hide == NULL && writes ? verdict.protect : verdict.hide);
    if ((writes ? verdict.writable : verdict.readable) && !has_lost_the_file(step, &verdict))
        decision = (struct decision){VERDICT_ALLOW, verdict.tree->entry.origin, NULL};
    if (writes && decision.verdict == VERDICT_ALLOW && is_left_to_checkout(step, path))
        return;
    if (lacks_root(step, &decision) || !step_differs(step, &decision))
        return;
    if (decision.origin == ORIGIN_BASELINE && !writes && !path_within(path, "/dev"))
        decision.remedy = rule_for(step, event, path);
    step_report(step, &decision,
                arena_format(step->arena, "%s %s", event,
                             path_from_root(step->arena, &step->run->roots, path)));
}

/* The bare name by which a rule allowed the command then, or "". */
static const char *recorded_name(const struct step *step)
{
    if (!has_prefix(step->recorded_rule, "run ") || !step->was_allowed)
        return "";
    const char *word = step->recorded_rule + strlen("run ");
    const char *name = arena_copy(step->arena, word, strcspn(word, " "));
    return *name != '\0' && is_command_name(name) ? name : "";
}

/*
 * A name leads to different files on different hosts, as `python3` does. So a rule with the name
 * that allowed the command then allows it now, wherever that name leads here.
 */
static struct decision decide_program(const struct step *step, const char *file, const char *name)
{
    const struct path_verdict verdict = verdict_on(step, file);
    const struct path_rule *denial =
        *name == '\0' ? NULL : rule_on_path(step->policy, name, KIND(DENY_RUN));
    const struct path_rule *named =
        *name == '\0' ? NULL : rule_on_path(step->policy, name, KIND(RUN));
    if (verdict.hide != NULL || verdict.deny_run != NULL)
        return refused_by(verdict.hide != NULL ? verdict.hide : verdict.deny_run);
    if (denial != NULL)
        return (struct decision){VERDICT_DENY, denial->origin, NULL};
    if (named != NULL)
        step->replay->is_used[named->origin] = true;
    if (!verdict.runnable && named == NULL)
        return refused_by(NULL);
    if (!verdict.runnable)
        return (struct decision){named->flags & RULE_ASK ? VERDICT_ASK : VERDICT_ALLOW,
                                 named->origin, NULL};
    step->replay->is_used[verdict.tree->entry.origin] = true;
    const origin_id question = path_run_question(step->policy, &verdict);
    if (question != ORIGIN_BASELINE)
        return (struct decision){VERDICT_ASK, question, NULL};
    const struct grant *grant = verdict.plain_run != NULL ? verdict.plain_run : verdict.run;
    return (struct decision){
        VERDICT_ALLOW,
        grant != NULL ? grant->entry.origin : step->replay->paths.grants.run_any->origin, NULL};
}

static bool stands_on(const struct step *step, const struct guard *guard, const char *file,
                      const char *name)
{
    const char *command = policy_text(step->policy, guard->command);
    if (strcmp(command, name) == 0 || strcmp(command, path_last_component(file)) == 0)
        return true;
    FOR_EACH(guarded, step->replay->host_view->view.guarded) {
        if (guarded->guard != guard)
            continue;
        if (path_within(recorded_source(&step->replay->paths, step->arena, file), guarded->path))
            return true;
        FOR_EACH(root, step->run->roots.list) {
            const char *spelling = path_in_view(step->arena, root, file);
            if (spelling != NULL && path_within(spelling, guarded->path))
                return true;
        }
    }
    return false;
}

/* Without the command's own name, and with NULL at the end. */
static const char *const *arguments_of(const struct step *step)
{
    const struct value *words = member_of(step->record, "arguments");
    const char **list = arena_alloc(step->arena, words->extent + 1, sizeof(*list));
    size_t count = 0;
    EACH_VALUE(word, words)
        list[count++] = log_text_decoded(step->arena, word->text);
    return list + 1;
}

static void apply_guard(const struct step *step, const struct guard *guard,
                        struct decision *decision)
{
    if (guard->kind == GUARD_TOTAL && !step_charge(step, guard->origin, guard->count))
        *decision = (struct decision){VERDICT_DENY, guard->origin, NULL};
    if (guard->kind == GUARD_TOTAL || guard->kind == GUARD_RATE)
        return;
    if (member_of(step->record, "arguments") == NULL || number_in(step->record, "omitted_bytes"))
        step_cannot_tell(step, "A guard applies to a command whose arguments were cut or merged");
    else if (guard_objects(step->policy, guard, arguments_of(step)))
        *decision = (struct decision){guard->kind == GUARD_ASK ? VERDICT_ASK : VERDICT_DENY,
                                      guard->origin, NULL};
}

static const char *action_of(const struct step *step, const char *file, bool with_arguments)
{
    struct buffer line = {.arena = step->arena};
    const struct value *words = with_arguments ? member_of(step->record, "arguments") : NULL;
    buffer_add(&line, "run ");
    buffer_add(&line, path_from_root(step->arena, &step->run->roots, file));
    EACH_VALUE(word, words) {
        buffer_add(&line, word == words + 1 ? "" : " ");
        buffer_add(&line, word == words + 1 ? "" : word->text);
    }
    return buffer_text(&line);
}

/* A script needs a grant for its interpreter too, and no record names that. */
static void check_interpreter(const struct step *step, const char *script)
{
    const char *interpreter = recorded_interpreter(&step->replay->paths, script);
    if (interpreter == NULL)
        return;
    struct decision decision = decide_program(step, interpreter, "");
    if (!step_differs(step, &decision) || !step->was_allowed)
        return;
    decision.remedy = rule_for(step, "run", interpreter);
    step_report(step, &decision,
                arena_format(step->arena, "%s, the interpreter of %s",
                             action_of(step, interpreter, false),
                             path_from_root(step->arena, &step->run->roots, script)));
}

void replay_command(const struct step *step)
{
    const char *file = log_text_decoded(step->arena, text_in(step->record, "file"));
    const char *name = recorded_name(step);
    if (*file != '/') {
        step_cannot_tell(step, "A command's file was not recorded");
        return;
    }
    if (step->was_allowed && *step->recorded_rule == '\0')
        return; /* the dynamic loader */
    struct decision decision = decide_program(step, file, name);
    const origin_id grant = decision.origin;
    if (decision.verdict != VERDICT_DENY) {
        step->replay->is_used[grant] = true;
        check_interpreter(step, file);
    }
    FOR_EACH(guard, step->policy->guards)
        if (decision.verdict != VERDICT_DENY && stands_on(step, guard, file, name))
            apply_guard(step, guard, &decision);
    if (lacks_root(step, &decision) || !step_differs(step, &decision))
        return;
    if (decision.origin == ORIGIN_BASELINE)
        decision.remedy = *name != '\0' && strcmp(name, "any") != 0
                              ? arena_format(step->arena, "run %s", name)
                              : rule_for(step, "run", file);
    step_report(step, &decision,
                action_of(step, file,
                          decision.origin != grant || has_text(step->record, "cause", "guard")));
}
