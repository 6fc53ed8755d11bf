#include "enforcer/run/trust/trust.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "enforcer/base/fail.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/trust/signature.h"
#include "enforcer/run/trust/signers.h"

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

static void verify(struct launch *launch, const char *signers_path, struct slice signers)
{
    const char *bundle = launch->options.bundle;
    const char *path = format_text("%s.sig", bundle);
    size_t size = 0;
    FREEING char *const text = read_as_caller(launch, path, SIGNATURE_MAX_SIZE, &size);
    if (text == NULL)
        fail("%s demands a signature, and %s cannot be read: %m; sign a compiled bundle with "
             "`ssh-keygen -Y sign -n " SIGNATURE_NAMESPACE " -f KEY BUNDLE`",
             signers_path, path);

    uint8_t key[KEY_SIZE];
    const struct slice message = {(const char *)launch->bytes, launch->size};
    const char *fault = signature_verify((struct slice){text, size}, message, key);
    if (fault != NULL)
        fail("cannot use the signature %s: %s", path, fault);
    const struct standing standing = signers_judge(signers, key, time(NULL));
    if (standing.fault != NULL && standing.line == 0)
        fail("the bundle %s is not trusted: %s: %s", bundle, signers_path, standing.fault);
    if (standing.fault != NULL)
        fail("the bundle %s is not trusted: %s:%zu: %s", bundle, signers_path, standing.line,
             standing.fault);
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
        verify(launch, MACHINE_SIGNERS, (struct slice){machine, size});
    } else if (options->trust != NULL) {
        FREEING char *const given = read_as_caller(launch, options->trust, SIGNERS_MAX_SIZE, &size);
        if (given == NULL)
            fail("--trust %s: %m", options->trust);
        verify(launch, options->trust, (struct slice){given, size});
    }
}
