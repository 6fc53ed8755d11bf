/*
 * This file applies the gate's Landlock rules, which let it read what the host's resolver needs.
 * The gate calls it as it starts, without privilege.
 */
#include "enforcer/services/gate/start/start.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <linux/landlock.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"

enum {
    READ = RIGHT_READ_FILE | RIGHT_READ_DIR,
    ASK = READ | RIGHT_RESOLVE_UNIX, /* a name service's socket lies here */
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1,
};

/* The system's header may lack the later fields. An older kernel accepts them if they are 0. */
struct ruleset_attributes {
    uint64_t handled_files;
    uint64_t handled_network;
    uint64_t scoped;
};

/* Directories, because a rule on a file would not cover the file that replaces it. */
static const struct {
    const char *path;
    uint64_t rights;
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

static uint64_t handled_rights(int abi)
{
    uint64_t rights = RIGHT_REFER - 1;
    rights |= abi >= ABI_REFER ? RIGHT_REFER : 0;
    rights |= abi >= ABI_TRUNCATE ? RIGHT_TRUNCATE : 0;
    rights |= abi >= ABI_IOCTL_DEV ? RIGHT_IOCTL_DEV : 0;
    rights |= abi >= ABI_RESOLVE_UNIX ? RIGHT_RESOLVE_UNIX : 0;
    return rights;
}

/* What cannot be opened now gets no rule, and so stays closed. */
static void allow(int ruleset, const char *path, int flags, uint64_t rights)
{
    CLOSING const int opened = open(path, O_PATH | O_CLOEXEC | flags);
    const struct landlock_path_beneath_attr rule = {.allowed_access = rights, .parent_fd = opened};
    if (opened >= 0 &&
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0))
        fail("cannot add a Landlock rule for %s: %m", path);
}

static void allow_link_target(int ruleset, const char *path)
{
    char target[PATH_MAX];
    if (realpath(path, target) == NULL || strcmp(target, path) == 0)
        return;
    if (strrchr(target, '/') == target)
        allow(ruleset, target, 0, RIGHT_READ_FILE);
    else
        allow(ruleset, dirname(target), O_DIRECTORY, RIGHT_READ_FILE);
}

void gate_confine_files(void)
{
    const int abi =
        must(syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION),
             "use Landlock");
    const struct ruleset_attributes attributes = {
        .handled_files = handled_rights(abi),
        .scoped = abi >= ABI_SCOPES ? SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS : 0,
    };
    CLOSING const int ruleset =
        must(syscall(SYS_landlock_create_ruleset, &attributes, sizeof(attributes), 0),
             "make a Landlock ruleset");
    for (size_t i = 0; i < COUNT_OF(directories); i++)
        allow(ruleset, directories[i].path, O_DIRECTORY,
              directories[i].rights & attributes.handled_files);
    for (size_t i = 0; i < COUNT_OF(resolver_files); i++)
        allow_link_target(ruleset, resolver_files[i]);
    must(syscall(SYS_landlock_restrict_self, ruleset, 0), "apply the Landlock rules");
}
