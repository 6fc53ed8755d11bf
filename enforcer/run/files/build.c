#include "enforcer/run/files/build.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/run/files/draft.h"
#include "enforcer/run/files/filesystem.h"
#include "enforcer/run/files/idmap.h"
#include "enforcer/run/files/ruleset.h"
#include "enforcer/run/identity.h"
#include "enforcer/run/no_links.h"

enum {
    MOST_CONTROLLERS = 16 /* in one cgroup hierarchy */
};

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
    struct ruleset ruleset;
    struct side host;
    struct side inside;
    int settler;
};

static int check(const struct builder *builder, long result, const char *action)
{
    if (result < 0)
        fail_rule(&builder->launch->bundle.policy, builder->step->origin, "cannot %s %s: %m",
                  action, builder->step->path);
    return (int)result;
}

static struct entry find(const struct builder *builder, struct side *side, const char *path)
{
    const char *slash = strrchr(path, '/');
    const int length = (int)(slash - path);
    if (side->parent_path == NULL || strncmp(side->parent_path, path, (size_t)length + 1) != 0 ||
        side->parent_path[length + 1] != '\0') {
        free(side->parent_path);
        close_owned(&side->parent);
        side->parent_path = format_text("%.*s/", length, path);
        side->parent = check(builder, open_without_links(side->root, side->parent_path), "reach");
    }
    return (struct entry){side->parent, slash[1] == '\0' ? "." : slash + 1};
}

/* Takes over `mount`. The root goes on top of the host's, which stays reachable until the pivot. */
static void attach(struct builder *builder, int mount)
{
    const bool is_root = builder->inside.root < 0;
    const struct entry target = is_root ? (struct entry){AT_FDCWD, "/"}
                                        : find(builder, &builder->inside, builder->step->path);
    check(builder, move_mount(mount, "", target.directory, target.name, MOVE_MOUNT_F_EMPTY_PATH),
          "mount");
    check(builder,
          ruleset_allow(&builder->ruleset, mount, builder->step->mode, builder->step->access),
          "add a Landlock rule for");
    if (is_root)
        builder->inside.root = mount;
    else
        close(mount);
}

/* Copies a tree with all that is mounted in it, and checks what was opened rather than its name. */
static int clone_tree(const struct builder *builder, struct entry source, uint64_t cleared)
{
    const int tree =
        check(builder,
              open_tree(source.directory, source.name,
                        OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_SYMLINK_NOFOLLOW),
              "open");
    struct stat status;
    check(builder, fstat(tree, &status), "examine");
    if ((status.st_mode & S_IFMT) != builder->step->mode)
        fail("%s was replaced during the launch", builder->step->path);
    struct mount_attr change = {.attr_set = builder->step->attributes | MOUNT_ATTR_NOSUID,
                                .attr_clr = cleared};
    check(builder, mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof(change)),
          "restrict");
    return tree;
}

static void map_owner(const struct builder *builder, int tree, unsigned depth)
{
    const struct step *step = builder->step;
    struct mount_attr change = {.attr_set = MOUNT_ATTR_IDMAP,
                                .userns_fd =
                                    (uint64_t)idmap_for(builder->launch, step->owner, step->group)};
    if (mount_setattr(tree, "", AT_EMPTY_PATH | depth, &change, sizeof(change)) < 0)
        fail_rule(&builder->launch->bundle.policy, step->origin,
                  "cannot ID-map the file system of %s: %m; give the directory to a user other "
                  "than root, and name that user with --user",
                  step->path);
}

/* Restrictions are only ever added, so a grant never lifts one that the host has set. */
static void bind_host(struct builder *builder)
{
    const int tree = clone_tree(builder, find(builder, &builder->host, builder->step->path), 0);
    if (builder->step->mapped)
        map_owner(builder, tree, AT_RECURSIVE);
    attach(builder, tree);
}

static void bind_inside(struct builder *builder)
{
    const struct entry source = find(builder, &builder->inside, builder->step->text);
    attach(builder, clone_tree(builder, source, MOUNT_ATTR_NOEXEC & ~builder->step->attributes));
}

static int make_file(const struct builder *builder, struct entry at)
{
    const struct step *step = builder->step;
    CLOSING const int file = openat(at.directory, at.name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                    step->mode & ALLPERMS);
    const size_t size = step->size != 0 ? step->size : strlen(step->text);
    if (file < 0 || write_all(file, step->text, size) < 0)
        return -1;
    return ruleset_allow(&builder->ruleset, file, step->mode, step->access);
}

/* Nodes in scratch space must be the workload's. Root can give them away, which is quicker. */
static void make_node(struct builder *builder)
{
    const struct launch *launch = builder->launch;
    const struct step *step = builder->step;
    const struct entry at = find(builder, &builder->inside, step->path);
    const struct user *owner = &launch->workload;
    const bool differs = launch->caller.uid != 0 && owner->uid != launch->caller.uid;
    if (differs)
        identity_use_files_as(launch, owner);
    if (S_ISDIR(step->mode))
        check(builder, mkdirat(at.directory, at.name, step->mode & ALLPERMS), "make");
    else if (S_ISLNK(step->mode))
        check(builder, symlinkat(step->text, at.directory, at.name), "make");
    else if (step->text != NULL)
        check(builder, make_file(builder, at), "write");
    else
        check(builder, mknodat(at.directory, at.name, step->mode, 0), "make");
    if (differs)
        identity_use_files_as(launch, &launch->caller);
    else if (launch->caller.uid == 0 && step->owned)
        check(builder, fchownat(at.directory, at.name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW),
              "give away");
}

