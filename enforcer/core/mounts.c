/*
 * Carries the plan out in the builder's private mount namespace, and makes the result its root.
 * Each step also adds its Landlock rule, so that two layers hold every grant.
 *
 * The builder can mount, but opens the host's paths with the caller's rights and follows no
 * symlink. It checks what it has opened, and not a name that could since have changed. It makes
 * files only on file systems that it has itself made, and every mount is nosuid.
 */
#include <inttypes.h>
#include <linux/fanotify.h>
#include <linux/openat2.h>
#include <sys/mount.h>

#include "enforcer/core/core.h"
#include "enforcer/lib/base/ruleset.h"

#define PLAN_REFUSED "the planner's plan is refused: "
#define MOST_CONTROLLERS 16 /* in one cgroup hierarchy */

/* One of the two trees, with the directory last used in it: most steps share their parent. */
struct side {
    int root;
    int parent;
    char *parent_path;
};

/* A name in an open directory. Whatever uses it must not follow a link of that name. */
struct entry {
    int directory;
    const char *name;
};

struct builder {
    const struct launch *launch;
    const struct step *step;
    struct side host;
    struct side inside;
    LIST(dev_t) own_devices; /* of each tmpfs made here */
    bool skips;              /* the rest of this step, which has STEP_MAY_FAIL */
    int groups[2];           /* of fanotify: for the workload's use of files, and for changes */
    bool lacks_reports;
};

int filesystem_make(const char *type, const char *const *options, uint32_t attributes)
{
    CLOSING const int context = (int)syscall(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    for (; *options != NULL; options += 2)
        if (syscall(SYS_fsconfig, context,
                    options[1] == NULL ? FSCONFIG_SET_FLAG : FSCONFIG_SET_STRING, options[0],
                    options[1], 0) < 0)
            return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
}

/* Empty files take no space but do take memory, so their number is bounded with the size. */
int filesystem_in_memory(const struct launch *launch, const struct step *step)
{
    enum {
        BYTES_A_FILE = 2048,
        SPARE_FILES = 4096
    };
    FREEING char *const mode = format_text("%o", step->mode & 07777);
    FREEING char *const uid = format_text("%u", launch->workload.uid);
    FREEING char *const gid = format_text("%u", launch->workload.gid);
    FREEING char *const size = format_text("%" PRIu64, step->size);
    FREEING char *const files = format_text("%" PRIu64, step->size / BYTES_A_FILE + SPARE_FILES);
    const char *const options[] = {
        "mode", mode,        "uid", uid, "gid", gid, step->size == 0 ? NULL : "size",
        size,   "nr_inodes", files, NULL};
    return filesystem_make("tmpfs", options, step->attributes);
}

/* A step that is skipped goes on with descriptors of -1, so that its other calls do nothing. */
static int check(struct builder *builder, long result, const char *action)
{
    const bool has_changed =
        errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == EINVAL;
    builder->skips |= result < 0 && has_changed && (builder->step->flags & STEP_MAY_FAIL);
    if (result < 0 && !builder->skips)
        fail_rule(&builder->launch->bundle.policy, builder->step->origin, "cannot %s %s: %m",
                  action, builder->step->path);
    return (int)result;
}

static void allow(struct builder *builder, int file, mode_t type)
{
    const struct launch *launch = builder->launch;
    check(builder,
          ruleset_allow(launch->descriptors[SLOT_RULESET], launch->landlock_abi, file, type,
                        builder->step->access),
          "add a Landlock rule for");
}

static struct stat examine(struct builder *builder, int file)
{
    struct stat status = {0};
    check(builder, fstat(file, &status), "examine");
    return status;
}

int open_directory(int root, const char *path)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    const struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    int directory = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    if (directory >= 0 || (errno != ENOSYS && errno != ENAMETOOLONG))
        return directory;
    /* Inside another sandbox `openat2` may be missing, since seccomp cannot read its flags. */
    FREEING char *const names = format_text("%s", path);
    directory = openat(root, ".", flags);
    for (char *rest = names, *name; directory >= 0 && (name = strsep(&rest, "/")) != NULL;) {
        CLOSING const int parent = directory;
        directory = openat(parent, *name == '\0' ? "." : name, flags | O_NOFOLLOW);
    }
    return directory;
}

static struct entry find(struct builder *builder, struct side *side, const char *path)
{
    const char *slash = strrchr(path, '/');
    const int length = (int)(slash - path);
    if (side->parent < 0 || strncmp(side->parent_path, path, (size_t)length + 1) != 0 ||
        side->parent_path[length + 1] != '\0') {
        free(side->parent_path);
        close_owned(&side->parent);
        side->parent_path = format_text("%.*s/", length, path);
        side->parent = check(builder, open_directory(side->root, side->parent_path), "reach");
    }
    return (struct entry){side->parent, slash[1] == '\0' ? "." : slash + 1};
}

