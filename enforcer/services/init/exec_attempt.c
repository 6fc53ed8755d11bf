/*
 * This file follows an exec through its interpreters and its loader, and collects the rules and
 * guards that apply. Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/exec_attempt.h"
#include "enforcer/services/plan/awaited.h"
#include "enforcer/services/plan/kernel_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* A command, the kernel's five interpreters, and what the last of them loads. */
enum {
    MOST_FILES = 7
};

/* How a file comes to run. */
enum role {
    AS_COMMAND,
    AS_INTERPRETER,
    AS_LOADED
};

struct examination {
    const struct guards *guards;
    struct exec_attempt *attempt;
    uint64_t environment; /* its address in the caller */
    int depth;
};

static void examine(struct examination *exam, int directory, const char *path, enum role role,
                    const char *const *arguments);

static void name_file(struct exec_attempt *attempt, const char *path)
{
    free(attempt->file);
    attempt->file = format_text("%s", path);
}

static void cannot_read(const struct examination *exam)
{
    name_file(exam->attempt, "");
    exam->attempt->cause = CAUSE_UNREADABLE;
    const struct guards *guards = exam->guards;
    exam->attempt->error = guards_stop_commands(guards) || guards->denied.count > 0 ? EPERM : 0;
}

static bool is_loader(const struct grants *grants, const char *path)
{
    for (size_t i = 0; i < grants->count; i++)
        if (grants->items[i].entry.kind == MOUNT_LOADER && strcmp(grants->items[i].path, path) == 0)
            return true;
    return false;
}

static bool is_among(const char *word, const char *const *words)
{
    while (*words != NULL && strcmp(word, *words) != 0)
        words++;
    return *words != NULL;
}

/* `ldd` has glibc's loader list a file's libraries, which runs none of its code. */
static bool only_lists(const struct examination *exam, const struct program *loader)
{
    if (strstr(loader->path, "musl") != NULL || strstr(loader->path, "/ld-") == NULL)
        return false;
    FREEING const char **const variables = caller_read_words(exam->attempt->pid, exam->environment);
    return variables != NULL && is_among("LD_TRACE_LOADED_OBJECTS=1", variables);
}

static void examine_loader(struct examination *exam, const struct program *loader,
                           const char *const *arguments)
{
    static const char *const take_a_value[] = {
        "--library-path",         "--inhibit-rpath",     "--audit", "--preload", "--argv0",
        "--glibc-hwcaps-prepend", "--glibc-hwcaps-mask", NULL};
    static const char *const run_nothing[] = {"--list", "--verify", "--help", "--version", NULL};
    for (; *arguments != NULL && strncmp(*arguments, "--", 2) == 0; arguments++) {
        if (is_among(*arguments, run_nothing))
            return;
        if (is_among(*arguments, take_a_value) && arguments[1] != NULL)
            arguments++;
    }
    if (*arguments == NULL || only_lists(exam, loader))
        return;
    if (strchr(*arguments, '/') != NULL) {
        examine(exam, AT_FDCWD, *arguments, AS_LOADED, arguments + 1);
        return;
    }
    name_file(exam->attempt, *arguments); /* the loader would look for it among the libraries */
    exam->attempt->cause = CAUSE_NO_RULE;
    exam->attempt->error = EACCES;
}

/* The kernel gives the interpreter the rest of the first line as one word, then the script. */
static void examine_interpreter(struct examination *exam, struct program *script,
                                const char *const *arguments)
{
    char *line = script->head + 2;
    size_t length = strcspn(line, "\n");
    while (length > 0 && strchr(" \t", line[length - 1]) != NULL)
        length--;
    line[length] = '\0';
    line += strspn(line, " \t");
    const char *interpreter = strsep(&line, " \t");

    LIST(const char *) words = {0};
    if (line != NULL)
        *PUSH(words) = line + strspn(line, " \t");
    *PUSH(words) = script->path;
    do {
        *PUSH(words) = *arguments;
    } while (*arguments++ != NULL);
    if (*interpreter != '\0')
        examine(exam, AT_FDCWD, interpreter, AS_INTERPRETER, words.items);
    free(words.items);
}

bool exec_is_left_to_init(const struct view *view, const char *path)
{
    return runs_in_gvisor(view->roots.launch) || awaited_widens(view, path);
}