static void mount_memory(struct builder *builder)
{
    attach(builder, check(builder, filesystem_in_memory(builder->launch, builder->step),
                          "make a tmpfs for"));
}

static void mount_draft(struct builder *builder)
{
    const struct step *step = builder->step;
    if (builder->inside.root < 0)
        fail_rule(&builder->launch->bundle.policy, step->origin,
                  "the root cannot be a draft; name the directories in it");
    CLOSING const int lower = clone_tree(builder, find(builder, &builder->host, step->path), 0);
    /* The draft's top will be the workload's own, which must not open a closed directory. */
    check(builder, faccessat(lower, ".", R_OK | X_OK, AT_EACCESS), "read");
    if (step->mapped)
        map_owner(builder, lower, 0); /* an overlay does not show the mounts beneath */
    const struct entry at = find(builder, &builder->inside, step->path);
    CLOSING const int place =
        check(builder, openat(at.directory, at.name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
              "open");
    const struct draft draft = draft_make(builder->launch, step, lower, place);
    attach(builder, draft.overlay);
    if (builder->launch->options.changes != NULL)
        channel_send(builder->settler, MESSAGE_READY, 0, draft.upper);
    close(draft.upper);
}

static void mount_proc(struct builder *builder)
{
    const int proc = filesystem_make("proc", (const char *[]){NULL}, builder->step->attributes);
    if (proc < 0 && errno == EPERM)
        fail("cannot mount a new /proc, because parts of the present one are masked, as in a "
             "container; use a policy with `isolation in-place` there");
    attach(builder, check(builder, proc, "make"));
}

static void mount_terminals(struct builder *builder)
{
    static const char *const options[] = {"ptmxmode", "0666", "mode", "0620", "max", "256", NULL};
    attach(builder,
           check(builder, filesystem_make("devpts", options, builder->step->attributes), "make"));
}

/* From inside init's cgroup namespace, this can neither make a hierarchy nor change one. */
static void mount_cgroup(struct builder *builder)
{
    const struct step *step = builder->step;
    const char *options[2 * MOST_CONTROLLERS + 1] = {0};
    FREEING char *const names = format_text("%s", step->text);
    char *rest = *names == '\0' ? NULL : names;
    for (size_t i = 0; i < MOST_CONTROLLERS; i++)
        options[2 * i] = strsep(&rest, ",");
    const char *type = options[0] == NULL ? "cgroup2" : "cgroup";
    attach(builder,
           check(builder, filesystem_make(type, options, step->attributes), "show the limits in"));
}

static void seal(struct builder *builder)
{
    const struct entry at = find(builder, &builder->inside, builder->step->path);
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    check(builder,
          mount_setattr(at.directory, at.name, AT_SYMLINK_NOFOLLOW, &change, sizeof(change)),
          "seal");
}

static void allow(struct builder *builder)
{
    const struct entry at = find(builder, &builder->inside, builder->step->path);
    CLOSING const int file =
        check(builder, openat(at.directory, at.name, O_PATH | O_NOFOLLOW | O_CLOEXEC), "open");
    struct stat status;
    check(builder, fstat(file, &status), "examine");
    check(builder, ruleset_allow(&builder->ruleset, file, status.st_mode, builder->step->access),
          "add a Landlock rule for");
}

/* With both arguments the same, the old root ends up on top of the new one, and is taken off. */
static void pivot(int root)
{
    must(fchdir(root), "enter the new root");
    must(syscall(SYS_pivot_root, ".", "."), "change the root");
    must(umount2(".", MNT_DETACH), "detach the host's files");
    must(chdir("/"), "enter the new root");
}

int files_build(const struct launch *launch, const step_table *steps, int settler)
{
    static void (*const actions[STEP_KINDS])(struct builder *) = {
        [STEP_NODE] = make_node,     [STEP_BIND] = bind_host,
        [STEP_REBIND] = bind_inside, [STEP_TMPFS] = mount_memory,
        [STEP_DRAFT] = mount_draft,  [STEP_PROC] = mount_proc,
        [STEP_SEAL] = seal,          [STEP_TERMINALS] = mount_terminals,
        [STEP_ALLOW] = allow,        [STEP_CGROUP] = mount_cgroup,
    };
    const int host = must(open("/", O_PATH | O_CLOEXEC), "open the host's root");
    struct builder builder = {.launch = launch,
                              .ruleset = ruleset_open(launch),
                              .host = {host, -1, NULL},
                              .inside = {launch->in_place ? host : -1, -1, NULL},
                              .settler = settler};
    const mode_t launchers_mask = umask(0);
    identity_use_files_as(launch, &launch->caller);
    /* These come first: a process whose root is covered by a mount can make no user namespace. */
    FOR_EACH(step, *steps)
        if (step->mapped)
            idmap_for(launch, step->owner, step->group);
    FOR_EACH(step, *steps) {
        builder.step = step;
        actions[step->kind](&builder);
    }
    umask(launchers_mask);
    if (!launch->in_place)
        pivot(builder.inside.root);
    return builder.ruleset.descriptor;
}
