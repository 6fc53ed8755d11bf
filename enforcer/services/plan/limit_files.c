/*
 * This file shows the run's limits under /sys. Plain files are not enough for that. The JVM, .NET
 * and Go look in /proc/self/mountinfo for a mount of type cgroup, and read the files at its mount
 * point. So each hierarchy is really mounted, from inside the run's cgroup namespace, and is then
 * shown in one of three ways: see `enum showing`. The planner calls it with the caller's right to
 * read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/limit_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/host/own_cgroup.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/kernel_files.h"
#include "enforcer/services/plan/pool.h"

#define CORES "/sys/devices/system/cpu"
#define OWN_CGROUP __attribute__((cleanup(own_cgroup_free)))

/* Version 1 shows "no limit" as this number, or as one a few pages smaller. */
#define V1_UNLIMITED "9223372036854771712"
#define UNLIMITED (UINT64_C(1) << 62)

enum {
    PERIOD_US = 100000,
    LOOK = RIGHT_READ_FILE | RIGHT_READ_DIR
};

enum showing {
    /* The run has this cgroup to itself. All is readable, so that the use is seen as it changes. */
    SHOW_OWN,
    /*
     * The run is in its launcher's version 2 cgroup, which has no children. Landlock keeps its
     * files shut, except for the generated ones that are mounted on them. This serves runtimes that
     * ask `statfs` for the version, which a tmpfs would mislead.
     */
    SHOW_SHARED,
    /* A tmpfs that holds only generated files lies on top of the mount. */
    SHOW_COVERED
};

/* The tightest of the policy's limits and those of every cgroup above the run. */
struct shown_limits {
    uint64_t memory; /* bytes, or UNLIMITED */
    uint64_t cpu;    /* thousandths of a core, or UNLIMITED */
    bool version_1;
};

struct hierarchy {
    const char *resolved;  /* its mount point inside */
    const char *directory; /* the same cgroup on the host, or NULL */
    enum showing showing;
};

/* Returns the file's text on the heap, or NULL. */
static char *read_cgroup_file(const char *cgroup, const char *name)
{
    FREEING char *const path = format_text("%s/%s", cgroup, name);
    return read_text_at(AT_FDCWD, path);
}

static uint64_t memory_limit_of(const char *cgroup, bool version_1)
{
    FREEING char *const text =
        read_cgroup_file(cgroup, version_1 ? "memory.limit_in_bytes" : "memory.max");
    return text == NULL ? 0 : strtoull(text, NULL, 10);
}

/* Version 2 has "QUOTA PERIOD" in one file. No quota is "max" there, and -1 in version 1. */
static uint64_t cpu_limit_of(const char *cgroup, bool version_1)
{
    FREEING char *const text = read_cgroup_file(cgroup, version_1 ? "cpu.cfs_quota_us" : "cpu.max");
    char *rest = NULL;
    const long long quota = text == NULL ? 0 : strtoll(text, &rest, 10);
    if (quota <= 0)
        return 0;
    FREEING char *const apart = version_1 ? read_cgroup_file(cgroup, "cpu.cfs_period_us") : NULL;
    const uint64_t period = strtoull(apart != NULL ? apart : rest, NULL, 10);
    return period == 0 ? 0 : (uint64_t)quota * 1000 / period;
}

/* `own` is the run's cgroup, or NULL. `limit_of` returns 0 for a cgroup that sets no limit. */
static uint64_t tightest(const struct limit *rule, const char *own,
                         const struct own_cgroup *launchers,
                         uint64_t (*limit_of)(const char *, bool))
{
    uint64_t least = rule != NULL && rule->value < UNLIMITED ? rule->value : UNLIMITED;
    if (launchers->directory == NULL)
        return least;
    FREEING char *const directory = format_text("%s", own != NULL ? own : launchers->directory);
    do {
        const uint64_t limit = limit_of(directory, *launchers->controllers != '\0');
        least = limit != 0 && limit < least ? limit : least;
    } while (own_cgroup_climb(directory));
    return least;
}

static struct shown_limits find_limits(const struct launch *launch)
{
    const struct policy *policy = &launch->bundle.policy;
    OWN_CGROUP const struct own_cgroup memory = own_cgroup_find("memory");
    OWN_CGROUP const struct own_cgroup cpu = own_cgroup_find("cpu");
    return (struct shown_limits){tightest(policy_limit(policy, LIMIT_MEMORY),
                                          launch->cgroups[CONTROLLER_MEMORY], &memory,
                                          memory_limit_of),
                                 tightest(policy_limit(policy, LIMIT_CPU),
                                          launch->cgroups[CONTROLLER_CPU], &cpu, cpu_limit_of),
                                 memory.controllers != NULL && *memory.controllers != '\0'};
}

/* A rule that names a path in the directory, or hides it, has the last word. */
static bool is_left_to_ambit(const struct view *view, const char *directory)
{
    FOR_EACH(grant, view->grants)
        if (path_within(grant->path, directory))
            return false;
    return match_path(&view->grants, directory).hide == NULL;
}

static bool is_the_hosts(const struct view *view, const char *directory)
{
    const struct path_verdict verdict = match_path(&view->grants, directory);
    return shows_host(&verdict);
}

