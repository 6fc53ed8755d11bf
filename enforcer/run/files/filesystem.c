#include "enforcer/run/files/filesystem.h"

#include <inttypes.h>
#include <sys/mount.h>
#include <sys/stat.h>

int filesystem_make(const char *type, const char *const *options, uint32_t attributes)
{
    CLOSING const int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    for (; *options != NULL; options += 2)
        if (fsconfig(context, options[1] == NULL ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING,
                     options[0], options[1], 0) < 0)
            return -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
}

/* Empty files take no space but do take memory, so their number is bounded with the size. */
int filesystem_in_memory(const struct launch *launch, const struct step *step)
{
    enum {
        BYTES_A_FILE = 2048,
        SPARE_FILES = 4096
    };
    FREEING char *const mode = format_text("%o", step->mode & ALLPERMS);
    FREEING char *const uid = format_text("%u", launch->workload.uid);
    FREEING char *const gid = format_text("%u", launch->workload.gid);
    FREEING char *const size = format_text("%" PRIu64, step->size);
    FREEING char *const files = format_text("%" PRIu64, step->size / BYTES_A_FILE + SPARE_FILES);
    const char *const options[] = {
        "mode", mode,        "uid", uid, "gid", gid, step->size == 0 ? NULL : "size",
        size,   "nr_inodes", files, NULL};
    return filesystem_make("tmpfs", options, step->attributes);
}
