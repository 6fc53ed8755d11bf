/*
 * This file is the git service, which shows a checkout's git directories to the workload through
 * FUSE, and lets only harmless changes through. It has the caller's rights over files, or those of
 * the checkout's owner if root is the caller, and Landlock keeps it to the directories it serves.
 *
 * Its input carries the planner's plan, and then one open /dev/fuse from the builder for each view.
 */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/plan/check.h"
#include "enforcer/services/common/service.h"
#include "enforcer/services/common/service_rights.h"
#include "enforcer/services/git/operations.h"
#include "enforcer/services/plan/transfer.h"

/* The first two sources are the supervisor and the builder. */
enum {
    FIRST_SESSION = 2
};

struct server {
    LIST(struct served_tree *) trees; /* in the order of the plan's steps */
    LIST(struct fuse_session *) sessions;
    LIST(struct pollfd) sources;
};

static bool is_shared_directory_of(const char *work_tree, const char *path)
{
    FREEING char *const directory = git_confirmed_directory(work_tree);
    FREEING char *const common = directory == NULL ? NULL : git_common_directory(directory);
    return common != NULL && strcmp(common, path) == 0;
}

/*
 * The planner is not believed. A view lies in one of the policy's trees, or is the git directory
 * that a checkout in one is confirmed to use. Returns that tree, and prefers a writable one.
 */
static const struct tree *tree_that_allows(const tree_list *trees, const struct view *view,
                                           const char *path)
{
    const struct tree *found = NULL;
    FOR_EACH(tree, *trees) {
        bool allows = *tree->path != '\0' && path_within(path, tree->path);
        FOR_EACH(checkout, view->git.work_trees)
            allows = allows || (*tree->path != '\0' && path_within(checkout->path, tree->path) &&
                                is_shared_directory_of(checkout->path, path));
        if (allows && (found == NULL || (found->kind != PATH_WRITE && tree->kind == PATH_WRITE)))
            found = tree;
    }
    return found;
}

static int open_without_links(const char *path)
{
    FREEING char *const real = realpath(path, NULL);
    if (real != NULL && strcmp(real, path) != 0)
        fail("%s was replaced during the launch", path);
    const int directory = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        fail("cannot open %s: %m", path);
    return directory;
}

static struct served_tree *open_served_tree(const struct view *view, const struct step *step,
                                            const tree_list *trees, const struct file_rules *rules)
{
    const struct launch *launch = view->roots.launch;
    const struct tree *allowing = tree_that_allows(trees, view, step->path);
    const struct grant *grant = match_path(&view->grants, step->path).tree;
    struct stat owner = {.st_uid = geteuid(), .st_gid = getegid()};
    if (allowing == NULL || grant == NULL || grant->served == SERVED_NOT)
        fail_rule(&launch->bundle.policy, step->origin,
                  "%s lies in no parameter or writable tree, so it cannot be served", step->path);
    if (launch->caller.uid == 0)
        must(stat(allowing->path, &owner), "examine a checkout");
    struct served_tree *tree = allocate(sizeof(*tree));
    *tree = (struct served_tree){
        .root = {.name = (char *)step->path, .references = 1, .type = S_IFDIR},
        .directory = open_without_links(step->path),
        .served = grant->served,
        .origin = step->origin,
        .events = launch->descriptors[SLOT_TO_MONITOR],
        .owner = owner.st_uid,
        .group = owner.st_gid,
        .context = {view, step->path, false},
    };
    file_rules_allow_open(rules, tree->directory,
                          allowing->kind == PATH_WRITE ? kind_info(PATH_WRITE)->access
                                                       : RIGHTS_TO_READ);
    return tree;
}

/*
 * Root's workload acts as the owner of its tree, so this service becomes that owner. It keeps the
 * right to search only if the owner could not itself reach the tree by its path.
 */
static void become_owner(const struct server *server)
{
    const struct served_tree *first = server->trees.items[0];
    bool reaches = true;
    if (geteuid() != 0)
        return;
    must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), "change the user");
    must(setgroups(0, NULL), "set the groups");
    must(setresgid(first->group, first->group, first->group), "change the group");
    must(setresuid(first->owner, first->owner, first->owner), "change the user");
    service_drop_capabilities(1U << CAP_DAC_READ_SEARCH);
    FOR_EACH(tree, server->trees) {
        if ((*tree)->owner != first->owner)
            fail("%s and %s have different owners, and one run serves git for only one; launch as "
                 "one of them",
                 first->root.name, (*tree)->root.name);
        reaches = reaches && access((*tree)->root.name, X_OK) == 0;
    }
    service_drop_capabilities(reaches ? 0 : 1U << CAP_DAC_READ_SEARCH);
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "forbid tracing");
}

