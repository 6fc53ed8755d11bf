/* Builds Landlock rulesets: the workload's in the core, and its own in each service. */
#include "enforcer/lib/base/ruleset.h"

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

static uint32_t rights_known(int abi)
{
    const uint32_t newest = abi >= ABI_RESOLVE_UNIX ? RIGHT_RESOLVE_UNIX
                            : abi >= ABI_IOCTL_DEV  ? RIGHT_IOCTL_DEV
                            : abi >= ABI_TRUNCATE   ? RIGHT_TRUNCATE
                                                    : RIGHT_REFER;
    return newest | (newest - 1);
}

/* The system's header may lack the later fields: rights over the network, and scopes. */
int ruleset_open(int abi, uint64_t scopes)
{
    const uint64_t handled[] = {rights_known(abi), 0, abi >= ABI_SCOPES ? scopes : 0};
    return must(syscall(SYS_landlock_create_ruleset, handled, sizeof(handled), 0),
                "make a Landlock ruleset");
}

int ruleset_allow(int ruleset, int abi, int file, mode_t type, uint32_t access)
{
    const struct landlock_path_beneath_attr rule = {
        access & rights_known(abi) & (S_ISDIR(type) ? UINT32_MAX : RIGHTS_OF_FILES), file};
    if (rule.allowed_access == 0)
        return 0;
    return (int)syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}
