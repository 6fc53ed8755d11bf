/* This file decides the sections of a first policy, and holds the rules that every one has. */
#include "compiler/tools/init/first_policy.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/file_io.h"
#include "compiler/base/launcher.h"
#include "compiler/tools/init/package_hosts.h"
#include "compiler/tools/init/toolchains.h"
#include "enforcer/lib/base/system.h"

enum {
    LONGEST_LINK_FILE = 8192
};

/* The real path that a one-line file of git's names after `prefix`, or NULL. */
static const char *follow_git_file(struct arena *arena, const char *directory, const char *name,
                                   const char *prefix)
{
    struct file file;
    const char *path = arena_format(arena, "%s/%s", directory, name);
    if (file_read(arena, path, LONGEST_LINK_FILE, &file) != NULL || !has_prefix(file.bytes, prefix))
        return NULL;
    const char *start = file.bytes + strlen(prefix);
    const char *target = arena_copy(arena, start, strcspn(start, "\r\n"));
    return real_path(arena,
                     *target == '/' ? target : arena_format(arena, "%s/%s", directory, target));
}

/*
 * The main git directory of a linked worktree, or NULL. The project's `.git` file could name any
 * repository, so that repository must name this worktree in return.
 */
static const char *main_git_directory(const struct outline *outline)
{
    struct arena *arena = outline->arena;
    const char *own = follow_git_file(arena, outline->workspace, ".git", "gitdir: ");
    if (own == NULL || path_within(own, outline->workspace))
        return NULL;
    const char *back = follow_git_file(arena, own, "gitdir", "");
    if (back == NULL || strcmp(back, arena_format(arena, "%s/.git", outline->workspace)) != 0)
        return NULL;
    return follow_git_file(arena, own, "commondir", "");
}

static void add_git(struct outline *outline, bool has_agent)
{
    if (access(".git", F_OK) != 0) {
        if (has_agent)
            outline_note(outline, "This is no git checkout. If the agent is to commit, run `git "
                                  "init`, and add `use std/checkout`.");
        return;
    }
    *APPEND(outline->arena, outline->commands) = "git";
    CLOSING const int fuse = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (fuse >= 0) {
        outline_add(outline, "use std/checkout");
        return;
    }
    outline_add(
        outline,
        "# You cannot open /dev/fuse, so without sudo git's settings are read-only inside.");
    outline_add(outline, "use std/checkout best-effort");
    const char *directory = main_git_directory(outline);
    const char *word = directory != NULL ? outline_path(outline, directory) : NULL;
    if (word != NULL)
        outline_add(outline, "write %s because \"this worktree's commits go there\"", word);
}

static void add_workspace(struct outline *outline)
{
    outline_section(outline, NULL);
    outline_add(outline, "param workspace default cwd");
    outline_add(outline, "write $workspace");
    outline_add(outline, "hide $workspace/**/.env because \"it holds secrets\"");
    outline_add(outline, "scratch /tmp size 2GiB");
    outline_add(outline, "keep ~ because \"a home of its own, in which history and caches last\"");
    outline_add(outline,
                "run $workspace, /tmp, ~ because \"builds and tests start what they make\"");
}

static void add_unlisted(struct outline *outline, bool has_agent)
{
    if (!has_agent) {
        outline_section(outline, "No other host is reachable until a rule names it:");
        outline_add(outline, "# connect api.example.com:443 upload 50MiB");
        return;
    }
    outline_section(outline,
                    "Any other host or command waits for `ambit approve` in another terminal.");
    outline_add(outline, "connect *:443 ask");
    outline_add(outline, "run /usr/bin ask");
    if (outline->languages & LANGUAGE_PYTHON)
        outline_add(
            outline,
            "run lsb_release, getopt, rustc optional because \"pip asks them for versions\"");
}

static void add_limits_and_expectations(struct outline *outline, bool has_agent)
{
    outline_section(outline, NULL);
    outline_add(outline, has_agent ? "limit memory 8GiB kill-largest best-effort\n"
                                     "limit processes 4096 best-effort\n"
                                     "limit time 24h grace 30s"
                                   : "limit memory 4GiB best-effort\n"
                                     "limit processes 512 best-effort\n"
                                     "limit time 30min");
    outline_section(outline, NULL);
    outline_add(outline, "expect allow write $workspace/notes.txt");
    outline_add(outline, "expect deny read $workspace/.env");
    outline_add(outline, "expect deny read ~/.ssh/id_ed25519");
    outline_add(outline, "expect %s connect paste.example.org:443", has_agent ? "ask" : "deny");
}

const char *first_policy_compose(struct outline *outline, const struct agent *agent, bool login)
{
    const char *home = launcher_home(outline->arena);
    outline->home = real_path(outline->arena, home) ?: home;
    outline->workspace = real_path(outline->arena, ".");
    if (outline->workspace == NULL)
        return "the working directory no longer exists";
    if (agent != NULL && path_within(outline->home, outline->workspace))
        return "run this in a project's directory, and not in one that holds your whole home";

    outline_add(outline, "ambit 1");
    outline_add(
        outline,
        "# `ambit show` lists all that this allows, and `ambit test` checks the `expect` rules.");
    outline_add(outline, "use std/base, std/tools, std/host-run-files");
    add_git(outline, agent != NULL);
    toolchains_add_modules(outline);
    const char *fault = agent != NULL ? agent_add_command(outline, agent) : NULL;
    add_workspace(outline);

    outline_section(outline, "The installations that your PATH selects, read-only.");
    toolchains_add_installations(outline);

    if (agent != NULL && fault == NULL) {
        outline_section(outline, "The model, and the agent's settings.");
        fault = agent_add_model(outline, agent, login);
    }
    if (fault != NULL)
        return fault;

    outline_section(outline, "Packages, from where your own tools get them.");
    package_hosts_add(outline);
    add_unlisted(outline, agent != NULL);
    add_limits_and_expectations(outline, agent != NULL);
    return NULL;
}
