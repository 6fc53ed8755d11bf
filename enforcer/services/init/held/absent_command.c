/* This file decides whether a policy keeps a command of the host out, and which rules it lacks. */
#include "enforcer/services/init/held/absent_command.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/printable.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/common/suggest.h"
#include "enforcer/services/init/format_rule.h"

/* The paths are the host's. */
struct absent_command {
    const char *name; /* as it was called */
    const char *path; /* the same, or where the owner's PATH has it */
    const char *file; /* free of symlinks */
};

static bool is_bare(const struct absent_command *command)
{
    return command->name != command->path;
}

static bool exists_inside(const struct view *view, const struct absent_command *command)
{
    if (!is_bare(command))
        return access(command->path, F_OK) == 0;
    FOR_EACH(directory, view->search) {
        FREEING char *const path = format_text("%s/%s", directory->path, command->name);
        if (access(path, F_OK) == 0)
            return true;
    }
    return false;
}

static bool is_searched(const struct view *view, const char *path)
{
    FOR_EACH(directory, view->search)
        if (strcmp(directory->path, path) == 0)
            return true;
    return false;
}

/* Returns a rule on each line, for `free`; or NULL if no rule can name the command. */
static char *missing_rules(const struct view *view, const struct absent_command *command)
{
    /* A link that is visible inside carries no grant out of its tree. */
    struct stat status;
    const bool needs_target = lstat(command->path, &status) == 0 && S_ISLNK(status.st_mode);
    if (!is_bare(command))
        return format_path_rule(
            view, "run",
            needs_target || strstr(command->path, "/..") != NULL ? command->file : command->path);
    FREEING char *const directory =
        format_text("%.*s", (int)(command->name - command->path) - 1, command->path);
    FREEING char *const run = needs_target ? format_path_rule(view, "run", command->file)
                                           : suggest_rule_with("run", command->name);
    if (run == NULL || is_searched(view, directory))
        return run == NULL ? NULL : format_text("%s", run);
    FREEING char *const search = format_path_rule(view, "path", directory);
    return search == NULL ? NULL : format_text("%s\n%s", search, run);
}

static const struct grant *denial_of(const struct view *view, const char *path)
{
    const struct path_verdict verdict = match_path(&view->grants, path);
    return verdict.hide != NULL ? verdict.hide : verdict.deny_run;
}

static char *advice_for(const struct policy *policy, const struct grant *denial, const char *rules)
{
    char rule[512];
    if (denial != NULL)
        return format_text("the policy does not allow it, because of %s",
                           policy_cite(policy, denial->entry.origin, rule, sizeof(rule)));
    if (rules == NULL)
        return format_text("the host has it, but no rule can name it");
    const char *second = strchr(rules, '\n');
    return second == NULL ? format_text("the rule `%s` would allow it", rules)
                          : format_text("the rules `%.*s` and `%s` would allow it",
                                        (int)(second - rules), rules, second + 1);
}

void absent_command_answer(const struct sandbox *sandbox, int channel,
                           const struct join_message *question)
{
    const struct view *view = &sandbox->plan->view;
    const char *slash = strrchr(question->line, '/');
    const struct absent_command command = {question->value != 0 && slash != NULL ? slash + 1
                                                                                 : question->line,
                                           question->line, question->detail};
    /* No rule brings a command of the host into an image, or back from where `at` has moved it. */
    if (command.path[0] != '/' || command.file[0] != '/' || roots_image(&view->roots) != NULL ||
        roots_move(&view->roots, command.path) != NULL || exists_inside(view, &command)) {
        join_message_send_texts(channel, JOIN_REFUSAL, "", NULL, -1);
        return;
    }
    const struct grant *denial = denial_of(view, command.file);
    denial = denial != NULL ? denial : denial_of(view, command.path);
    FREEING char *const rules = denial == NULL ? missing_rules(view, &command) : NULL;
    FREEING char *const advice = advice_for(&sandbox->launch->bundle.policy, denial, rules);
    FREEING char *const line =
        format_text("%s is not found inside the sandbox; %s", command.name, advice);
    char safe[JOIN_PACKET_SIZE];
    join_message_send_texts(channel, JOIN_REFUSAL, printable(line, safe, sizeof(safe)), rules, -1);
}