/* Takes over `mount`. The root goes on top of the host's, which stays reachable until the pivot. */
static void attach(struct builder *builder, int mount)
{
    const bool is_root = builder->inside.root < 0;
    const struct entry target = is_root ? (struct entry){AT_FDCWD, "/"}
                                        : find(builder, &builder->inside, builder->step->path);
    const int from = builder->skips ? -1 : mount; /* it may lack its restrictions */
    const long result =
        syscall(SYS_move_mount, from, "", target.directory, target.name, MOVE_MOUNT_F_EMPTY_PATH);
    if (check(builder, result, "mount") == 0)
        allow(builder, mount, builder->step->mode);
    if (is_root)
        builder->inside.root = mount;
    else
        close(mount);
}

/*
 * Copies a tree with all that is mounted in it, and checks what was opened rather than its name.
 * A file is copied without AT_RECURSIVE, which would only have the kernel search the host's mounts.
 */
static int clone_tree(struct builder *builder, struct entry source, uint64_t cleared)
{
    const bool is_file = !S_ISDIR(builder->step->mode) && !(builder->step->flags & STEP_MAY_FAIL);
    const unsigned flags =
        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW | (is_file ? 0 : AT_RECURSIVE);
    const int tree = check(builder, syscall(SYS_open_tree, source.directory, source.name, flags),
                           "copy the mount of");
    if ((examine(builder, tree).st_mode & S_IFMT) != builder->step->mode &&
        !(builder->step->flags & STEP_MAY_FAIL))
        fail("%s was replaced during the launch", builder->step->path);
    struct mount_attr change = {.attr_set = builder->step->attributes | MOUNT_ATTR_NOSUID,
                                .attr_clr = cleared};
    const unsigned all = AT_EMPTY_PATH | AT_RECURSIVE;
    check(builder, syscall(SYS_mount_setattr, tree, "", all, &change, sizeof(change)), "restrict");
    return tree;
}

/*
 * Only a mark on a mount tells the workload's use of a file from the host's, and only root may
 * place one. The first group hears of the workload's opens and writes. In the second the planner
 * marks directories, and there the workload's writes are left out.
 */
static void report_use(struct builder *builder, int mount)
{
    const unsigned kind = FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_BOTH_IDS;
    const unsigned marks[] = {0, FAN_MARK_IGNORED_MASK | FAN_MARK_IGNORED_SURV_MODIFY};
    const uint64_t events[] = {FAN_OPEN | FAN_MODIFY | FAN_CLOSE_WRITE, FAN_CLOSE_WRITE};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        if (builder->groups[i] < 0)
            builder->groups[i] = (int)syscall(SYS_fanotify_init, kind, 0);
        if (syscall(SYS_fanotify_mark, builder->groups[i], FAN_MARK_ADD | FAN_MARK_MOUNT | marks[i],
                    events[i], mount, ".") < 0)
            builder->lacks_reports |= builder->step->flags & STEP_MUST_REPORT;
    }
}

/* Restrictions are only ever added, so a grant never lifts one that the host has set. */
static void bind_host(struct builder *builder)
{
    const int tree =
        clone_tree(builder, find(builder, &builder->host, step_source(builder->step)), 0);
    if (builder->step->mapped && !builder->skips)
        idmap_apply(builder->launch, builder->step, tree, AT_RECURSIVE);
    if ((builder->step->flags & STEP_REPORTS) && !builder->skips)
        report_use(builder, tree);
    attach(builder, tree);
}

static void bind_inside(struct builder *builder)
{
    const struct entry source = find(builder, &builder->inside, builder->step->text);
    attach(builder, clone_tree(builder, source, MOUNT_ATTR_NOEXEC & ~builder->step->attributes));
}

static void make_file(struct builder *builder, struct entry at)
{
    const struct step *step = builder->step;
    CLOSING const int file =
        openat(at.directory, at.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, step->mode & 07777);
    const size_t size = step->size != 0 ? step->size : strlen(step->text);
    check(builder, file < 0 ? -1 : write_all(file, step->text, size), "write");
    allow(builder, file, step->mode);
}

static bool is_own(const struct builder *builder, dev_t device)
{
    FOR_EACH(own, builder->own_devices)
        if (*own == device)
            return true;
    return false;
}

