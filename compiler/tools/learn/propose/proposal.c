/*
 * This file keeps a proposal compiled and resolved as rules are added, and runs the steps that add
 * them.
 */
#include "compiler/tools/learn/propose/proposal.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compiler/base/diagnostics_report.h"
#include "compiler/base/launcher.h"
#include "compiler/tools/learn/propose/format_word.h"
#include "compiler/tools/learn/propose/needs.h"
#include "compiler/tools/learn/propose/proposal_print.h"
#include "compiler/tools/learn/propose/propose.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

enum {
    MOST_RULES = 400,
    MOST_NOTES = 30,
    NOTE_SIZE = 1024
};

/* The planner ends the process where a policy cannot hold, so a child goes first. */
static bool resolves(const struct launch *launch, bool quietly)
{
    const pid_t child = must(fork(), "try the policy");
    if (child == 0) {
        if (quietly)
            close(STDERR_FILENO);
        pool_open();
        view_resolve(launch);
        _exit(0);
    }
    int status = 0;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return false;
    return status == 0;
}

static bool refresh(struct proposal *proposal, bool quietly)
{
    const char *text = print_rules(proposal);
    const struct compilation *compiled =
        compile_text(proposal->arena, proposal->path, text, strlen(text), ARCH_NATIVE);
    if (!quietly)
        report_errors(&compiled->diagnostics, stderr);
    struct launch launch = proposal->launch;
    launch.bundle = compiled->bundle;
    launch.in_place = policy_setting(&launch.bundle.policy, SETTING_IN_PLACE) != NULL;
    if (compiled->bytes == NULL || !resolves(&launch, quietly))
        return false;
    proposal->compiled = compiled;
    proposal->launch = launch;
    pool_open();
    proposal->view = view_resolve(&proposal->launch);
    return true;
}

bool proposal_open(struct proposal *proposal, const char *from, word_list sets)
{
    struct arena *arena = proposal->arena;
    proposal->launch = (struct launch){
        .options.sets = sets, .workload.name = "user", .home = launcher_home(arena)};
    proposal->extends = from != NULL;
    if (from != NULL)
        *APPEND(arena, proposal->rules) = (struct proposed){.keyword = "use", .word = from};
    if (!refresh(proposal, false))
        return false;
    if (proposal->view.roots.cwd == NULL)
        fail("the working directory no longer exists");
    proposal->home = arena_format(arena, "%s", proposal->view.roots.home.path);
    proposal->cwd = arena_format(arena, "%s", proposal->view.roots.cwd);
    return true;
}

bool proposal_add(struct proposal *proposal, struct proposed rule)
{
    if (proposal->rules.count == MOST_RULES)
        proposal_note(proposal, "More than fits in %d rules.", MOST_RULES);
    if (rule.word == NULL || proposal->rules.count == MOST_RULES)
        return false;
    FOR_EACH(earlier, proposal->rules)
        if (strcmp(earlier->keyword, rule.keyword) == 0 && strcmp(earlier->word, rule.word) == 0 &&
            strcmp(rule.keyword, "connect") != 0)
            return false;
    *APPEND(proposal->arena, proposal->rules) = rule;
    const bool holds = refresh(proposal, true);
    proposal->rules.count -= !holds;
    return holds;
}

void proposal_drop_last(struct proposal *proposal)
{
    proposal->rules.count--;
    if (!refresh(proposal, false))
        fail("the host changed while the policy was being made");
}

void proposal_note(struct proposal *proposal, const char *format, ...)
{
    char note[NOTE_SIZE] = "More, which is left out here.";
    va_list arguments;
    va_start(arguments, format);
    if (proposal->notes.count < MOST_NOTES)
        (void)vsnprintf(note, sizeof(note), format, arguments);
    va_end(arguments);
    FOR_EACH(earlier, proposal->notes)
        if (strcmp(*earlier, note) == 0)
            return;
    *APPEND(proposal->arena, proposal->notes) = arena_format(proposal->arena, "%s", note);
}

void proposal_note_denial(struct proposal *proposal, const char *what, origin_id origin)
{
    char rule[NOTE_SIZE / 2];
    proposal_note(proposal, "%s: %s refuses it.", what,
                  policy_cite(proposal_policy(proposal), origin, rule, sizeof(rule)));
}

const struct policy *proposal_policy(const struct proposal *proposal)
{
    return &proposal->launch.bundle.policy;
}

struct path_verdict proposal_verdict(const struct proposal *proposal, const char *path)
{
    return match_path(&proposal->view.grants, path);
}

void propose_all(struct proposal *proposal)
{
    find_filled_caches(proposal);
    propose_base(proposal);
    propose_workspace(proposal);
    propose_modules(proposal);
    propose_search_path(proposal);
    propose_modules(proposal); /* their commands may now be found elsewhere */
    propose_writes(proposal);
    propose_programs(proposal);
    propose_libraries(proposal);
    propose_reads(proposal);
    propose_directories(proposal);
    propose_links(proposal);
    propose_connections(proposal);
    propose_syscalls(proposal);
    propose_limits(proposal);

    note_refused_files(proposal);
    if (proposal->record->unreadable)
        proposal_note(proposal, "A process kept its memory private, so its files are unknown.");
    if (proposal->record->foreign_calls)
        proposal_note(proposal, "A program for another ABI, which a sandbox kills.");
}
