#include "enforcer/run/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/run/identity.h"
#include "enforcer/services/verify/judge.h"

#define MACHINE_DIRECTORY "/etc/ambit"
#define MACHINE_FILE "trusted-signers"
#define MACHINE_SIGNERS MACHINE_DIRECTORY "/" MACHINE_FILE

/* Returns -1 only if there is nothing of that name: any doubt must not turn the check off. */
static int open_roots_own(int directory, const char *name, mode_t type, const char *path)
{
    const int file = openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 && errno == ENOENT)
        return -1;
    if (file < 0 && errno != ELOOP)
        fail("cannot open %s: %m", path);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0 || (status.st_mode & S_IFMT) != type ||
        status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH)))
        fail("%s must be a %s, not a symlink, that root owns and only root can write", path,
             type == S_IFDIR ? "directory" : "regular file");
    return file;
}

/* The directory is checked even without the file, since whoever can write it could remove that. */
static char *read_machine_signers(size_t *size)
{
    CLOSING const int directory =
        open_roots_own(AT_FDCWD, MACHINE_DIRECTORY, S_IFDIR, MACHINE_DIRECTORY);
    CLOSING const int file =
        directory < 0 ? -1 : open_roots_own(directory, MACHINE_FILE, S_IFREG, MACHINE_SIGNERS);
    char *text = file < 0 ? NULL : read_all(file, SIGNERS_MAX_SIZE, size);
    if (file >= 0 && text == NULL)
        fail("cannot read " MACHINE_SIGNERS ": %m");
    return text;
}

/* Returns NULL with errno set. */
static char *read_as_caller(struct launch *launch, const char *path, size_t limit, size_t *size)
{
    identity_lend(launch);
    CLOSING const int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    char *text = file < 0 ? NULL : read_all(file, limit, size);
    identity_reclaim(launch);
    if (text != NULL)
        *PUSH(launch->options.protects) = path;
    return text;
}

/* Each would let the invoking user choose what only root should: a signer, a user or a cgroup. */
static void refuse_option(const char *name, const char *value)
{
    if (value != NULL)
        fail("%s is refused through sudo, because " MACHINE_SIGNERS " exists", name);
}

/* The judge has no privilege. Nor is it the invoking user, who might trace it and forge its word.
 */
static void await_judge(const struct launch *launch, struct document signature,
                        struct document signers)
{
    const struct document bundle = {launch->options.bundle,
                                    {(const char *)launch->bytes, launch->size}};
    const bool through_sudo = launch->privileged && launch->caller.uid != 0;
    int ends[2];
    channel_open(ends);
    const pid_t judge = must(fork(), "check the signature");
    if (judge == 0) {
        keep_descriptors(&ends[1], 1);
        identity_drop(launch, through_sudo ? &identity_nobody : &launch->workload, 0);
        trust_judge(bundle, signature, signers);
        _exit(!channel_send(ends[1], MESSAGE_READY, 0, -1));
    }
    close(ends[1]);
    int status = 0;
    if (waitpid(judge, &status, 0) == judge && WIFSIGNALED(status))
        fail("the check of %s was killed by signal %d", signature.path, WTERMSIG(status));
    channel_await(ends[0], MESSAGE_READY);
    close(ends[0]);
}

static void verify(struct launch *launch, struct document signers)
{
    const char *path = format_text("%s.sig", launch->options.bundle);
    size_t size = 0;
    FREEING char *const text = read_as_caller(launch, path, SIGNATURE_MAX_SIZE, &size);
    if (text == NULL)
        fail("%s demands a signature, and %s cannot be read: %m; sign a compiled bundle with "
             "`ssh-keygen -Y sign -n " SIGNATURE_NAMESPACE " -f KEY BUNDLE`",
             signers.path, path);
    await_judge(launch, (struct document){path, {text, size}}, signers);
}

void trust_check(struct launch *launch)
{
    const struct options *options = &launch->options;
    const bool through_sudo = launch->privileged && launch->caller.uid != 0;
    size_t size = 0;
    FREEING char *const machine = through_sudo ? read_machine_signers(&size) : NULL;
    if (machine != NULL) {
        refuse_option("--trust", options->trust);
        refuse_option("--user", options->user);
        refuse_option("--cgroup", options->cgroup);
        verify(launch, (struct document){MACHINE_SIGNERS, {machine, size}});
    } else if (options->trust != NULL) {
        FREEING char *const given = read_as_caller(launch, options->trust, SIGNERS_MAX_SIZE, &size);
        if (given == NULL)
            fail("--trust %s: %m", options->trust);
        verify(launch, (struct document){options->trust, {given, size}});
    }
}
