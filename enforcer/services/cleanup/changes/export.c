/*
 * This file walks a draft's upper layer and records each change. Every name, link, mode and depth
 * in the upper layer is the workload's choice. So the walk works from descriptors, follows no link,
 * holds no directory's names in memory, and bounds its depth and its output. What cannot be kept
 * becomes a record with a fault, and the walk goes on. The clean-up calls it with the caller's
 * rights over files.
 */
#include "enforcer/services/cleanup/changes/export.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/changes/record.h"
#include "enforcer/lib/formats/git/directory.h"
#include "enforcer/lib/formats/json.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/common/service.h"

enum {
    MANIFEST_SHARE = 4, /* of the draft's size */
    MANIFEST_SPARE = 2 << 20,
    ORIGINAL_MAX = 8 << 20
};

struct job {
    const struct step *step;
    const struct protected_changes *protections;
    struct destination *destination;
    uint64_t manifest_room; /* for paths that the workload made */
    uint64_t content_room;  /* for originals: what the workload left of the draft's size */
    void *linked;           /* a search tree of `struct linked` */
    bool complete;
};

/* A file with several names, which is read only once. */
struct linked {
    ino_t inode;
    char *digest;
};

/* One directory in each layer. A layer may have none: then -1, or NULL. */
struct level {
    const char *prefix; /* "" or "a/b/" */
    int depth;
    DIR *upper;
    int host;
    const struct node *at_launch;
    bool replaces; /* what the host had here is gone, unless the upper layer has it */
};

static void export_level(struct job *job, const struct level *level);

static int compare_linked(const void *left, const void *right)
{
    const struct linked *a = left;
    const struct linked *b = right;
    return (a->inode > b->inode) - (a->inode < b->inode);
}

static void free_linked(void *linked)
{
    free(((struct linked *)linked)->digest);
    free(linked);
}

static char *store(const struct job *job, int directory, const char *name, const char *unwanted)
{
    CLOSING const int file = content_open(directory, name);
    return file < 0 ? NULL : destination_store(job->destination, file, unwanted);
}

static char *store_linked(struct job *job, int directory, const char *name, ino_t inode)
{
    struct linked *const *known =
        tfind(&(struct linked){inode, NULL}, &job->linked, compare_linked);
    if (known != NULL)
        return format_text("%s", (*known)->digest);
    char *digest = store(job, directory, name, NULL);
    if (digest == NULL)
        return NULL;
    struct linked *linked = allocate(sizeof(*linked));
    *linked = (struct linked){inode, format_text("%s", digest)};
    if (tsearch(linked, &job->linked, compare_linked) == NULL)
        fail("out of memory");
    return digest;
}

/* The content is read now, so it counts only if the file is still the one seen at launch. */
static char *read_before(const struct level *level, const struct node *node, struct change *change)
{
    if (node == NULL)
        return NULL;
    change->before = state_of(node->mode, (uint64_t)node->size);
    char *content = state_content(level->host, node->name, change->before.type);
    change->stale = !S_ISDIR(node->mode) && !snapshot_holds(node, level->host, node->name);
    if (!change->stale)
        return content;
    free(content);
    return NULL;
}