static void add_grant(grant_list *grants, uint32_t kind, const char *path, const char *text)
{
    const uint32_t access = text == NULL ? 0 : RIGHT_READ_FILE;
    *PUSH(*grants) =
        (struct grant){.path = path, .entry = {.kind = kind, .access = access}, .text = text};
}

/*
 * The C library counts `online` for the usable cores. For the highest number that a core can have,
 * it reads `possible`, or before glibc 2.34 counts the directories.
 */
static void add_core_files(grant_list *grants, const struct cores *cores)
{
    struct cores all = {0};
    for (size_t core = 0, count = (size_t)get_nprocs_conf(); core < count; core++) {
        FREEING char *const path = format_text(CORES "/cpu%zu", core);
        add_grant(grants, MOUNT_EMPTY, pool_text(path), NULL);
        CPU_SET_S(core, sizeof(all.mask), all.mask);
    }
    add_grant(grants, MOUNT_GENERATED, CORES "/online", cores_list(cores));
    add_grant(grants, MOUNT_GENERATED, CORES "/possible", cores_list(&all));
    add_grant(grants, MOUNT_GENERATED, CORES "/present", cores_list(&all));
}

/* Where a rule such as `read /sys` shows the host's cgroups, only a `limit` rule replaces them. */
static bool may_show_cgroups(const struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    const bool limited =
        policy_limit(policy, LIMIT_MEMORY) != NULL || policy_limit(policy, LIMIT_CPU) != NULL;
    return is_left_to_ambit(view, CGROUP_MOUNTS) &&
           (!is_the_hosts(view, CGROUP_MOUNTS) || (limited && access(CGROUP_MOUNTS, F_OK) == 0));
}

void limit_files_add(struct view *view, const struct cores *cores)
{
    /* A guest has only the memory and the cores that its limits allow. */
    if (view->roots.launch->in_place || runs_in_vm(view->roots.launch))
        return;
    grant_list grants = {0};
    if (cores != NULL && is_left_to_ambit(view, CORES) && !is_the_hosts(view, CORES))
        add_core_files(&grants, cores);
    const struct shown_limits limits = find_limits(view->roots.launch);
    if ((limits.memory < UNLIMITED || limits.cpu < UNLIMITED) && may_show_cgroups(view)) {
        view->limits = pool_copy(&limits, sizeof(limits));
        *PUSH(grants) = (struct grant){
            .path = CGROUP_MOUNTS, .entry = {.kind = MOUNT_GENERATED}, .mode = S_IFDIR};
    }
    view_add(view, &grants);
    free(grants.items);
}

static void add_directory(struct step_list *list, const char *path)
{
    step_list_add(list, (struct step){.kind = STEP_NODE, .path = path, .mode = S_IFDIR | 0755});
}

/* The kernel finds a version 1 hierarchy by its controllers; a name that it also has is left out.
 */
static void mount_hierarchy(struct step_list *list, const struct hierarchy *hierarchy,
                            const char *controllers)
{
    char *text = pool_text(controllers);
    char *name = strstr(text, ",name=");
    if (name != NULL)
        *name = '\0';
    step_list_add(list, (struct step){.kind = STEP_CGROUP,
                                      .path = hierarchy->resolved,
                                      .text = text,
                                      .mode = S_IFDIR,
                                      .attributes = SEALED,
                                      .access = hierarchy->showing == SHOW_OWN ? LOOK : 0});
}

static void mount_cover(struct step_list *list)
{
    step_list_add(list, (struct step){.kind = STEP_TMPFS,
                                      .path = CGROUP_MOUNTS,
                                      .mode = S_IFDIR | 0755,
                                      .attributes = INERT,
                                      .access = LOOK});
}

static void seal_cover(struct step_list *list)
{
    step_list_add(list, (struct step){.kind = STEP_SEAL, .path = CGROUP_MOUNTS});
}

/* Has the file say `value`. In a real cgroup, a file that does not exist cannot be added. */
static void show(struct step_list *list, const struct hierarchy *hierarchy, const char *name,
                 const char *value)
{
    FREEING char *const line = format_text("%s\n", value);
    const char *path = pool_join(hierarchy->resolved, name, strlen(name));
    const mode_t mode = S_IFREG | 0444;
    if (hierarchy->showing == SHOW_COVERED) {
        step_list_add(
            list,
            (struct step){.kind = STEP_NODE, .path = path, .text = pool_text(line), .mode = mode});
        return;
    }
    FREEING char *const real = read_cgroup_file(hierarchy->directory, name);
    if (real == NULL || (hierarchy->showing == SHOW_OWN && strcmp(real, line) == 0))
        return;
    const char *source = step_list_stage(list, mode, pool_text(line));
    step_list_add(list, (struct step){.kind = STEP_REBIND,
                                      .path = path,
                                      .text = source,
                                      .mode = S_IFREG,
                                      .attributes = SEALED,
                                      .access = RIGHT_READ_FILE});
}

static char *memory_text(const struct shown_limits *limits, const char *unlimited)
{
    return limits->memory == UNLIMITED ? format_text("%s", unlimited)
                                       : format_text("%" PRIu64, limits->memory);
}

