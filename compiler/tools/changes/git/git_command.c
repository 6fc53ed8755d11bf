/*
 * This file starts git with files for all three streams, so that neither side waits for the other.
 */
#include "compiler/tools/changes/git/git_command.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

/* The caller's own PATH may name a directory that the workload has written to. */
#define SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    ERROR_MAX = 400,
    OPEN_DIRECTORIES_MAX = 16
};

static LIST(struct git) made; /* the paths are on the heap */

/* The temporary directory is the other user's, who must not lead root's calls elsewhere. */
static void use_files_as(uid_t user, gid_t group)
{
    if (geteuid() == 0) {
        setfsgid(group);
        setfsuid(user);
    }
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    (void)remove(path);
    return 0;
}

static void remove_temporaries(void)
{
    FOR_EACH(git, made) {
        use_files_as(git->user, git->group);
        nftw(git->temporary, remove_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS);
    }
}

static void make_directory(const char *path)
{
    if (mkdir(path, S_IRWXU) < 0 && errno != EEXIST)
        fail("cannot make %s: %m", path);
}

static const char *inside(const struct git *git, const char *directory, const char *name)
{
    return arena_format(git->arena, "%s/%s", directory, name);
}

static const char *home_of(const struct git *git)
{
    const struct passwd *entry = git->user == geteuid() ? NULL : getpwuid(git->user);
    const char *home = entry != NULL ? entry->pw_dir : getenv("HOME");
    return home == NULL ? NULL : arena_format(git->arena, "%s", home);
}

void git_act_for(struct git *git, const char *path)
{
    struct stat owner = {.st_uid = geteuid(), .st_gid = getegid()};
    char *nearest = arena_format(git->arena, "%s", path);
    while (geteuid() == 0 && lstat(nearest, &owner) < 0 && strrchr(nearest, '/') != NULL)
        *strrchr(nearest, '/') = '\0';
    git->user = owner.st_uid;
    git->group = owner.st_gid;
    git->home = home_of(git);

    const char *base = git->user == geteuid() ? getenv("TMPDIR") : NULL;
    char *temporary =
        format_text("%s/ambit-git-XXXXXX", base != NULL && base[0] == '/' ? base : "/tmp");
    use_files_as(git->user, git->group);
    if (mkdtemp(temporary) == NULL)
        fail("cannot make %s: %m", temporary);
    git->temporary = temporary;
    if (made.count == 0) {
        (void)atexit(remove_temporaries);
        fail_through(remove_temporaries);
    }
    *PUSH(made) = *git;
    make_directory(inside(git, temporary, "empty"));
    use_files_as(0, getegid());
}

int git_make_file(const struct git *git, const char *directory, const char *name)
{
    const char *path = inside(git, directory, name);
    use_files_as(git->user, git->group);
    make_directory(arena_copy(git->arena, path, (size_t)(strrchr(path, '/') - path)));
    const int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (file < 0)
        fail("cannot make %s: %m", path);
    use_files_as(0, getegid());
    return file;
}

static void make_text(const struct git *git, const char *directory, const char *name,
                      const char *text)
{
    CLOSING const int file = git_make_file(git, directory, name);
    must(write_all(file, text, strlen(text)), "write a temporary file");
}

const char *git_make_temporary(struct git *git, const char *name, const char *format,
                               const char *host)
{
    const char *directory = inside(git, git->temporary, name);
    make_text(git, directory, "HEAD", "ref: refs/heads/none\n");
    make_text(git, directory, "config",
              arena_format(git->arena,
                           "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = %s\n",
                           format));
    use_files_as(git->user, git->group);
    make_directory(inside(git, directory, "refs"));
    make_directory(inside(git, directory, "objects"));
    if (host != NULL) /* the link spares quoting the path */
        must(symlink(inside(git, host, "objects"), inside(git, directory, "host")),
             "make a temporary link");
    use_files_as(0, getegid());
    if (host != NULL)
        make_text(git, directory, "objects/info/alternates", "../host\n");
    return directory;
}

static int open_nameless(const struct git *git)
{
    const int file = git_make_file(git, git->temporary, "stream");
    use_files_as(git->user, git->group);
    must(unlink(inside(git, git->temporary, "stream")), "remove a temporary file");
    use_files_as(0, getegid());
    return file;
}

