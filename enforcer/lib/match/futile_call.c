#include "enforcer/lib/match/futile_call.h"

#include <string.h>

#include "enforcer/lib/bundle/policy.h"

const char *futile_call(const char *name)
{
    static const char *const mounting[] = {"mount", "move_mount", "pivot_root", "umount2"};
    static const char *const privileged[] = {
        "acct",       "delete_module", "finit_module", "init_module", "kexec_file_load",
        "kexec_load", "settimeofday",  "swapoff",      "swapon",      "vhangup"};
    for (size_t i = 0; i < COUNT_OF(mounting); i++)
        if (strcmp(name, mounting[i]) == 0)
            return "Landlock lets no workload change its mounts";
    for (size_t i = 0; i < COUNT_OF(privileged); i++)
        if (strcmp(name, privileged[i]) == 0)
            return "it needs a capability on the host, which no workload has";
    return NULL;
}
