/*
 * Decides which users a run has, and makes every change of user or capabilities. Each change is
 * read back before anything relies on it.
 *
 * `ambit-run` is linked statically, and loads no name-service module while it has privilege. It
 * reads /etc/passwd itself, and has the system's own programs look up the rest, as nobody.
 */
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "enforcer/core/core.h"

/* `--user :own` adds the supervisor's pid to this. systemd leaves that range of users unused. */
#define FIRST_OWN_USER 0x70000000U

static struct account {
    struct user user;
    LIST(gid_t) groups;
} accounts[ROLES] = {[AS_NOBODY].user = {65534, 65534, "nobody"}};

void identity_set_effective(const struct launch *launch, enum role role)
{
    const int error = errno;
    if (launch->through_sudo) {
        must(seteuid(0), "change the user");
        must(setegid(role == AS_ROOT ? getgid() : accounts[role].user.gid), "change the group");
        must(seteuid(accounts[role].user.uid), "change the user");
    }
    errno = error;
}

/* These two calls report no error: each returns the id that was in force before it. */
void identity_use_files_as(const struct launch *launch, enum role role)
{
    const struct user *user = &accounts[role].user;
    if (!launch->privileged)
        return;
    (void)setfsgid(user->gid);
    (void)setfsuid(user->uid);
    if ((gid_t)setfsgid(user->gid) != user->gid || (uid_t)setfsuid(user->uid) != user->uid)
        fail("cannot use files as user %u; in a container, choose a mapped user with --user",
             user->uid);
}

/* The groups go first and the user last, since each call needs the rights that the next removes. */
void identity_assume(const struct launch *launch, enum role role)
{
    const struct account *account = &accounts[role];
    const struct user *user = &account->user;
    if (!launch->privileged)
        return;
    must(setgroups(account->groups.count, account->groups.items), "set the groups");
    must(setresgid(user->gid, user->gid, user->gid), "change the group");
    must(setresuid(user->uid, user->uid, user->uid), "change the user");
    uid_t uids[3] = {0};
    gid_t gids[3] = {0};
    must(getresuid(&uids[0], &uids[1], &uids[2]), "read the user back");
    must(getresgid(&gids[0], &gids[1], &gids[2]), "read the group back");
    for (size_t i = 0; i < COUNT_OF(uids); i++)
        if (uids[i] != user->uid || gids[i] != user->gid)
            fail("the change to user %u did not take effect", user->uid);
}

static uint64_t permitted_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    must(syscall(SYS_capget, &header, sets), "read the capabilities");
    return (uint64_t)sets[1].permitted << 32 | sets[0].permitted;
}

void identity_make_inheritable(uint32_t capabilities)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    must(syscall(SYS_capget, &header, sets), "read the capabilities");
    sets[0].inheritable |= capabilities;
    must(syscall(SYS_capset, &header, sets), "pass CAP_KILL on to the services");
}

/*
 * With `no_new_privs`, an exec gives uid 0 no capability beyond those that it has now. Any other
 * user keeps only the ambient ones. All that a service may keep lie in the first 32.
 */
void identity_drop(const struct launch *launch, enum role role, uint64_t kept)
{
    if (kept != 0)
        must(prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0), "change the user");
    identity_assume(launch, role);
    const uint32_t left = kept == 0 ? 0 : (uint32_t)(kept & permitted_capabilities());
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct sets[2] = {{left, left, left}};
    must(syscall(SYS_capset, &header, sets), "drop the capabilities");
    for (unsigned long capability = 0; capability < 32; capability++)
        if ((left & BIT(capability)) && geteuid() != 0)
            must(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0),
                 "keep a capability");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    if (permitted_capabilities() != left)
        fail("the drop of capabilities did not take effect");
}

/* Where the launch has privilege, the program gets none of the caller's variables. */
char *identity_run(const struct launch *launch, enum role role, const char *const *words, int input)
{
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "make a pipe");
    CLOSING const int output = ends[0];
    const pid_t child = must(fork(), "start a program of the system");
    if (child == 0) {
        fail_through(NULL);
        fail_explained_by(NULL);
        const int nowhere = must(open("/dev/null", O_RDWR), "open /dev/null");
        identity_drop(launch, role, 0);
        if (dup2(input < 0 ? nowhere : input, STDIN_FILENO) >= 0 &&
            dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(nowhere, STDERR_FILENO) >= 0) {
            keep_descriptors(NULL, 0);
            execve(words[0], (char *const *)words, launch->privileged ? (char *[]){NULL} : environ);
        }
        _exit(STATUS_FAILURE);
    }
    close(ends[1]);
    size_t size = 0;
    char *text = read_all(output, 1 << 20, &size);
    int status = 0;
    if (waitpid(child, &status, 0) == child && status == 0)
        return text;
    free(text);
    return NULL;
}

static bool parse_id(const char *text, uid_t *id)
{
    char *end = NULL;
    const unsigned long long value = strtoull(text, &end, 10);
    *id = (uid_t)value;
    return *text >= '0' && *text <= '9' && *end == '\0' && value < UINT32_MAX;
}

