/*
 * This file answers requests to run a command. It looks at the command's file and its guards, and
 * does the same for a script's interpreter.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/front/values/identifier.h"
#include "compiler/front/values/path_syntax.h"
#include "compiler/review/explain/if_present.h"
#include "compiler/review/explain/request_answer.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/guards.h"
#include "enforcer/services/plan/host_command.h"

enum {
    MOST_INTERPRETERS = 5 /* as in the kernel */
};

struct inquiry {
    struct answer *answer;
    struct guards guards;
    struct guard_matches matches;
    origin_id question; /* the first `run ... ask` rule on the way */
    int depth;
};

static bool examine(struct inquiry *inquiry, const struct resolved_path *resolved,
                    const char *const *arguments);

/* An installed file that may run comes first; then one that is visible; then any; then none. */
static int rank(struct host_view *host_view, const struct resolved_path *resolved)
{
    const struct path_verdict verdict = verdict_if_present(host_view, resolved);
    if (!S_ISREG(resolved->mode))
        return verdict.runnable ? 2 : verdict.deny_run != NULL;
    return verdict.runnable && (resolved->mode & 0111) ? 5 : 3 + verdict.readable;
}

static struct resolved_path look_up(struct host_view *host_view, const char *command)
{
    if (!is_command_name(command) || strchr(command, '/') != NULL || strcmp(command, ".") == 0)
        return host_view_walk(host_view, command);
    struct resolved_path best =
        roots_walk_rule(&host_view_resolve(host_view)->roots,
                        arena_format(host_view->arena, "/usr/bin/%s", command));
    int best_rank = 0;
    FOR_EACH(directory, host_view_resolve(host_view)->search) {
        const struct resolved_path resolved = walk(directory, command);
        const int found = rank(host_view, &resolved);
        if (found > best_rank) {
            best = resolved;
            best_rank = found;
        }
    }
    return best;
}