static void refuse(const struct examination *exam, const struct path_verdict *verdict,
                   const struct grant *hard_link_denial, enum role role)
{
    struct exec_attempt *attempt = exam->attempt;
    const struct grant *denial = verdict->hide != NULL ? verdict->hide : verdict->deny_run;
    /* No mount covers a hard link, or a denied path that did not exist at launch. */
    /* Nor is a guest's mount made again when the host replaces the file beneath it. */
    const bool uncovered =
        hard_link_denial != NULL ||
        (denial != NULL && (denial->mode == 0 || runs_in_vm(exam->guards->view->roots.launch)));
    denial = denial != NULL ? denial : hard_link_denial;
    attempt->origin = denial == NULL ? ORIGIN_BASELINE : denial->entry.origin;
    attempt->cause = role == AS_INTERPRETER ? CAUSE_INTERPRETER : CAUSE_NO_RULE;
    if (denial != NULL)
        attempt->cause = CAUSE_DENIED;
    /* Were the kernel to think otherwise of this file, it would start without meeting a guard. */
    const bool guarded = guards_stop_commands(exam->guards);
    const bool left_to_init = exec_is_left_to_init(exam->guards->view, attempt->file);
    attempt->error = role == AS_LOADED || uncovered || guarded || left_to_init ? EACCES : 0;
}

static void examine_program(struct examination *exam, struct program *program, enum role role,
                            const char *const *arguments)
{
    const struct grants *grants = &exam->guards->view->grants;
    const struct path_verdict verdict = match_path(grants, program->path);
    const bool loader = verdict.mappable && is_loader(grants, program->path);
    /* A memfd has no path, and only a rule that allows making one lets it exist. */
    const bool lacks_links =
        program->status.st_nlink == 0 || runs_in_gvisor(exam->guards->view->roots.launch);
    const bool nameless = lacks_links && strncmp(program->path, "/memfd:", 7) == 0;
    const struct grant *hard_link_denial = guards_denial(exam->guards, program);
    const bool allowed = hard_link_denial == NULL && (verdict.runnable || loader || nameless);
    if (!allowed || role != AS_INTERPRETER)
        name_file(exam->attempt, program->path);
    if (!allowed) {
        refuse(exam, &verdict, hard_link_denial, role);
        return;
    }
    if (role != AS_INTERPRETER && verdict.run != NULL)
        exam->attempt->origin = verdict.run->entry.origin;
    else if (role != AS_INTERPRETER && grants->run_any != NULL)
        exam->attempt->origin = grants->run_any->origin;

    /* What the kernel is about to refuse must not use a budget up, or be asked about. */
    if (role != AS_LOADED && !(program->status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return;
    const origin_id asking =
        path_run_question(&exam->guards->view->roots.launch->bundle.policy, &verdict);
    if (asking != ORIGIN_BASELINE && !loader)
        *PUSH(exam->attempt->asked_files) =
            (struct asked_file){format_text("%s", program->path), asking};
    guards_match(exam->guards, program, arguments, &exam->attempt->matches);
    if (program->unreadable && guards_stop_commands(exam->guards))
        cannot_read(exam); /* it may be a script for a guarded interpreter */
    else if (loader)
        examine_loader(exam, program, arguments);
    else if (strncmp(program->head, "#!", 2) == 0)
        examine_interpreter(exam, program, arguments);
}

static void examine(struct examination *exam, int directory, const char *path, enum role role,
                    const char *const *arguments)
{
    struct program program;
    if (++exam->depth > MOST_FILES) {
        cannot_read(exam);
        return;
    }
    if (caller_find(exam->attempt->pid, directory, path, &program)) {
        if (!S_ISDIR(program.status.st_mode))
            examine_program(exam, &program, role, arguments);
        free(program.path);
    } else if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP &&
               errno != ENAMETOOLONG && errno != EBADF) {
        cannot_read(exam);
    } else if (role == AS_INTERPRETER) {
        name_file(exam->attempt, path);
        exam->attempt->cause = CAUSE_INTERPRETER;
    }
}

struct exec_attempt exec_attempt_examine(const struct guards *guards,
                                         const struct seccomp_notif *call)
{
    const bool at = call->data.nr == SYS_execveat;
    const __u64 *given = call->data.args + at;
    struct exec_attempt attempt = {.id = call->id, .pid = (pid_t)call->pid};
    struct examination exam = {guards, &attempt, given[2], 0};
    FREEING char *const path = caller_read_text(attempt.pid, given[0]);
    attempt.arguments = caller_read_words(attempt.pid, given[1]);
    if (path == NULL || attempt.arguments == NULL)
        cannot_read(&exam);
    else
        examine(&exam, at ? (int)call->data.args[0] : AT_FDCWD, path, AS_COMMAND,
                attempt.arguments + 1);
    return attempt;
}

bool exec_was_allowed(const struct guards *guards, pid_t process)
{
    const struct grants *grants = &guards->view->grants;
    FREEING char *const path = caller_link(process, "exe");
    const struct path_verdict verdict = match_path(grants, path[0] == '/' ? path : "/");
    return verdict.runnable || (verdict.mappable && is_loader(grants, path)) ||
           strncmp(path, "/memfd:", strlen("/memfd:")) == 0;
}

void exec_attempt_free(struct exec_attempt *attempt)
{
    free(attempt->file);
    free(attempt->arguments);
    free(attempt->directory);
    FOR_EACH(asked, attempt->asked_files)
        free(asked->path);
    free(attempt->asked_files.items);
    free(attempt->matches.budgets.items);
}
