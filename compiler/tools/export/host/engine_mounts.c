/* This file writes the mounts of a Docker or podman line. The two differ in several options. */
#include "compiler/tools/export/host/engine_mounts.h"

#include <inttypes.h>
#include <linux/mount.h>
#include <mntent.h>
#include <string.h>

#include "compiler/tools/export/text/document.h"
#include "compiler/tools/export/text/shell.h"
#include "enforcer/lib/base/fail.h"

void line_add(struct line *line, const char *option, const char *value)
{
    shell_add_below(&line->text, option);
    shell_add(&line->text, value);
}

const char *line_output_path(const struct line *line, const char *name)
{
    return arena_format(line->job->arena, "%s/%s", line->plan->output, name);
}

/* Both engines keep paths as JSON. */
const char *line_path(const char *path, const char *special)
{
    json_decref(pack("s", path));
    if (strpbrk(path, special) != NULL || has_suffix(path, " ") || has_suffix(path, "\t"))
        fail("the path `%s` cannot be spelt on the engine's command line", path);
    return path;
}

/* `--mount` takes one record of CSV. */
static const char *csv_field(struct arena *arena, const char *key, const char *path)
{
    const char *field = arena_format(arena, "%s=%s", key, line_path(path, "\r\n"));
    if (strpbrk(field, ",\"") == NULL)
        return field;
    struct buffer quoted = {.arena = arena};
    for (; *field != '\0'; field++)
        buffer_add_bytes(&quoted, *field == '"' ? "\"\"" : field, *field == '"' ? 2 : 1);
    return arena_format(arena, "\"%s\"", buffer_text(&quoted));
}

/* Where the kernel cannot make submounts read-only too, Docker must refuse and not go on. */
void line_add_bind(struct line *line, const char *source, const char *path, bool read_only)
{
    struct arena *arena = line->job->arena;
    const char *sealed = line->podman
                             ? ",readonly,bind-propagation=rprivate"
                             : ",readonly,bind-recursive=readonly,bind-propagation=rprivate";
    line_add(line, "--mount",
             arena_format(arena, "type=bind,%s,%s%s", csv_field(arena, "source", source),
                          csv_field(arena, "target", path), read_only ? sealed : ""));
}

/* Podman takes no `uid=`, and without `notmpcopyup` it fills the space with the image's files. */
static void add_memory(struct line *line, const struct host_mount *mount)
{
    struct arena *arena = line->job->arena;
    const struct user *user = &line->job->launch.workload;
    line_add(
        line, "--tmpfs",
        arena_format(arena, "%s:%s,%s,size=%" PRIu64 ",mode=%o,%s", line_path(mount->path, ":"),
                     mount->attributes & MOUNT_ATTR_RDONLY ? "ro" : "rw",
                     mount->attributes & MOUNT_ATTR_NOEXEC ? "noexec" : "exec", mount->size,
                     mount->mode & 07777,
                     line->podman ? "notmpcopyup,U"
                                  : arena_format(arena, "uid=%u,gid=%u", user->uid, user->gid)));
}

/* Whether `point` lies beneath this bind's source, and no deeper mount takes its place. */
static bool shows_submount(const struct line *line, const struct host_mount *bind,
                           const char *point)
{
    if (!path_within(point, bind->source) || strcmp(point, bind->source) == 0)
        return false;
    const char *inside =
        arena_format(line->job->arena, "%s%s", bind->path, point + strlen(bind->source));
    for (const struct host_mount *later = bind + 1;
         later < line->plan->mounts.items + line->plan->mounts.count; later++)
        if (path_within(inside, later->path))
            return false;
    return true;
}

/* Podman 4 makes only the top of a bind read-only, and has no option for the mounts beneath. */
static void assess_submounts(const struct line *line, const struct host_mount *bind)
{
    FILE *table = setmntent("/proc/self/mounts", "re");
    if (table == NULL)
        fail("cannot list this host's mounts: %m");
    for (const struct mntent *entry; (entry = getmntent(table)) != NULL;)
        if (hasmntopt(entry, "rw") != NULL && shows_submount(line, bind, entry->mnt_dir))
            coverage_lose(&line->job->coverage, bind->origin, LOSS_WIDER,
                          arena_format(line->job->arena,
                                       "podman leaves the mount %s beneath it writable",
                                       entry->mnt_dir));
    endmntent(table);
}

void line_add_mounts(struct line *line)
{
    FOR_EACH(mount, line->plan->mounts) {
        const bool read_only = mount->attributes & MOUNT_ATTR_RDONLY;
        if (mount->kind == HOST_MEMORY)
            add_memory(line, mount);
        else if (mount->kind == HOST_FILE)
            line_add_bind(line, line_output_path(line, mount->source), mount->path, true);
        else if (mount->kind == HOST_BIND || mount->kind == HOST_PIN)
            line_add_bind(line, mount->source, mount->path, read_only);
        else if (mount->kind == HOST_DEVICE && !(mount->attributes & MOUNT_ATTR_NODEV))
            line_add(line, "--device",
                     arena_format(line->job->arena, "%s:rw", line_path(mount->path, ":")));
        if (mount->kind == HOST_BIND && read_only && line->podman &&
            !line->job->config->full_sandbox)
            assess_submounts(line, mount);
    }
}