/* Takes over `text`, which is in the format of /etc/passwd. */
static const struct passwd *find_in(char *text, const char *name)
{
    uid_t id = 0;
    const bool by_number = parse_id(name, &id);
    FILE *stream = text == NULL ? NULL : fmemopen(text, strlen(text), "r");
    const struct passwd *entry = NULL;
    while (stream != NULL && (entry = fgetpwent(stream)) != NULL)
        if (by_number ? entry->pw_uid == id : strcmp(entry->pw_name, name) == 0)
            break;
    if (stream != NULL)
        (void)fclose(stream);
    free(text);
    return entry;
}

/* By name or number. Returns NULL if there is none; the entry holds until the next call. */
static const struct passwd *find_user(const struct launch *launch, const char *name)
{
    const char *const words[] = {"/usr/bin/getent", "passwd", "--", name, NULL};
    const struct passwd *entry = find_in(read_text_at(AT_FDCWD, "/etc/passwd"), name);
    return entry != NULL ? entry : find_in(identity_run(launch, AS_NOBODY, words, -1), name);
}

/* A group can take rights away as well as give them, so a partial list will not do. */
static struct account account_of(const struct launch *launch, const struct passwd *entry)
{
    struct account account = {
        .user = {entry->pw_uid, entry->pw_gid, format_text("%s", entry->pw_name)}};
    if (!launch->privileged || entry->pw_uid == 0)
        return account;
    const char *const words[] = {"/usr/bin/id", "-G", "--", account.user.name, NULL};
    FREEING char *const text = identity_run(launch, AS_NOBODY, words, -1);
    if (text == NULL)
        fail("cannot list the groups of %s with /usr/bin/id", account.user.name);
    gid_t group = 0;
    for (char *rest = text, *word; (word = strsep(&rest, " \n")) != NULL;)
        if (parse_id(word, &group))
            *PUSH(account.groups) = group;
    return account;
}

/*
 * Returns the home directory, which the planner checks. Through sudo it comes from the user
 * database, since HOME is then either root's or whatever the invoking user chose.
 */
static const char *settle_caller(const struct launch *launch, struct account *caller)
{
    const char *sudo_user = launch->privileged ? getenv("SUDO_UID") : NULL;
    uid_t id = geteuid();
    if (sudo_user != NULL && !parse_id(sudo_user, &id))
        fail("SUDO_UID is not a user id");
    const bool through_sudo = launch->privileged && id != 0;
    const char *home = through_sudo ? NULL : getenv("HOME");
    const bool has_home = home != NULL && home[0] == '/';

    FREEING char *const number = format_text("%u", id);
    const struct passwd *entry = id == 0 && has_home ? NULL : find_user(launch, number);
    if (entry == NULL && through_sudo)
        fail("user %u is not in the user database, and has no HOME", id);
    *caller = entry != NULL ? account_of(launch, entry) : (struct account){.user = {id, 0, "user"}};
    if (!through_sudo)
        caller->user.gid = getegid();
    return has_home ? home : entry != NULL ? entry->pw_dir : "";
}

/* A number needs no entry in the user database, as in a container. */
static void choose_workload(const struct launch *launch, const char *name)
{
    const bool is_own = strcmp(name, ":own") == 0;
    uid_t id = FIRST_OWN_USER + (uid_t)getpid();
    const bool is_number = is_own || parse_id(name, &id);
    const struct passwd *entry = is_own ? NULL : find_user(launch, name);
    if (entry == NULL && !is_number)
        fail("--user %s: there is no such user", name);
    const struct account account =
        entry != NULL ? account_of(launch, entry) : (struct account){.user = {id, id, "user"}};
    if (account.user.uid == 0)
        fail("--user %s: the workload never runs as root; name another user", name);
    if (launch->privileged)
        accounts[AS_WORKLOAD] = account;
    else if (account.user.uid != launch->caller.uid)
        fail("--user %s: only root can run the workload as another user; launch through sudo, or "
             "leave the option out",
             name);
}

/* QEMU runs as the workload's user and opens /dev/kvm by name, so a descriptor would not do. */
void identity_lend_kvm(const struct launch *launch)
{
    struct stat kvm;
    struct account *workload = &accounts[AS_WORKLOAD];
    if (launch->caller.uid == 0 && policy_setting(&launch->bundle.policy, SETTING_VM) != NULL &&
        !launch->options.emulate && stat("/dev/kvm", &kvm) == 0 && kvm.st_gid != 0)
        *PUSH(workload->groups) = kvm.st_gid;
}

void identity_settle(struct launch *launch)
{
    struct account *caller = &accounts[AS_CALLER];
    if (getuid() != geteuid() || getgid() != getegid())
        fail("ambit-run must not be installed setuid or setgid; use sudo");
    launch->privileged = geteuid() == 0;
    launch->home = format_text("%s", settle_caller(launch, caller));
    launch->caller = caller->user;
    launch->through_sudo = launch->privileged && caller->user.uid != 0;
    accounts[AS_UNPRIVILEGED] = caller->user.uid == 0 ? accounts[AS_NOBODY] : *caller;
    accounts[AS_WORKLOAD] = accounts[AS_UNPRIVILEGED];
    if (launch->options.user != NULL)
        choose_workload(launch, launch->options.user);
    launch->workload = accounts[AS_WORKLOAD].user;
    /* Root has no use for groups, and under sudo they must be the user's from here on. */
    if (launch->privileged && setgroups(caller->groups.count, caller->groups.items) < 0)
        fail("cannot set the groups: %m; in a container, launch as a user other than root");
}
