/*
 * This file confines the gate with Landlock and seccomp, and lists all that it may still do when it
 * reads its first hostile byte. The gate calls it as it starts.
 */
#include "enforcer/services/gate/start/start.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/confinement.h"

enum {
    READ = RIGHTS_TO_READ,
    ASK = READ | RIGHT_RESOLVE_UNIX, /* a name service's socket lies here */
};

/* Directories, because a rule on a file would not cover the file that replaces it. */
static const struct {
    const char *path;
    uint32_t rights;
} directories[] = {
    {"/etc", READ},
    {"/usr", READ},
    {"/lib", READ},
    {"/lib64", READ},
    {"/nix/store", READ},
    {"/run/NetworkManager", READ},
    {"/run/resolvconf", READ},
    {"/var/lib/libvirt/dnsmasq", READ},
    {"/run/avahi-daemon", ASK},
    {"/run/nscd", ASK},
    {"/run/systemd/machine", ASK},
    {"/run/systemd/resolve", ASK},
    {"/var/lib/sss", ASK},
};

/* Each may be a symlink to anywhere. */
static const char *const resolver_files[] = {
    "/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/host.conf", "/etc/gai.conf",
};

/* clang-format off */
static const struct call_rule network_calls[] = {
    /* The filter is searched in order, so the busiest come first. */
    ALLOW(splice), OLDER(ALLOW(epoll_wait)) ALLOW(epoll_pwait), ALLOW(epoll_ctl),
    ALLOW(epoll_create1), ALLOW(eventfd2), ALLOW(pipe2), ALLOW(clock_nanosleep), ALLOW(nanosleep),
    /* The C library binds a netlink socket to sort addresses. */
    ALLOW(sendmmsg), ALLOW(accept4), ALLOW(connect), ALLOW(bind), ALLOW(shutdown),
    ALLOW(getsockname), ALLOW(getpeername), ALLOW(getsockopt), ALLOW(setsockopt),
    ALLOW(socketpair), /* for a question */
    ALLOW_IF(socket, 0, AF_INET), ALLOW_IF(socket, 0, AF_INET6), ALLOW_IF(socket, 0, AF_UNIX),
    ALLOW_IF(socket, 0, AF_NETLINK), ALLOW_IF(ioctl, 1, FIONREAD), ALLOW_IF(ioctl, 1, SIOCOUTQ),
    ALLOW_IF(ioctl, 1, SIOCGIFINDEX), ALLOW_IF(fcntl, 1, F_SETFL), ALLOW_IF(fcntl, 1, F_SETPIPE_SZ),
};
/* Threads, and what OpenSSL and the name services ask about the machine. */
static const struct call_rule library_calls[] = {
    ALLOW_MASKED(clone, 0, CLONE_THREAD, CLONE_THREAD), ALLOW(rseq), ALLOW(set_robust_list),
    ALLOW(sched_yield), ALLOW(rt_sigaction), ALLOW(rt_sigreturn), ALLOW(sigaltstack), ALLOW(exit),
    ALLOW(sched_getaffinity), ALLOW(uname),
};
/* clang-format on */

static void allow_link_target(const struct file_rules *rules, const char *path)
{
    char target[PATH_MAX];
    if (realpath(path, target) != NULL && strcmp(target, path) != 0)
        file_rules_allow(rules, strrchr(target, '/') == target ? target : dirname(target),
                         RIGHT_READ_FILE);
}

void gate_confine_files(void)
{
    const struct file_rules rules = file_rules_open(0, ALL_SCOPES);
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        file_rules_allow(&rules, directories[i].path, directories[i].rights);
    for (size_t i = 0; i < COUNT_OF(resolver_files); i++)
        allow_link_target(&rules, resolver_files[i]);
    must(file_rules_apply(&rules), "apply the Landlock rules");
}

/* Libraries fall back from a call that seems not to exist, as from clone3 to clone. */
void gate_confine_calls(bool uses_network)
{
    const call_set sets[] = {CALL_SET(network_calls), CALL_SET(library_calls)};
    const size_t first = uses_network ? 0 : 1;
    must(call_rules_apply(sets + first, COUNT_OF(sets) - first, SECCOMP_RET_ERRNO | ENOSYS),
         "install the seccomp filter");
}

void confine_process(void)
{
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "shut out debuggers");
    /* Through sudo, one capability has shut them out until now: see core/services.c. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct none[2] = {0};
    must(syscall(SYS_capset, &header, none), "drop the capabilities");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
}
