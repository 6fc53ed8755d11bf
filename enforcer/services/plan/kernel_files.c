/*
 * This file finds the host's files that a kernel of its own needs, and mounts them in the reserved
 * directory. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#include "enforcer/services/plan/kernel_files.h"

#include <errno.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/vm_files.h"

enum {
    STATE_SIZE = 16 << 20
};

static bool only_root_changes(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && status.st_uid == 0 &&
           (S_ISLNK(status.st_mode) || !(status.st_mode & (S_IWGRP | S_IWOTH)));
}

const char *kernel_file_trusted(const char *path)
{
    const struct resolved_path resolved = walk(NULL, path);
    if (resolved.error != 0) {
        errno = resolved.error;
        return NULL;
    }
    bool is_trusted = only_root_changes(resolved.path);
    for (const struct followed_link *link = resolved.links; link != NULL; link = link->earlier)
        is_trusted = is_trusted && only_root_changes(link->path);
    errno = EPERM;
    return is_trusted ? resolved.path : NULL;
}

static void refuse_writable(const struct view *view, const char *inside, const char *source)
{
    const struct path_verdict verdict = match_path(&view->grants, inside);
    if (verdict.writable && backing_of(&verdict) == BACKING_HOST)
        fail_rule(&view->roots.launch->bundle.policy, verdict.tree->entry.origin,
                  "the workload could change %s, which starts its kernel; `protect` that path",
                  source);
}

void kernel_files_guard(const struct view *view, const char *source)
{
    FREEING char *const inside = roots_place(&view->roots, source);
    refuse_writable(view, inside, source);
    FOR_EACH(grant, view->grants)
        if (kind_writes_host(grant->entry.kind) &&
            path_within(grant->source != NULL ? grant->source : grant->path, source))
            refuse_writable(view, grant->path, source);
}

void kernel_files_bind(const struct view *view, struct step_list *list, const char *source,
                       const char *place, uint32_t access)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    const origin_id origin = policy_own_kernel(policy)->origin;
    kernel_files_guard(view, source);
    struct stat status;
    if (lstat(source, &status) < 0)
        fail_rule(policy, origin, "cannot reach %s: %m", source);
    step_list_make(list, KERNEL_DIRECTORY,
                   (struct step){.origin = origin,
                                 .path = place,
                                 .mode = S_ISDIR(status.st_mode) ? S_IFDIR | 0755 : S_IFREG});
    step_list_add(list,
                  (struct step){.kind = STEP_BIND,
                                .origin = origin,
                                .path = place,
                                .text = source,
                                .mode = status.st_mode & S_IFMT,
                                .attributes = MOUNT_ATTR_RDONLY |
                                              (S_ISCHR(status.st_mode) ? 0 : MOUNT_ATTR_NODEV) |
                                              (access & RIGHT_EXECUTE ? 0 : MOUNT_ATTR_NOEXEC),
                                .access = access});
}

/* The first is where gVisor's own packages and Debian's put it, and the second its installer. */
const char *kernel_find_runsc(const char **problem)
{
    static const char *const places[] = {"/usr/bin/runsc", "/usr/local/bin/runsc"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        const char *runsc = kernel_file_trusted(places[i]);
        if (runsc != NULL)
            return runsc;
        if (errno == ENOENT)
            continue;
        FREEING char *const text =
            errno == EPERM
                ? format_text("a user other than root could change %s; give it to root, and take "
                              "the others' right to write away",
                              places[i])
                : format_text("cannot reach %s: %m", places[i]);
        *problem = pool_text(text);
        return NULL;
    }
    *problem = "runsc is in neither /usr/bin nor /usr/local/bin; install the package runsc";
    return NULL;
}

/* Newer releases of runsc mount their own root on /tmp, whatever TMPDIR says. */
static void add_empty_tmp(struct step_list *list, origin_id origin)
{
    for (size_t i = 0; i < list->steps.count; i++)
        if (path_within(list->steps.items[i].path, "/tmp"))
            return;
    if (!list->root_is_hosts)
        step_list_make(list, "/",
                       (struct step){.origin = origin, .path = "/tmp", .mode = S_IFDIR | 0555});
}

static void add_gvisor(const struct view *view, struct step_list *list, origin_id origin)
{
    static const char *const returns[] = {
        [ARCH_X86_64] = "\xc3", [ARCH_AARCH64] = "\xc0\x03\x5f\xd6"};
    const char *problem = NULL;
    const char *runsc = kernel_find_runsc(&problem);
    if (runsc == NULL)
        fail_rule(&view->roots.launch->bundle.policy, origin, "%s", problem);
    struct step probe = {.origin = origin,
                         .path = KERNEL_NOEXEC_PROBE,
                         .text = returns[ARCH_NATIVE],
                         .mode = S_IFREG | 0755};
    add_empty_tmp(list, origin);
    step_list_make(list, KERNEL_PROGRAMS, probe);
    step_list_add(list, (struct step){.kind = STEP_REBIND,
                                      .origin = origin,
                                      .path = probe.path,
                                      .text = probe.path,
                                      .mode = S_IFREG,
                                      .attributes = SEALED});
    kernel_files_bind(view, list, runsc, KERNEL_RUNSC, RIGHT_READ_FILE | RIGHT_EXECUTE);
}

static void check_reserved(const struct view *view)
{
    FOR_EACH(grant, view->grants)
        if (path_within(grant->path, KERNEL_DIRECTORY))
            fail_rule(&view->roots.launch->bundle.policy, grant->entry.origin,
                      "%s is reserved for starting the sandbox's kernel; choose another path",
                      KERNEL_DIRECTORY);
}

static void add_state(struct step_list *list, origin_id origin)
{
    step_list_make(list, "/dev",
                   (struct step){.origin = origin, .path = KERNEL_STATE, .mode = S_IFDIR | 0755});
    step_list_add(list,
                  (struct step){.kind = STEP_TMPFS,
                                .origin = origin,
                                .path = KERNEL_STATE,
                                .mode = S_IFDIR | 0700,
                                .attributes = INERT,
                                .access = kind_info(PATH_SCRATCH)->access | RIGHT_RESOLVE_UNIX,
                                .size = STATE_SIZE});
}

/* A review starts nothing, and so needs none of these files. */
void kernel_files_add_steps(const struct view *view, struct step_list *list)
{
    const struct launch *launch = view->roots.launch;
    const struct setting *isolation = policy_own_kernel(&launch->bundle.policy);
    if (isolation == NULL)
        return;
    check_reserved(view);
    if (launch->program == NULL)
        return;
    add_state(list, isolation->origin);
    const struct resolved_path self = walk(NULL, "/proc/self/exe");
    if (self.error != 0)
        fail("cannot find the running %s: %s", SERVICES_PROGRAM, strerror(self.error));
    kernel_files_bind(view, list, self.path, KERNEL_SERVICES, RIGHT_READ_FILE | RIGHT_EXECUTE);
    if (runs_in_vm(launch))
        vm_files_add_steps(view, list);
    else
        add_gvisor(view, list, isolation->origin);
}