/* The owner gets the right to read, for good: what cannot be read cannot be reviewed. */
static int examine(int upper, const char *name, struct stat *status)
{
    if (fstatat(upper, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    const mode_t needed = S_ISDIR(status->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    if (S_ISCHR(status->st_mode) || (status->st_mode & needed) == needed)
        return 0;
    status->st_mode |= needed;
    return service_passes_modes() ? 0 : fchmodat(upper, name, status->st_mode & 07777, 0);
}

static void note_fault(struct job *job, struct change *change)
{
    change->fault = strerror(errno);
    if (is_transient_error(errno))
        job->complete = false;
}

static char *read_after(struct job *job, int upper, const char *name, struct change *change)
{
    struct stat status;
    if (examine(upper, name, &status) < 0) {
        note_fault(job, change);
        return NULL;
    }
    if (S_ISCHR(status.st_mode) && status.st_rdev == 0) /* the overlay's mark for a deletion */
        return NULL;
    change->after = state_of(status.st_mode, (uint64_t)status.st_size);
    const bool may_be_same =
        change->before.type == TYPE_FILE && change->before.mode == change->after.mode;
    char *content = NULL;
    if (S_ISLNK(status.st_mode)) {
        content = state_content(upper, name, TYPE_SYMLINK);
    } else if (!S_ISREG(status.st_mode)) {
        return NULL;
    } else if (status.st_nlink > 1) {
        change->inode = status.st_ino;
        content = store_linked(job, upper, name, status.st_ino);
    } else {
        content = store(job, upper, name, may_be_same ? change->before.content : NULL);
    }
    if (content == NULL)
        note_fault(job, change);
    return content;
}

/* With an edited file's original, its patch can be shown whatever becomes of the host's copy. */
static void keep_original(struct job *job, int host, const char *name, const struct change *change)
{
    const uint64_t size = change->before.size + (uint64_t)getpagesize();
    if (change->before.type != TYPE_FILE || change->after.type != TYPE_FILE ||
        change->before.content == NULL || size > ORIGINAL_MAX || size > job->content_room)
        return;
    job->content_room -= size;
    free(store(job, host, name, NULL));
}

static void add_record(struct job *job, const struct level *level, const char *name,
                       struct change change, bool differs)
{
    const bool diverts = change.after.type != TYPE_DIRECTORY && change.after.type != TYPE_ABSENT;
    FREEING char *const path = format_text("%s/%s", job->step->path, change.path);
    const bool leads_away =
        change.after.type == TYPE_SYMLINK ||
        (change.after.type == TYPE_FILE &&
         git_index_leads_away(&job->protections->view->grants, dirfd(level->upper), name, path));
    FREEING char *const protector =
        differs ? protected_changes_rule(job->protections, path, diverts, leads_away) : NULL;
    change.protector = protector;
    const size_t size = destination_add(job->destination, record_of_change(&change));
    if (change.before.type != TYPE_ABSENT)
        return;
    if (size > job->manifest_room)
        fail("--changes %s: the names in the draft of %s take too much room for its size, so the "
             "changes are incomplete",
             job->destination->path, job->step->path);
    job->manifest_room -= size;
}

static bool is_opaque(const struct job *job, DIR *upper)
{
    char value = 0;
    if (fgetxattr(dirfd(upper), "user.overlay.opaque", &value, 1) < 0 && is_transient_error(errno))
        fail("cannot read the draft of %s: %m", job->step->path);
    return value == 'y';
}

/* Fills in the layers of `inner`. Returns false if there is nothing to look at in it. */
static bool enter(struct job *job, const struct level *level, const char *name,
                  struct change *change, struct level *inner)
{
    const bool is_directory = change->after.type == TYPE_DIRECTORY;
    if (change->fault != NULL || (!is_directory && change->before.type != TYPE_DIRECTORY))
        return false;
    if (inner->depth > DEPTH_MAX || strlen(inner->prefix) + NAME_MAX >= PATH_MAX) {
        change->fault = "the directory lies too deep";
        return false;
    }
    inner->upper = is_directory ? listing_open(dirfd(level->upper), name) : NULL;
    if (is_directory && inner->upper == NULL) {
        note_fault(job, change);
        return false;
    }
    inner->host = openat(level->host, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    inner->replaces = level->replaces || inner->upper == NULL || is_opaque(job, inner->upper);
    return true;
}

static void export_name(struct job *job, const struct level *level, const char *name, bool in_upper)
{
    struct node *node = snapshot_child(level->at_launch, name);
    FREEING char *const path = format_text("%s%s", level->prefix, name);
    struct change change = {.path = path};
    FREEING char *const before = read_before(level, node, &change);
    change.before.content = before;
    FREEING char *const after =
        in_upper ? read_after(job, dirfd(level->upper), name, &change) : NULL;
    change.after.content = after;
    if (node != NULL)
        node->visited = true;

    FREEING char *const prefix = format_text("%s/", path);
    struct level inner = {.prefix = prefix, .depth = level->depth + 1, .at_launch = node};
    const bool entered = enter(job, level, name, &change, &inner);
    const bool differs = change.fault != NULL || !state_equal(&change.before, &change.after);
    /* `apply` has to open such a directory up, and so must know the mode to give back. */
    const bool read_only = change.after.type == TYPE_DIRECTORY && !(change.after.mode & S_IWUSR);
    if (differs)
        keep_original(job, level->host, name, &change);
    if (differs || read_only)
        add_record(job, level, name, change, differs);
    if (entered)
        export_level(job, &inner);
}

/* Closes the level's directories. */
static void export_level(struct job *job, const struct level *level)
{
    if (level->upper != NULL) {
        for (const char *name; (name = listing_next(level->upper)) != NULL;)
            export_name(job, level, name, true);
        if (errno != 0)
            fail("cannot read the draft of %s: %m", job->step->path);
    }
    if (level->replaces && level->at_launch != NULL)
        FOR_EACH(node, level->at_launch->children)
            if (!node->visited)
                export_name(job, level, node->name, false);
    if (level->upper != NULL)
        closedir(level->upper);
    close_owned(&level->host);
}

/* The descriptor may be one that only names the directory, and the workload may have closed it. */
static DIR *open_top(const struct layers *layers)
{
    FREEING char *const path = format_text("/proc/self/fd/%d", layers->upper);
    if (!service_passes_modes())
        chmod(path, S_IRWXU); /* if it was needed and failed, the next call says so */
    DIR *top = listing_open(layers->upper, ".");
    /* A store on disk reports here that the host's disk was full beneath it. */
    if (top == NULL || syncfs(dirfd(top)) < 0)
        fail("cannot read the draft of %s: %m", layers->step->path);
    return top;
}

void export_prepare(struct layers *layers, const struct policy *policy)
{
    const struct step *step = layers->step;
    layers->host = open(step->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (layers->host < 0)
        fail_rule(policy, step->origin, "cannot open %s: %m", step->path);
    layers->at_launch = snapshot_take(layers->host);
    layers->repositories = git_at_launch_read(layers->host, &layers->at_launch);
}

/* Under a `checkout` rule, `ambit apply` refuses what could direct the host's git. */
static json_t *cite_checkout_rule(const struct view *view, const char *draft)
{
    const struct bundle *bundle = &view->roots.launch->bundle;
    FOR_EACH(rule, bundle->mounts) {
        if (rule->kind != PATH_CHECKOUT)
            continue;
        char citation[512];
        const char *rest = policy_text(&bundle->policy, rule->path);
        const char *start = rest[0] == '/' ? "" : roots_start(&view->roots, rest, &rest).path;
        FREEING char *const written = format_text("%s/%s", start, rest);
        FREEING char *const root = realpath(written, NULL);
        if (root == NULL ? !(rule->flags & RULE_OPTIONAL)
                         : path_within(root, draft) || path_within(draft, root))
            return json_text(
                policy_cite(&bundle->policy, rule->origin, citation, sizeof(citation)));
    }
    return NULL;
}

bool export_draft(struct layers *layers, const struct protected_changes *protections,
                  struct destination *destination)
{
    const struct step *step = layers->step;
    const struct level top = {"", 0, open_top(layers), layers->host, &layers->at_launch, false};
    struct statfs store;
    must(fstatfs(layers->upper, &store), "measure a draft");
    struct job job = {.step = step,
                      .protections = protections,
                      .destination = destination,
                      .manifest_room = step->size / MANIFEST_SHARE + MANIFEST_SPARE,
                      .content_room = store.f_bavail * (uint64_t)store.f_bsize,
                      .complete = true};
    destination_add(destination,
                    json_pack("{s:o, s:o*}", "draft", json_text(step->path), "checkout",
                              cite_checkout_rule(protections->view, step->path)));
    export_level(&job, &top);
    git_at_launch_export(&layers->repositories, layers->upper, destination);
    tdestroy(job.linked, free_linked);
    if (!job.complete)
        notice("--changes %s: some changes to %s could not be kept; `ambit changes` names them",
               destination->path, step->path);
    return job.complete;
}
