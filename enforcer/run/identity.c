#include "enforcer/run/identity.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/run/users.h"

const struct user identity_nobody = {.uid = 65534, .gid = 65534, .name = "nobody"};

static struct user user_of(const struct passwd *entry, bool with_groups)
{
    struct user user = {entry->pw_uid, entry->pw_gid, format_text("%s", entry->pw_name), {0}};
    if (with_groups)
        users_add_groups(&user);
    return user;
}

/* A number needs no entry in the user database, as in a container. */
static struct user find_user(const char *name)
{
    uid_t id = 0;
    const bool is_number = users_parse_id(name, &id);
    const struct passwd *entry = users_find(name);
    if (entry == NULL && !is_number)
        fail("--user %s: there is no such user", name);
    return entry != NULL ? user_of(entry, true) : (struct user){id, id, "user", {0}};
}

/* Under sudo the environment's HOME is root's, or the user's choice; neither is used. */
static const char *settle_caller(struct launch *launch)
{
    const char *sudo_user = launch->privileged ? getenv("SUDO_UID") : NULL;
    uid_t id = geteuid();
    if (sudo_user != NULL && !users_parse_id(sudo_user, &id))
        fail("SUDO_UID is not a user id");
    const bool through_sudo = launch->privileged && id != 0;
    const char *home = through_sudo ? NULL : getenv("HOME");
    const bool has_home = home != NULL && home[0] == '/';

    FREEING char *const number = format_text("%u", id);
    const struct passwd *entry = id == 0 && has_home ? NULL : users_find(number);
    if (entry == NULL && !has_home)
        fail("user %u is not in the user database, and has no HOME", id);
    launch->caller =
        entry != NULL ? user_of(entry, through_sudo) : (struct user){.uid = id, .name = "user"};
    if (!through_sudo)
        launch->caller.gid = getegid();
    return has_home ? home : entry->pw_dir;
}

static void settle_workload(struct launch *launch)
{
    const char *wanted = launch->options.user;
    launch->workload = launch->caller.uid == 0 ? identity_nobody : launch->caller;
    if (wanted == NULL)
        return;
    const struct user user = find_user(wanted);
    if (user.uid == 0)
        fail("--user %s: the workload never runs as root; name another user", wanted);
    if (launch->privileged)
        launch->workload = user;
    else if (user.uid != launch->caller.uid)
        fail("--user %s: only root can run the workload as another user; launch through sudo, or "
             "leave the option out",
             wanted);
}

void identity_settle(struct launch *launch)
{
    if (getuid() != geteuid() || getgid() != getegid())
        fail("ambit-run must not be installed setuid or setgid; use sudo");
    launch->privileged = geteuid() == 0;
    launch->home = format_text("%s", settle_caller(launch));
    if (launch->home[0] != '/' || launch->home[strspn(launch->home, "/")] == '\0' ||
        strpbrk(launch->home, ":\n") != NULL)
        fail("%s cannot be the home directory; set HOME to another path", launch->home);
    settle_workload(launch);
    /* Root has no use for groups, and under sudo they must be the user's from here on. */
    if (launch->privileged)
        must(setgroups(launch->caller.groups.count, launch->caller.groups.items), "set the groups");
}

static void set_effective(const struct launch *launch, uid_t uid, gid_t gid)
{
    const int error = errno;
    if (launch->privileged && launch->caller.uid != 0) {
        must(seteuid(0), "change the user");
        must(setegid(gid), "change the group");
        must(seteuid(uid), "change the user");
    }
    errno = error;
}

void identity_lend(const struct launch *launch)
{
    set_effective(launch, launch->caller.uid, launch->caller.gid);
}

void identity_reclaim(const struct launch *launch)
{
    set_effective(launch, 0, getgid());
}

/* These two calls report no error: each returns the id that was in force before it. */
void identity_use_files_as(const struct launch *launch, const struct user *user)
{
    if (!launch->privileged)
        return;
    (void)setfsgid(user->gid);
    (void)setfsuid(user->uid);
    if ((gid_t)setfsgid(user->gid) != user->gid || (uid_t)setfsuid(user->uid) != user->uid)
        fail("cannot use files as user %u; in a container, choose a mapped user with --user",
             user->uid);
}

void identity_assume(const struct launch *launch, const struct user *user)
{
    if (launch->privileged) {
        must(setgroups(user->groups.count, user->groups.items), "set the groups");
        must(setresgid(user->gid, user->gid, user->gid), "change the group");
        must(setresuid(user->uid, user->uid, user->uid), "change the user");
    }
    uid_t ids[3] = {0};
    must(getresuid(&ids[0], &ids[1], &ids[2]), "read the user back");
    if (ids[0] != user->uid || ids[1] != user->uid || ids[2] != user->uid || getegid() != user->gid)
        fail("the change to user %u did not take effect", user->uid);
}

void identity_drop(const struct launch *launch, const struct user *user, uint64_t kept)
{
    identity_assume(launch, user);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    must(syscall(SYS_capget, &header, sets), "read the capabilities");
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        const uint32_t left = sets[i].permitted & (uint32_t)(kept >> (32 * i));
        sets[i] = (struct __user_cap_data_struct){.effective = left, .permitted = left};
    }
    must(syscall(SYS_capset, &header, sets), "drop the capabilities");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    must(prctl(PR_SET_DUMPABLE, 0), "forbid tracing");
}

void identity_drop_to_caller(const struct launch *launch, uint64_t roots_capabilities)
{
    identity_drop(launch, &launch->caller, launch->caller.uid == 0 ? roots_capabilities : 0);
}

const struct user *identity_for_helpers(const struct launch *launch)
{
    return launch->caller.uid == 0 ? &identity_nobody : &launch->caller;
}