/* Nodes in scratch space must be the workload's. Root can give them away, which is quicker. */
static void make_node(struct builder *builder)
{
    const struct launch *launch = builder->launch;
    const struct step *step = builder->step;
    const struct entry at = find(builder, &builder->inside, step->path);
    const struct user *owner = &launch->workload;
    const bool differs = launch->caller.uid != 0 && owner->uid != launch->caller.uid;
    if (!is_own(builder, examine(builder, at.directory).st_dev))
        fail(PLAN_REFUSED "it would make %s among the host's files", step->path);
    if (differs)
        identity_use_files_as(launch, AS_WORKLOAD);
    if (S_ISDIR(step->mode))
        check(builder, mkdirat(at.directory, at.name, step->mode & 07777), "make");
    else if (S_ISLNK(step->mode))
        check(builder, symlinkat(step->text, at.directory, at.name), "make");
    else if (step->text != NULL)
        make_file(builder, at);
    else
        check(builder, mknodat(at.directory, at.name, step->mode, 0), "make");
    if (differs)
        identity_use_files_as(launch, AS_CALLER);
    else if (launch->caller.uid == 0 && step->owned)
        check(builder, fchownat(at.directory, at.name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW),
              "give away");
}

static void mount_memory(struct builder *builder)
{
    const int memory =
        check(builder, filesystem_in_memory(builder->launch, builder->step), "make a tmpfs for");
    *PUSH(builder->own_devices) = examine(builder, memory).st_dev;
    attach(builder, memory);
}