static char *quota_text(const struct shown_limits *limits, const char *unlimited)
{
    return limits->cpu == UNLIMITED ? format_text("%s", unlimited)
                                    : format_text("%" PRIu64, limits->cpu * (PERIOD_US / 1000));
}

/* A mount beneath the cover only has to be listed. The run's own goes on top of the cover. */
static void mount_version_1(struct step_list *list, const struct hierarchy *hierarchy, bool on_top)
{
    OWN_CGROUP const struct own_cgroup cgroup =
        own_cgroup_find(strrchr(hierarchy->resolved, '/') + 1);
    add_directory(list, hierarchy->resolved);
    if (cgroup.controllers != NULL && *cgroup.controllers != '\0' &&
        on_top == (hierarchy->showing == SHOW_OWN))
        mount_hierarchy(list, hierarchy, cgroup.controllers);
}

static struct hierarchy version_1_hierarchy(const char *resolved, const char *own)
{
    return (struct hierarchy){resolved, own, own != NULL ? SHOW_OWN : SHOW_COVERED};
}

/* The JVM believes none of these four hierarchies unless it finds them all. */
static void lay_version_1(const struct view *view, struct step_list *list)
{
    const char *const *own = view->roots.launch->cgroups;
    const bool cpu_is_unified = own[CONTROLLER_CPU] != NULL && own[CONTROLLER_UNIFIED] != NULL &&
                                strcmp(own[CONTROLLER_CPU], own[CONTROLLER_UNIFIED]) == 0;
    const struct hierarchy all[] = {
        version_1_hierarchy(CGROUP_MOUNTS "/memory", own[CONTROLLER_MEMORY]),
        version_1_hierarchy(CGROUP_MOUNTS "/cpu", cpu_is_unified ? NULL : own[CONTROLLER_CPU]),
        version_1_hierarchy(CGROUP_MOUNTS "/cpuacct", NULL),
        version_1_hierarchy(CGROUP_MOUNTS "/cpuset", NULL),
    };
    for (size_t i = 0; i < COUNT_OF(all); i++)
        if (all[i].showing == SHOW_COVERED)
            mount_version_1(list, &all[i], false);
    mount_cover(list);
    const struct hierarchy *memory = &all[0];
    const struct hierarchy *cpu = &all[1];
    mount_version_1(list, memory, true);
    mount_version_1(list, cpu, true);

    FREEING char *const bytes = memory_text(view->limits, V1_UNLIMITED);
    FREEING char *const quota = quota_text(view->limits, "-1");
    FREEING char *const period = format_text("%d", PERIOD_US);
    show(list, memory, "memory.limit_in_bytes", bytes);
    show(list, memory, "memory.soft_limit_in_bytes", V1_UNLIMITED);
    show(list, cpu, "cpu.cfs_quota_us", quota);
    show(list, cpu, "cpu.cfs_period_us", period);
    seal_cover(list);
}

static enum showing version_2_showing(const struct view *view, const char *directory)
{
    if (directory == NULL)
        return SHOW_COVERED;
    CLOSING const int cgroup = open(directory, O_PATH | O_CLOEXEC);
    const char *needed = view->limits->memory < UNLIMITED ? "memory.max" : "cpu.max";
    struct stat status;
    if (faccessat(cgroup, needed, R_OK, 0) < 0 || fstat(cgroup, &status) < 0)
        return SHOW_COVERED;
    if (view->roots.launch->cgroups[CONTROLLER_UNIFIED] != NULL)
        return SHOW_OWN;
    const bool has_children = status.st_nlink > 2;
    const bool has_landlock = !runs_in_gvisor(view->roots.launch);
    return has_children || !(status.st_mode & S_IXOTH) || !has_landlock ? SHOW_COVERED
                                                                        : SHOW_SHARED;
}

static void lay_version_2(const struct view *view, struct step_list *list)
{
    OWN_CGROUP const struct own_cgroup launchers = own_cgroup_find("memory");
    const char *own = view->roots.launch->cgroups[CONTROLLER_UNIFIED];
    const char *directory = own != NULL ? own : launchers.directory;
    const struct hierarchy all = {CGROUP_MOUNTS, directory, version_2_showing(view, directory)};
    if (directory != NULL)
        mount_hierarchy(list, &all, "");
    if (all.showing == SHOW_COVERED)
        mount_cover(list);

    FREEING char *const bytes = memory_text(view->limits, "max");
    FREEING char *const quota = quota_text(view->limits, "max");
    FREEING char *const share = format_text("%s %d", quota, PERIOD_US);
    /* A newer JVM reads no limit at all unless both of these are listed. */
    show(list, &all, "cgroup.controllers", "cpu memory");
    show(list, &all, "memory.max", bytes);
    show(list, &all, "memory.high", "max");
    show(list, &all, "cpu.max", share);
    if (all.showing == SHOW_COVERED)
        seal_cover(list);
}

void limit_files_add_steps(const struct view *view, struct step_list *list)
{
    (view->limits->version_1 ? lay_version_1 : lay_version_2)(view, list);
}