static struct program open_program(struct arena *arena, const struct resolved_path *resolved)
{
    struct program program = {.path = arena_format(arena, "%s", resolved->path)};
    /* No guard's file has this number, not even one that is missing too. */
    if (stat(resolved->path, &program.status) < 0)
        program.status = (struct stat){.st_ino = (ino_t)-1};
    CLOSING const int file =
        S_ISREG(resolved->mode) ? open(resolved->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (file < 0 || read(file, program.head, sizeof(program.head) - 1) < 0)
        program.head[0] = '\0';
    return program;
}

/* Whether a dynamic loader can start; or with a `path`, whether that file is such a loader. */
static bool has_loader(const struct grants *grants, const char *path)
{
    FOR_EACH(grant, *grants)
        if (grant->entry.kind == MOUNT_LOADER && (path == NULL || strcmp(grant->path, path) == 0) &&
            match_path(grants, grant->path).mappable)
            return true;
    return false;
}

/* A path that a running program names. */
static struct resolved_path find_named(const struct answer *answer, const char *path)
{
    const struct roots *roots = &answer->host_view->view.roots;
    return path[0] == '/' ? roots_walk_inside(roots, path) : roots_walk_argument(roots, path);
}

static bool examine_loaded(struct inquiry *inquiry, const char *const *arguments)
{
    struct answer *answer = inquiry->answer;
    answer_note(answer, "this is the dynamic loader, which starts only what may run");
    if (*arguments == NULL)
        return true;
    if (has_prefix(*arguments, "--") || strchr(*arguments, '/') == NULL) {
        answer->verdict = VERDICT_UNKNOWN;
        answer_note(answer, "ask about the program that it would start");
        return false;
    }
    const struct resolved_path resolved = find_named(answer, *arguments);
    return examine(inquiry, &resolved, arguments + 1);
}

/* `env` starts its operand only once it is running, so that does not change this verdict. */
static void mention_env(struct answer *answer, const char *name)
{
    const struct resolved_path resolved = look_up(answer->host_view, name);
    if (!verdict_if_present(answer->host_view, &resolved).runnable)
        answer_note(answer, "it will then fail, since `env` may not run %s", name);
}

static bool examine_script(struct inquiry *inquiry, struct program *script,
                           const char *const *arguments)
{
    struct answer *answer = inquiry->answer;
    struct arena *arena = answer->host_view->arena;
    char *line = script->head + 2;
    line[strcspn(line, "\n")] = '\0';
    line += strspn(line, " \t");
    const char *interpreter = strsep(&line, " \t");
    const char *operand = line == NULL ? "" : line + strspn(line, " \t");
    if (*interpreter == '\0')
        return true;

    text_list words = {0};
    if (*operand != '\0')
        *APPEND(arena, words) = operand;
    *APPEND(arena, words) = script->path;
    do {
        *APPEND(arena, words) = *arguments;
    } while (*arguments++ != NULL);

    const struct resolved_path resolved = find_named(answer, interpreter);
    answer_note(answer, "%s is a script, and its interpreter is %s",
                host_view_name(answer->host_view, script->path),
                host_view_name(answer->host_view, resolved.path));
    if (!examine(inquiry, &resolved, words.items))
        return false;
    if (has_suffix(interpreter, "/env") && *operand != '\0' && strpbrk(operand, " \t/$~") == NULL)
        mention_env(answer, operand);
    return true;
}

static void refuse(struct inquiry *inquiry, const struct resolved_path *resolved,
                   const struct path_verdict *verdict)
{
    struct answer *answer = inquiry->answer;
    const char *command = answer->request->subject;
    const char *word = word_proposed(answer->host_view->arena, command);
    const struct grant *denial = verdict->hide != NULL ? verdict->hide : verdict->deny_run;
    answer->verdict = VERDICT_DENY;
    answer->has_rule = false;
    if (denial != NULL)
        answer_by_denial(answer, denial->entry.origin);
    else if (inquiry->depth == 1 && is_command_name(command) && command[0] != '.' && word != NULL)
        answer->remedy = arena_format(answer->host_view->arena, "run %s", word);
    else if (backing_of(verdict) != BACKING_BASELINE)
        answer_propose(answer, "run", resolved->path);
}

static origin_id granting_rule(const struct grants *grants, const struct path_verdict *verdict)
{
    if (verdict->run != NULL)
        return (verdict->plain_run != NULL ? verdict->plain_run : verdict->run)->entry.origin;
    return grants->run_any != NULL ? grants->run_any->origin : ORIGIN_BASELINE;
}

/* Returns whether the file, and all that it needs, may run. It collects the guards on the way. */
static bool examine(struct inquiry *inquiry, const struct resolved_path *resolved,
                    const char *const *arguments)
{
    struct answer *answer = inquiry->answer;
    const struct grants *grants = &answer->host_view->view.grants;
    struct program program = open_program(answer->host_view->arena, resolved);
    struct path_verdict verdict = verdict_if_present(answer->host_view, resolved);
    const struct grant *other_name = guards_denial(&inquiry->guards, &program);
    if (other_name != NULL)
        verdict = (struct path_verdict){.deny_run = other_name};
    const bool is_loader = has_loader(grants, resolved->path);
    if (inquiry->depth++ > MOST_INTERPRETERS)
        return true;
    if (!verdict.runnable && !is_loader) {
        refuse(inquiry, resolved, &verdict);
        return false;
    }
    if (inquiry->depth == 1)
        answer_by(answer, VERDICT_ALLOW, granting_rule(grants, &verdict));

    if (inquiry->question == ORIGIN_BASELINE && !is_loader)
        inquiry->question = path_run_question(answer->host_view->policy, &verdict);

    /* In scratch space the file is whatever the workload writes, not the host's. */
    const bool is_hosts = shows_host(&verdict);
    if (!is_hosts) {
        answer_note(answer, "that is scratch space: the workload can run what it writes there");
        answer->beyond_probe = "scratch space starts empty";
    }
    guards_match(&inquiry->guards, &program, arguments, &inquiry->matches);
    if (is_loader)
        return examine_loaded(inquiry, arguments);
    return !is_hosts || !has_prefix(program.head, "#!") ||
           examine_script(inquiry, &program, arguments);
}

static void apply_guards(struct answer *answer, const struct guard_matches *matches)
{
    char rule[512];
    const struct guard *objector = matches->refusal != NULL ? matches->refusal : matches->question;
    if (objector == NULL) {
        FOR_EACH(budget, matches->budgets)
            answer_note(
                answer, "it counts against %s",
                policy_cite(answer->host_view->policy, (*budget)->origin, rule, sizeof(rule)));
        return;
    }
    answer_by(answer, VERDICT_DENY, objector->origin);
    answer->guard_asks = objector->kind == GUARD_ASK;
    if (answer->guard_asks)
        answer_note(answer,
                    "it starts only after a yes from the --approver, or from `ambit approve`");
    if (answer->guard_asks && policy_setting(answer->host_view->policy, SETTING_ASKS) != NULL)
        answer->beyond_probe = "a person would have to answer";
    answer_note(answer,
                "a guard is no boundary: another spelling or an interpreter gets around it");
}

static void mention_host(struct answer *answer)
{
    const struct resolved_path *resolved = &answer->resolved;
    const char *command = answer->request->subject;
    if (host_view_lacks_image(answer->host_view, resolved->path))
        return;
    const char *directory = resolved->error != 0 && strchr(command, '/') == NULL
                                ? host_command_directory(&answer->host_view->view.roots, command)
                                : NULL;
    const char *spelling =
        directory == NULL ? NULL : host_view_format_path(answer->host_view, directory);
    const char *where = walk_is_in_image(resolved->path) ? "in the image" : "on this host";
    if (spelling != NULL)
        answer_note(answer, "%s is on your PATH but not on the policy's; it also needs `path %s`",
                    command, spelling);
    else if (resolved->error != 0)
        answer_note(answer, "%s is not %s; the verdict is for one that is there at launch",
                    path_last_component(resolved->path), where);
    else if (!S_ISREG(resolved->mode) || !(resolved->mode & 0111))
        answer_note(answer, "%s it is not an executable file", where);
    if (answer->verdict == VERDICT_ALLOW && !has_loader(&answer->host_view->view.grants, NULL))
        answer_note(answer, "a dynamically linked program also needs `use std/base`");
}

void answer_command(struct answer *answer)
{
    struct host_view *host_view = answer->host_view;
    struct inquiry inquiry = {.answer = answer,
                              .guards = guards_open(host_view_resolve(host_view))};
    text_list arguments = {0};
    FOR_EACH(argument, answer->request->arguments)
        *APPEND(host_view->arena, arguments) = *argument;
    *APPEND(host_view->arena, arguments) = NULL;

    answer->resolved = look_up(host_view, answer->request->subject);
    if (examine(&inquiry, &answer->resolved, arguments.items))
        apply_guards(answer, &inquiry.matches);
    if (answer->verdict == VERDICT_ALLOW && inquiry.question != ORIGIN_BASELINE) {
        answer_by_question(answer, inquiry.question, NULL);
        answer_note(answer, "the question is no boundary, as a guard is none: an allowed "
                            "interpreter can read and load the file");
    }
    mention_host(answer);
    free(inquiry.matches.budgets.items);
    free(inquiry.guards.denied.items);
    free(inquiry.guards.files);
    free(inquiry.guards.tallies);
}