static void mount_draft(struct builder *builder)
{
    const struct step *step = builder->step;
    if (builder->inside.root < 0)
        fail_rule(&builder->launch->bundle.policy, step->origin,
                  "the root cannot be a draft; name the directories in it");
    CLOSING const int lower =
        clone_tree(builder, find(builder, &builder->host, step_source(step)), 0);
    /* The draft's top will be the workload's own, which must not open a closed directory. */
    check(builder, faccessat(lower, ".", R_OK | X_OK, AT_EACCESS), "read");
    if (step->mapped) /* not recursively, since an overlay does not show the mounts beneath */
        idmap_apply(builder->launch, step, lower, 0);
    const struct entry at = find(builder, &builder->inside, step->path);
    CLOSING const int mount_point =
        check(builder, openat(at.directory, at.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
              "open");
    attach(builder, draft_make(builder->launch, step, lower, mount_point));
}

static void mount_new(struct builder *builder, const char *type, const char *const *options)
{
    attach(builder, check(builder, filesystem_make(type, options, builder->step->attributes),
                          "make a file system for"));
}

/* The directory beneath holds the masks, and only this descriptor reaches them afterwards. */
static void mount_proc(struct builder *builder)
{
    const int planner = builder->launch->descriptors[SLOT_PLAN_FROM_PLANNER];
    if (builder->step->flags & STEP_HANDS_OVER) {
        CLOSING const int masks =
            check(builder, open_directory(builder->inside.root, builder->step->path), "open");
        channel_send(planner, MESSAGE_DESCRIPTOR, 0, masks);
        channel_send(planner, MESSAGE_DESCRIPTOR, 0, builder->inside.root);
        for (size_t i = 0; i < COUNT_OF(builder->groups); i++)
            channel_send(planner, MESSAGE_DESCRIPTOR, 0,
                         builder->lacks_reports ? -1 : builder->groups[i]);
    }
    mount_new(builder, "proc", (const char *[]){NULL});
}

static void mount_terminals(struct builder *builder)
{
    mount_new(builder, "devpts",
              (const char *[]){"ptmxmode", "0666", "mode", "0620", "max", "256", NULL});
}

/* From inside init's cgroup namespace, this can neither make a hierarchy nor change one. */
static void mount_cgroup(struct builder *builder)
{
    const char *options[2 * MOST_CONTROLLERS + 1] = {0};
    FREEING char *const names = format_text("%s", builder->step->text);
    char *rest = *names == '\0' ? NULL : names;
    for (size_t i = 0; i < MOST_CONTROLLERS; i++)
        options[2 * i] = strsep(&rest, ",");
    mount_new(builder, options[0] == NULL ? "cgroup2" : "cgroup", options);
}

/* The kernel takes only a /dev/fuse that was opened in the mount's own user namespace. */
static void mount_fuse(struct builder *builder)
{
    identity_use_files_as(builder->launch, AS_ROOT);
    CLOSING const int device = must(open("/dev/fuse", O_RDWR | O_CLOEXEC), "open /dev/fuse");
    identity_use_files_as(builder->launch, AS_CALLER);
    FREEING char *const number = format_text("%d", device);
    FREEING char *const uid = format_text("%u", builder->launch->workload.uid);
    FREEING char *const gid = format_text("%u", builder->launch->workload.gid);
    mount_new(builder, "fuse",
              (const char *[]){"fd", number, "rootmode", "40000", "user_id", uid, "group_id", gid,
                               "allow_other", NULL, NULL});
    if (!channel_send(builder->launch->descriptors[SLOT_TO_GIT], MESSAGE_DESCRIPTOR, 0, device))
        _exit(STATUS_FAILURE); /* the git service has said why it is gone */
}

static void seal(struct builder *builder)
{
    const struct entry at = find(builder, &builder->inside, builder->step->path);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    check(builder,
          syscall(SYS_mount_setattr, at.directory, at.name, AT_SYMLINK_NOFOLLOW, &change,
                  sizeof(change)),
          "seal");
}

static void allow_only(struct builder *builder)
{
    const struct entry at = find(builder, &builder->inside, builder->step->path);
    CLOSING const int file =
        check(builder, openat(at.directory, at.name, O_PATH | O_NOFOLLOW | O_CLOEXEC), "open");
    allow(builder, file, examine(builder, file).st_mode);
}

/* With both arguments the same, the old root ends up on top of the new one, and is taken off. */
static void pivot(int root)
{
    must(fchdir(root), "enter the new root");
    must(syscall(SYS_pivot_root, ".", "."), "change the root");
    must(umount2(".", MNT_DETACH), "detach the host's files");
    must(chdir("/"), "enter the new root");
}

/*
 * The plan is checked in this process's own memory, so the planner cannot change it afterwards.
 * Trees and their owners are the one thing that is checked by name. A path that is swapped after
 * that still lies in its tree, and is mapped for no user but the one that was allowed.
 * The ID mappings are made here too, since a process whose root is covered by a mount can make no
 * user namespace.
 */
static step_table receive_plan(const struct launch *launch)
{
    size_t size = 0;
    char *block = channel_await_block(launch->descriptors[SLOT_PLAN_FROM_PLANNER], &size);
    const tree_list trees = launch->in_place ? (tree_list){0} : trees_resolve(launch);
    step_table steps = {0};
    const char *fault = plan_check(launch, &trees, block, size, &steps);
    if (fault != NULL)
        fail(PLAN_REFUSED "%s", fault);
    FOR_EACH(step, steps) {
        if (step->mapped && !trees_confirm_owner(&trees, step))
            fail(PLAN_REFUSED "it would lend the rights of user %u over %s", step->owner,
                 step->path);
        if (step->mapped)
            idmap_for(launch, step);
    }
    return steps;
}

enum mounts_state mounts_build(const struct launch *launch)
{
    static void (*const actions[STEP_KINDS])(struct builder *) = {
        [STEP_NODE] = make_node,     [STEP_BIND] = bind_host,
        [STEP_REBIND] = bind_inside, [STEP_TMPFS] = mount_memory,
        [STEP_DRAFT] = mount_draft,  [STEP_PROC] = mount_proc,
        [STEP_SEAL] = seal,          [STEP_TERMINALS] = mount_terminals,
        [STEP_ALLOW] = allow_only,   [STEP_CGROUP] = mount_cgroup,
        [STEP_FUSE] = mount_fuse,    [STEP_KEEP] = bind_host,
    };
    const int host = must(open("/", O_PATH | O_CLOEXEC), "open the host's root");
    struct builder builder = {.launch = launch,
                              .host = {host, -1, NULL},
                              .inside = {launch->in_place ? host : -1, -1, NULL},
                              .groups = {-1, -1}};
    const mode_t launchers_mask = umask(0);
    identity_use_files_as(launch, AS_CALLER);
    const step_table steps = receive_plan(launch);
    bool writes_as_another = false;
    FOR_EACH(step, steps) {
        builder.step = step;
        builder.skips = false;
        actions[step->kind](&builder);
        writes_as_another |= step->mapped && !(step->attributes & MOUNT_ATTR_RDONLY);
    }
    umask(launchers_mask);
    if (!launch->in_place)
        pivot(builder.inside.root);
    /* gVisor's file server copies these mounts, and must get the covers that are laid later. */
    if (policy_setting(&launch->bundle.policy, SETTING_GVISOR) != NULL)
        must(mount(NULL, "/", NULL, MS_REC | MS_SHARED, NULL), "share the mounts with gVisor");
    return writes_as_another ? MOUNTS_WRITE_AS_ANOTHER : MOUNTS_MADE;
}
