/*
 * This file lists the checks on the arguments of system calls. Its constants are the same on x86-64
 * and aarch64, and so is each argument's position.
 */
#include "compiler/front/syscalls/checks.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/ioprio.h>
#include <linux/netlink.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define VALUES(...) COUNT_OF(((uint32_t[]){__VA_ARGS__})), .values = {__VA_ARGS__}
#define CONDITION(...)                                                                             \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }
#define ANY_BIT(argument, bits) CONDITION(TEST_ANY_BIT, argument, bits, 0, {0})
#define MASKED(argument, mask, ...) CONDITION(TEST_ONE_OF, argument, mask, VALUES(__VA_ARGS__))
#define IS(argument, ...) MASKED(argument, UINT32_MAX, __VA_ARGS__)
#define IS_NOT(argument, ...)                                                                      \
    CONDITION(TEST_WHOLE_NONE_OF, argument, UINT32_MAX, VALUES(__VA_ARGS__))
#define CHECK(call, scope, error, summary, ...)                                                    \
    {                                                                                              \
        call, scope, error, summary,                                                               \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

/* A socket's type shares its argument with SOCK_CLOEXEC and SOCK_NONBLOCK. */
#define TYPE_MASK 0xf
#define TYPE_IS(type) MASKED(1, TYPE_MASK, type)
#define TYPE_IS_NOT(...) CONDITION(TEST_NONE_OF, 1, TYPE_MASK, VALUES(__VA_ARGS__))
#define IS_IP IS(0, AF_INET, AF_INET6)

/* CLONE_NEWTIME is missing because `clone` reads that bit as part of the exit signal. */
#define NEW_NAMESPACES                                                                             \
    (CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID |  \
     CLONE_NEWNET)

/* The requests of <linux/kd.h>, which can rebind the console's keys, and of <linux/vt.h>. */
#define IS_CONSOLE_REQUEST MASKED(1, 0xffffff00, 'K' << 8, 'V' << 8)

/* O_TMPFILE includes O_DIRECTORY, whose value differs between the architectures. */
#define CREATES(argument) ANY_BIT(argument, O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
#define SETID(argument) ANY_BIT(argument, S_ISUID | S_ISGID)

#define NO_SETID(call, ...) CHECK(call, SCOPE_SETID, EPERM, "no setuid or setgid mode", __VA_ARGS__)
/* Before Linux 6.2 Landlock sees only the access mode, and mode 3 asks for no access at all. */
#define NO_BLIND_TRUNCATION(call, argument)                                                        \
    CHECK(call, SCOPE_IN_PLACE, EPERM, "O_TRUNC only with write access",                           \
          MASKED(argument, O_TRUNC | O_WRONLY | O_RDWR, O_TRUNC | O_RDONLY,                        \
                 O_TRUNC | O_WRONLY | O_RDWR))
#define ONLY_SELF(call, ...)                                                                       \
    CHECK(call, SCOPE_OTHER_PROCESSES, EPERM, "only on the caller, given as id 0", __VA_ARGS__)
#define NO_REROUTING(level, ...)                                                                   \
    CHECK("setsockopt", SCOPE_HOST_NETWORK, EPERM,                                                 \
          "no option that reroutes packets or joins a multicast group", IS(1, level),              \
          IS(2, __VA_ARGS__))
#define ORDINARY_SOCKETS(error, ...)                                                               \
    CHECK("socket", SCOPE_ALWAYS, error, "only Unix, TCP, UDP and route netlink sockets",          \
          __VA_ARGS__)
#define NO_UNIX(scope) CHECK("socket", scope, EPERM, "no Unix socket", IS(0, AF_UNIX))
/* One end of a datagram pair can still send to any other socket. */
#define CONNECTED_PAIRS(scope)                                                                     \
    CHECK("socketpair", scope, EPERM, "only stream and seqpacket pairs",                           \
          TYPE_IS_NOT(SOCK_STREAM, SOCK_SEQPACKET))

const struct check syscall_checks[] = {
    CHECK("clone", SCOPE_NO_NAMESPACES, EPERM, "no new namespace", ANY_BIT(0, NEW_NAMESPACES)),
    CHECK("ioctl", SCOPE_ALWAYS, EPERM, "no request that injects terminal input",
          IS(1, TIOCSTI, TIOCLINUX, TIOCSETD, TIOCCONS)),
    CHECK("ioctl", SCOPE_ALWAYS, EPERM, "no request to a virtual console", IS_CONSOLE_REQUEST),

    CHECK("socket", SCOPE_OFFLINE, EPERM, "no socket of any family",
          IS(0, AF_INET, AF_INET6, AF_NETLINK)),
    NO_UNIX(SCOPE_IN_PLACE),
    CONNECTED_PAIRS(SCOPE_IN_PLACE),

    /* These errors are those of a kernel built without the feature, so clients fall back. */
    ORDINARY_SOCKETS(EAFNOSUPPORT, IS_NOT(0, AF_UNIX, AF_INET, AF_INET6, AF_NETLINK)),
    ORDINARY_SOCKETS(EPROTONOSUPPORT, IS(0, AF_NETLINK), IS_NOT(2, NETLINK_ROUTE)),
    ORDINARY_SOCKETS(EPERM, IS_IP, TYPE_IS_NOT(SOCK_STREAM, SOCK_DGRAM)),
    ORDINARY_SOCKETS(EPROTONOSUPPORT, IS_IP, TYPE_IS(SOCK_STREAM), IS_NOT(2, 0, IPPROTO_TCP)),
    ORDINARY_SOCKETS(EPROTONOSUPPORT, IS_IP, TYPE_IS(SOCK_DGRAM), IS_NOT(2, 0, IPPROTO_UDP)),
    CHECK("socketpair", SCOPE_ALWAYS, EAFNOSUPPORT, "only Unix sockets", IS_NOT(0, AF_UNIX)),

    NO_REROUTING(SOL_SOCKET, SO_DONTROUTE, SO_BINDTODEVICE, SO_BINDTOIFINDEX),
    NO_REROUTING(IPPROTO_IP, IP_OPTIONS, IP_UNICAST_IF, IP_ADD_MEMBERSHIP, IP_ADD_SOURCE_MEMBERSHIP,
                 MCAST_JOIN_GROUP, MCAST_JOIN_SOURCE_GROUP),
    NO_REROUTING(IPPROTO_IPV6, IPV6_RTHDR, IPV6_2292RTHDR, IPV6_2292PKTOPTIONS, IPV6_NEXTHOP,
                 IPV6_UNICAST_IF, IPV6_JOIN_GROUP, IPV6_JOIN_ANYCAST, MCAST_JOIN_GROUP,
                 MCAST_JOIN_SOURCE_GROUP),

    NO_BLIND_TRUNCATION("open", 1),
    NO_BLIND_TRUNCATION("openat", 2),
    CHECK("kill", SCOPE_IN_PLACE, EPERM, "not to every process at once", IS(0, UINT32_MAX)),
    ONLY_SELF("prlimit64", IS_NOT(0, 0), IS_NOT(2, 0)),
    ONLY_SELF("setpriority", IS_NOT(0, PRIO_PROCESS)),
    ONLY_SELF("setpriority", IS_NOT(1, 0)),
    ONLY_SELF("ioprio_set", IS_NOT(0, IOPRIO_WHO_PROCESS)),
    ONLY_SELF("ioprio_set", IS_NOT(1, 0)),
    ONLY_SELF("sched_setaffinity", IS_NOT(0, 0)),
    ONLY_SELF("sched_setattr", IS_NOT(0, 0)),
    ONLY_SELF("sched_setparam", IS_NOT(0, 0)),
    ONLY_SELF("sched_setscheduler", IS_NOT(0, 0)),

    NO_SETID("chmod", SETID(1)),
    NO_SETID("fchmod", SETID(1)),
    NO_SETID("creat", SETID(1)),
    NO_SETID("mknod", SETID(1)),
    NO_SETID("fchmodat", SETID(2)),
    NO_SETID("fchmodat2", SETID(2)),
    NO_SETID("mknodat", SETID(2)),
    NO_SETID("open", CREATES(1), SETID(2)),
    NO_SETID("openat", CREATES(2), SETID(3)),

    NO_UNIX(SCOPE_NO_UNIX),
    CONNECTED_PAIRS(SCOPE_NO_UNIX),
};

const size_t syscall_check_count = COUNT_OF(syscall_checks);
_Static_assert(COUNT_OF(syscall_checks) <= 64, "a set of checks is one uint64_t");
