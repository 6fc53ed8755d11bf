/*
 * This file opens a git index that the workload wrote, and finds its repository's hash size. The
 * clean-up calls it with the caller's rights over files.
 */
#include "enforcer/lib/formats/git/directory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/formats/git/index.h"

/* A linked worktree keeps its index in `worktrees/NAME`, beneath the settings. */
static char *config_path_for(const char *index)
{
    static const char linked[] = "/worktrees/";
    const char *end = strrchr(index, '/');
    const char *name = memrchr(index, '/', (size_t)(end - index));
    const char *holder = name == NULL ? NULL : memrchr(index, '/', (size_t)(name - index));
    if (holder != NULL && strncmp(holder, linked, strlen(linked)) == 0)
        end = holder;
    return format_text("%.*s/config", (int)(end - index), index);
}

/* Settings that the workload made are kept from the host's git, so they do not count. */
static size_t hash_size_for(const struct grants *grants, const char *index)
{
    FREEING char *const path = config_path_for(index);
    const struct grant *protect = match_path(grants, path).protect;
    const bool is_hosts = protect != NULL && protect->mode != 0;
    FREEING char *const config = is_hosts ? read_text_at(AT_FDCWD, path) : NULL;
    return git_hash_size(config);
}

bool git_index_leads_away(const struct grants *grants, int directory, const char *name,
                          const char *path)
{
    if (!git_index_is_named(name))
        return false;
    struct stat status;
    CLOSING const int file =
        openat(directory, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return true;
    const size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (bytes == MAP_FAILED)
        return size != 0;
    const bool harmless = git_index_is_harmless(bytes, size, hash_size_for(grants, path));
    munmap(bytes, size);
    return !harmless;
}
