#include "enforcer/run/no_links.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"

enum {
    FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC
};

/* Inside another sandbox `openat2` may be missing, since seccomp cannot read its flags. */
static int open_by_names(int root, const char *path)
{
    FREEING char *const names = format_text("%s", path);
    int directory = openat(root, ".", FLAGS);
    for (char *rest = names, *name; directory >= 0 && (name = strsep(&rest, "/")) != NULL;) {
        CLOSING const int parent = directory;
        directory = openat(parent, *name == '\0' ? "." : name, FLAGS | O_NOFOLLOW);
    }
    return directory;
}

int open_without_links(int root, const char *path)
{
    const struct open_how how = {.flags = FLAGS, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    const int directory = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    return directory < 0 && errno == ENOSYS ? open_by_names(root, path) : directory;
}
