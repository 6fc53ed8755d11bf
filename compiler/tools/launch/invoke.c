/* This file finds `ambit-run` beside this program, and puts a bundle into a file without a name. */
#include "compiler/tools/launch/invoke.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/base/file_io.h"

/*
 * Inside another sandbox there are no memfds. A file without a name leaves nothing behind either.
 */
static int open_nameless(bool *sealable)
{
    const int descriptor = memfd_create("ambit-bundle", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    *sealable = descriptor >= 0;
    if (descriptor >= 0 || errno != ENOSYS)
        return descriptor;
    return open(P_tmpdir, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR);
}

const char *bundle_to_descriptor(const struct compilation *result, int *held)
{
    const int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    bool sealable = false;
    const int descriptor = open_nameless(&sealable);
    if (descriptor < 0)
        return strerror(errno);
    const char *fault = file_write_all(descriptor, result->bytes, result->size);
    if (fault == NULL && ((sealable && fcntl(descriptor, F_ADD_SEALS, seals) != 0) ||
                          (*held = fcntl(descriptor, F_DUPFD, STDERR_FILENO + 1)) < 0))
        fault = strerror(errno);
    close(descriptor);
    return fault;
}

char *enforcer_path(struct arena *arena)
{
    char self[PATH_MAX];
    const ssize_t length = readlink("/proc/self/exe", self, sizeof(self));
    const char *slash = length > 0 ? memrchr(self, '/', (size_t)length) : NULL;
    char *path =
        slash == NULL ? NULL : arena_format(arena, "%.*s/ambit-run", (int)(slash - self), self);
    return path != NULL && access(path, X_OK) == 0 ? path : NULL;
}