static bool set_environment(const struct git *git, const struct git_call *call)
{
    const char *empty = inside(git, git->temporary, "empty");
    const char *const variables[][2] = {
        {"PATH", SEARCH_PATH},
        {"GIT_DIR", call->directory},
        {"GIT_WORK_TREE", strcmp(call->words[0], "init") == 0 ? NULL : empty},
        {"GIT_INDEX_FILE", call->index},
        {"GIT_CONFIG_NOSYSTEM", "1"},
        {"HOME", git->home}, /* without it, git stops at a `~` in the repository's settings */
        {"GIT_CONFIG_GLOBAL", "/dev/null"},
        {"XDG_CONFIG_HOME", empty},
        {"GIT_NO_REPLACE_OBJECTS", "1"},
        {"GIT_ALLOW_PROTOCOL", ""}, /* a partial clone would fetch what it lacks */
    };
    bool set = clearenv() == 0;
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        set = set && (variables[i][1] == NULL || setenv(variables[i][0], variables[i][1], 1) == 0);
    return set;
}

static _Noreturn void become_git(const struct git *git, const struct git_call *call,
                                 const int streams[3])
{
    static const char *const first[] = {"git", "-c", "core.hooksPath=/dev/null", "-c",
                                        "core.fsmonitor="};
    LIST(const char *) words = {0};
    for (size_t i = 0; i < COUNT_OF(first); i++)
        *APPEND(git->arena, words) = first[i];
    for (const char *const *word = call->words; *word != NULL; word++)
        *APPEND(git->arena, words) = *word;
    *APPEND(git->arena, words) = NULL;

    bool ready = true;
    for (int i = 0; i < 3; i++)
        ready = ready && dup2(streams[i], i) == i;
    if (git->user != geteuid())
        ready =
            ready && setgroups(0, NULL) == 0 && setgid(git->group) == 0 && setuid(git->user) == 0;
    if (ready && chdir(inside(git, git->temporary, "empty")) == 0 && set_environment(git, call))
        execvp("git", (char *const *)words.items);
    dprintf(STDERR_FILENO, "cannot start git from " SEARCH_PATH ": %s\n", strerror(errno));
    _exit(STATUS_NOT_FOUND);
}

static const char *first_line(const struct git *git, int file)
{
    char text[ERROR_MAX + 1] = "";
    if (pread(file, text, ERROR_MAX, 0) <= 0)
        return NULL;
    return arena_copy(git->arena, text, strcspn(text, "\n"));
}

int git_run_to_file(struct git *git, const struct git_call *call)
{
    CLOSING const int own_input = call->input_file > 0 ? -1 : open_nameless(git);
    CLOSING const int errors = open_nameless(git);
    const int streams[] = {own_input < 0 ? call->input_file : own_input, open_nameless(git),
                           errors};
    if (call->input != NULL)
        must(write_all(own_input, call->input,
                       call->input_size > 0 ? call->input_size : strlen(call->input)),
             "write a temporary file");
    must(lseek(streams[0], 0, SEEK_SET), "rewind a file");
    (void)signal(SIGCHLD, SIG_DFL); /* if it is ignored, no child leaves a status */
    const pid_t child = must(fork(), "start git");
    if (child == 0)
        become_git(git, call, streams);
    int status = 0;
    must(waitpid(child, &status, 0), "wait for git");
    git->error = first_line(git, errors);
    if (status == 0 && lseek(streams[1], 0, SEEK_SET) == 0)
        return streams[1];
    if (git->error == NULL)
        git->error = arena_format(git->arena, "`git %s` failed", call->words[0]);
    close(streams[1]);
    return -1;
}

struct git_output git_run(struct git *git, const struct git_call *call)
{
    CLOSING const int file = git_run_to_file(git, call);
    if (file < 0)
        return (struct git_output){0};
    size_t size = 0;
    FREEING char *const bytes = read_all(file, SIZE_MAX - 1, &size);
    if (bytes == NULL)
        fail("cannot read the output of git: %m");
    char *text = memcpy(arena_alloc(git->arena, size + 1, 1), bytes, size);
    return (struct git_output){text, text + size};
}

const char *git_ask(struct git *git, const char *directory, const char *const *words)
{
    char *text = git_run(git, &(struct git_call){.directory = directory, .words = words}).text;
    return strsep(&text, "\n");
}
