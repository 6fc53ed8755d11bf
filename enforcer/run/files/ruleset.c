#include "enforcer/run/files/ruleset.h"

#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"

enum {
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1
};

static uint32_t rights_known(int abi)
{
    const uint32_t newest = abi >= ABI_RESOLVE_UNIX ? RIGHT_RESOLVE_UNIX
                            : abi >= ABI_IOCTL_DEV  ? RIGHT_IOCTL_DEV
                            : abi >= ABI_TRUNCATE   ? RIGHT_TRUNCATE
                                                    : RIGHT_REFER;
    return newest | (newest - 1);
}

/* Scopes stand in for the namespaces that a run lacks. */
static uint64_t scopes_for(const struct launch *launch)
{
    if (launch->landlock_abi < ABI_SCOPES)
        return 0;
    if (launch->in_place)
        return SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS;
    return launch->direct ? SCOPE_ABSTRACT_SOCKETS : 0;
}

struct ruleset ruleset_open(const struct launch *launch)
{
    struct ruleset ruleset = {.handled = rights_known(launch->landlock_abi)};
    const struct {
        uint64_t files;
        uint64_t network;
        uint64_t scopes;
    } handled = {ruleset.handled, 0, scopes_for(launch)};
    ruleset.descriptor = must(syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0),
                              "make a Landlock ruleset");
    return ruleset;
}

int ruleset_allow(const struct ruleset *ruleset, int file, mode_t type, uint32_t access)
{
    const struct landlock_path_beneath_attr rule = {
        access & ruleset->handled & (S_ISDIR(type) ? UINT32_MAX : RIGHTS_OF_FILES), file};
    if (rule.allowed_access == 0)
        return 0;
    return (int)syscall(SYS_landlock_add_rule, ruleset->descriptor, LANDLOCK_RULE_PATH_BENEATH,
                        &rule, 0);
}
