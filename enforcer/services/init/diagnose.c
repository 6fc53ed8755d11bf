/*
 * This file retraces the kernel's steps for an exec that failed, to name the cause and the remedy.
 * It runs in a child or thread of init that is about to start a command, with the workload's user
 * and no capability.
 */
#include "enforcer/services/init/diagnose.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "enforcer/services/common/suggest.h"
#include "enforcer/services/init/format_rule.h"
#include "enforcer/services/init/trace/target.h"
#include "enforcer/services/plan/backing.h"

/* As in the kernel. */
enum {
    MOST_INTERPRETERS = 5,
    HEAD_SIZE = 256
};

static const char *denial_of(const struct view *view, const char *path, const char *subject)
{
    char rule[512];
    const struct path_verdict verdict = match_path(&view->grants, path);
    const struct grant *denial = verdict.hide != NULL ? verdict.hide : verdict.deny_run;
    if (denial == NULL)
        return NULL;
    policy_cite(&view->roots.launch->bundle.policy, denial->entry.origin, rule, sizeof(rule));
    return format_text("the policy does not allow %s, because of %s", subject, rule);
}

const char *diagnose_absence(const struct sandbox *sandbox, const char *name)
{
    const struct view *view = &sandbox->plan->view;
    const struct host_command *host = &sandbox->plan->command;
    const bool is_bare = strchr(name, '/') == NULL;
    const char *fact = is_bare && (host->file == NULL || host->directory != NULL)
                           ? "not found on the policy's search path"
                           : "not found inside the sandbox";
    if (is_bare && host->file == NULL && strchr(name, ' ') != NULL)
        return format_text("%s; all of that is one name, so give the arguments as separate words, "
                           "without quotes around the whole command",
                           fact);
    if (sandbox->launch->options.hold != NULL)
        return format_text("%s; if the %s has it, hold a sandbox whose policy has a `run` rule "
                           "for it%s",
                           fact, roots_image(&view->roots) != NULL ? "image" : "host",
                           is_bare ? ", and a `path` rule for its directory" : "");
    if (host->file == NULL)
        return fact;
    const char *denial = denial_of(view, host->file, "it");
    if (denial != NULL)
        return denial;

    const bool lacks_directory = !is_bare && name[0] != '/' && sandbox->plan->directory == NULL;
    FREEING char *const run = host->grant == NULL ? suggest_rule_with("run", name)
                                                  : format_path_rule(view, "run", host->grant);
    if (run == NULL)
        return format_text("%s; the host has it, but no rule can name it", fact);
    if (host->directory == NULL && !lacks_directory)
        return format_text("%s; the rule `%s` would allow it", fact, run);
    FREEING char *const first = lacks_directory ? format_path_rule(view, "read", view->roots.cwd)
                                                : format_path_rule(view, "path", host->directory);
    if (first == NULL)
        return format_text("%s; the host has it, but no rule can name its directory", fact);
    return format_text("%s%s; the rules `%s` and `%s` would allow it", fact,
                       lacks_directory ? ", and nor is the working directory" : "", first, run);
}

/* A missing file that a granted tree would show is missing on the host too. */
static bool host_lacks(const struct view *view, const struct target *target)
{
    const struct path_verdict verdict = match_path(&view->grants, target->path);
    return !target->exists && verdict.readable && shows_host(&verdict);
}

static bool is_in_image(const struct view *view, const struct target *target)
{
    FREEING char *const on_host = roots_locate(&view->roots, target->path);
    const struct move *move = roots_move(&view->roots, on_host);
    return move != NULL && move->is_image;
}

static const char *loader_obstacle(const struct view *view, const char *loader)
{
    struct target target;
    if (!target_find(getpid(), AT_FDCWD, loader, true, &target))
        return NULL;
    FREEING char *const subject = format_text("its dynamic loader %s", loader);
    const char *denial = denial_of(view, target.path, subject);
    if (denial != NULL)
        return denial;
    if (host_lacks(view, &target) && is_in_image(view, &target))
        return format_text("%s is not in the image; build the program for the image's C library",
                           subject);
    if (host_lacks(view, &target))
        return format_text("%s is not on this host; install the C library that the program was "
                           "built for",
                           subject);
    FOR_EACH(grant, view->grants)
        if (grant->entry.kind == MOUNT_LOADER && strcmp(grant->path, target.path) == 0)
            return match_path(&view->grants, target.path).mappable
                       ? NULL
                       : format_text("the policy does not allow %s; the rule `use std/%s` would",
                                     subject, view->roots.launch->in_place ? "in-place" : "base");
    FREEING char *const rule = format_path_rule(view, "run", target.path);
    if (rule == NULL || match_path(&view->grants, target.path).runnable)
        return NULL;
    return format_text("the policy does not allow %s; %sthe rule `%s` would", subject,
                       target.exists                ? ""
                       : is_in_image(view, &target) ? "if the image has it, "
                                                    : "if the host has it, ",
                       rule);
}