static void add_session(struct server *server, int device)
{
    static struct fuse_lowlevel_ops operations;
    entries_add_operations(&operations);
    files_add_operations(&operations);
    struct fuse_args arguments = FUSE_ARGS_INIT(1, (char *[]){SERVICES_PROGRAM});
    FREEING char *const name = format_text("/dev/fd/%d", device);
    struct fuse_session *session = fuse_session_new(&arguments, &operations, sizeof(operations),
                                                    server->trees.items[server->sessions.count]);
    if (session == NULL || fuse_session_mount(session, name) != 0)
        fail("cannot serve a git directory");
    must(fcntl(device, F_SETFL, O_NONBLOCK), "serve a git directory");
    *PUSH(server->sessions) = session;
    *PUSH(server->sources) = (struct pollfd){device, POLLIN, 0};
}

/* The builder may be waiting for an answer from an earlier view, so they are taken as they come. */
static void hear_builder(struct server *server)
{
    struct message message;
    int device = -1;
    if (channel_receive(server->sources.items[1].fd, &message, &device) && device >= 0)
        add_session(server, device);
    if (device < 0 || server->sessions.count == server->trees.count)
        server->sources.items[1].fd = -1;
}

/* Returns whether there was one. */
static bool answer_request(struct server *server, size_t index)
{
    static struct fuse_buf buffer; /* one serves all sessions, since they take turns */
    struct fuse_session *session = server->sessions.items[index];
    const int size = fuse_session_receive_buf(session, &buffer);
    if (size > 0)
        fuse_session_process_buf(session, &buffer);
    else if (size == 0) /* the view is unmounted */
        server->sources.items[FIRST_SESSION + index].fd = -1;
    else if (size != -EAGAIN && size != -EINTR)
        fail("cannot read a request about a git directory: %s", strerror(-size));
    return size > 0;
}

/*
 * Git asks hundreds of times in a row, and to wake this process takes longer than an answer does.
 * So it stays awake for some tens of microseconds after each.
 */
static void await_request(struct server *server, bool has_answered)
{
    enum {
        LOOKS_BEFORE_SLEEP = 100
    };
    for (int looks = 0, ready = 0; ready == 0; looks++) {
        const int timeout = has_answered && looks < LOOKS_BEFORE_SLEEP ? 0 : -1;
        ready =
            must(poll(server->sources.items, server->sources.count, timeout), "wait for a request");
    }
}

/* The supervisor closes its channel when the workload is gone. */
static void serve(struct server *server, int channel, int input)
{
    *PUSH(server->sources) = (struct pollfd){channel, POLLIN, 0};
    *PUSH(server->sources) = (struct pollfd){input, POLLIN, 0};
    for (bool has_answered = false; server->sources.items[0].revents == 0;) {
        await_request(server, has_answered);
        has_answered = false;
        for (size_t i = 0; i < server->sessions.count; i++)
            if (server->sources.items[FIRST_SESSION + i].revents != 0)
                has_answered |= answer_request(server, i);
        if (server->sources.items[1].revents != 0)
            hear_builder(server);
    }
}

/* It holds a descriptor for each file that any process of the workload has open in a view. */
static void allow_many_files(void)
{
    struct rlimit limit;
    must(getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
    limit.rlim_cur = limit.rlim_max;
    (void)setrlimit(RLIMIT_NOFILE, &limit);
}

int git_serve(struct launch *launch, int channel)
{
    static struct plan plan;
    static struct server server;
    const int input = launch->descriptors[SLOT_GIT_INPUT];
    must(setsid(), "start a session"); /* Ctrl-Z must not stop it in the middle of a request */
    umask(0);
    allow_many_files();
    const tree_list trees = trees_resolve(launch);
    const struct file_rules rules = service_files(SERVICE_GIT);
    plan = transfer_await_plan(input, launch);
    FOR_EACH(step, plan.layout.steps)
        if (step->kind == STEP_FUSE)
            *PUSH(server.trees) = open_served_tree(&plan.view, step, &trees, &rules);
    if (server.trees.count > 0) {
        become_owner(&server);
        service_confine_files(SERVICE_GIT, &rules);
        service_confine_calls(SERVICE_GIT, NEEDS_CHMOD);
    }
    /* No workload runs before this, so none can have changed the paths that were resolved. */
    channel_send(channel, MESSAGE_READY, 0, -1);
    if (server.trees.count > 0)
        serve(&server, channel, input);
    return 0;
}