static const char *program_obstacle(const struct view *view, int file, const Elf64_Ehdr *header)
{
    static const uint16_t machines[] = {[ARCH_X86_64] = EM_X86_64, [ARCH_AARCH64] = EM_AARCH64};
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != machines[ARCH_NATIVE])
        return "it is built for another architecture; use a native build of it";
    for (size_t i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment;
        char loader[PATH_MAX] = "";
        const off_t offset = (off_t)(header->e_phoff + i * sizeof(segment));
        if (pread(file, &segment, sizeof(segment), offset) != sizeof(segment))
            break;
        if (segment.p_type == PT_INTERP &&
            pread(file, loader, sizeof(loader) - 1, (off_t)segment.p_offset) > 0)
            return loader_obstacle(view, loader);
    }
    return NULL;
}

static const char *file_obstacle(const struct view *view, const char *path, const char *subject,
                                 int depth);

static const char *script_obstacle(const struct view *view, char *line, int depth)
{
    line += strspn(line, " \t");
    line[strcspn(line, " \t\n")] = '\0';
    if (strchr(line, '\r') != NULL)
        return "its #! line ends in a carriage return; save it with Unix line endings";
    if (*line == '\0')
        return "its #! line names no interpreter";
    FREEING char *const subject = format_text("its interpreter %s", line);
    return depth < MOST_INTERPRETERS ? file_obstacle(view, line, subject, depth + 1) : NULL;
}

static const char *content_obstacle(const struct view *view, const char *path, const char *subject,
                                    int depth)
{
    union {
        char text[HEAD_SIZE + 1];
        Elf64_Ehdr header;
    } head = {{0}};
    CLOSING const int file = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || read(file, head.text, HEAD_SIZE) < 0)
        return NULL;
    if (strncmp(head.text, ELFMAG, SELFMAG) == 0)
        return program_obstacle(view, file, &head.header);
    if (strncmp(head.text, "#!", 2) == 0)
        return script_obstacle(view, head.text + 2, depth);
    if (strncmp(head.text, "\xef\xbb\xbf#!", 5) == 0)
        return format_text("%s has a byte order mark before its #! line; save it without", subject);
    return format_text("%s is not a program, and has no #! line; add one, such as #!/bin/sh",
                       subject);
}

static const char *mode_obstacle(const struct view *view, const char *path, const char *subject,
                                 mode_t mode)
{
    struct statvfs mount;
    if (!(mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
        return format_text("%s is not executable; make it so with chmod +x", subject);
    if (access(path, X_OK) == 0)
        return NULL;
    if (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOEXEC))
        return format_text("%s lies on a file system that the host mounts noexec; move it",
                           subject);
    return format_text("%s is not executable for the workload's user, %s; change its permissions",
                       subject, view->roots.launch->workload.name);
}

/* Follows the kernel's steps. Returns NULL if it finds nothing wrong. */
static const char *file_obstacle(const struct view *view, const char *path, const char *subject,
                                 int depth)
{
    struct target target;
    struct stat status;
    if (!target_find(getpid(), AT_FDCWD, path, true, &target))
        return NULL;
    const char *obstacle = denial_of(view, target.path, subject);
    if (obstacle != NULL)
        return obstacle;
    if (stat(path, &status) < 0) {
        if (errno == EACCES)
            return format_text("%s lies in a directory that the workload's user, %s, may not "
                               "enter; change that directory's permissions",
                               subject, view->roots.launch->workload.name);
        if (host_lacks(view, &target) && is_in_image(view, &target))
            return format_text("%s is not in the image", subject);
        return format_text(host_lacks(view, &target) ? "%s is not on this host; install it"
                                                     : "%s is not found inside the sandbox",
                           subject);
    }
    if (!S_ISREG(status.st_mode))
        return format_text("%s is not a file", subject);
    if (!match_path(&view->grants, target.path).runnable)
        return format_text("the policy does not allow %s", subject);
    obstacle = mode_obstacle(view, path, subject, status.st_mode);
    return obstacle != NULL ? obstacle : content_obstacle(view, path, subject, depth);
}

const char *diagnose_refusal(const struct view *view, const char *file, int error)
{
    if (error == EPERM)
        return "it was refused";
    const bool is_about_a_file =
        error == ENOENT || error == ENOTDIR || error == EACCES || error == ENOEXEC;
    const char *obstacle = is_about_a_file ? file_obstacle(view, file, "it", 0) : NULL;
    return obstacle != NULL ? obstacle : strerror(error);
}
