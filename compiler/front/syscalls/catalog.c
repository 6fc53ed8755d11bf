/* This file finds groups, calls and their numbers. */
#include "compiler/front/syscalls/catalog.h"

#include <seccomp.h>
#include <stdlib.h>
#include <string.h>

/*
 * Calls that libseccomp 2.5.0 does not know. They are listed here so that a bundle does not depend
 * on the host's release of that library. From 424 on, all architectures share their numbers.
 */
static const struct {
    const char *call;
    int number;
    bool x86_only;
} recent[] = {
    {"uretprobe", 335, true},          {"uprobe", 336, true},
    {"close_range", 436, false},       {"process_madvise", 440, false},
    {"epoll_pwait2", 441, false},      {"mount_setattr", 442, false},
    {"quotactl_fd", 443, false},       {"landlock_create_ruleset", 444, false},
    {"landlock_add_rule", 445, false}, {"landlock_restrict_self", 446, false},
    {"memfd_secret", 447, false},      {"process_mrelease", 448, false},
    {"futex_waitv", 449, false},       {"set_mempolicy_home_node", 450, false},
    {"cachestat", 451, false},         {"fchmodat2", 452, false},
    {"map_shadow_stack", 453, false},  {"futex_wake", 454, false},
    {"futex_wait", 455, false},        {"futex_requeue", 456, false},
    {"statmount", 457, false},         {"listmount", 458, false},
    {"lsm_get_self_attr", 459, false}, {"lsm_set_self_attr", 460, false},
    {"lsm_list_modules", 461, false},  {"mseal", 462, false},
    {"setxattrat", 463, false},        {"getxattrat", 464, false},
    {"listxattrat", 465, false},       {"removexattrat", 466, false},
    {"open_tree_attr", 467, false},    {"file_getattr", 468, false},
    {"file_setattr", 469, false},      {"listns", 470, false},
    {"rseq_slice_yield", 471, false},
};

const struct syscall_group *syscall_group_named(const char *name)
{
    for (size_t i = 0; i < syscall_group_count; i++)
        if (strcmp(syscall_groups[i].name, name) == 0)
            return &syscall_groups[i];
    return NULL;
}

const struct syscall_group *syscall_group_of(const char *call)
{
    for (size_t i = 0; i < syscall_group_count; i++)
        for (const char *const *member = syscall_groups[i].calls; *member != NULL; member++)
            if (**member == *call && strcmp(*member, call) == 0)
                return &syscall_groups[i];
    return NULL;
}

bool syscall_is_known(const char *name)
{
    return syscall_group_named(name) != NULL || syscall_group_of(name) != NULL;
}

const char *syscall_name_at(size_t index)
{
    if (index < syscall_group_count)
        return syscall_groups[index].name;
    size_t position = syscall_group_count;
    for (size_t i = 0; i < syscall_group_count; i++)
        for (const char *const *member = syscall_groups[i].calls; *member != NULL; member++)
            if (position++ == index)
                return *member;
    return NULL;
}

static uint32_t token_of(enum bundle_arch arch)
{
    return arch == ARCH_X86_64 ? SCMP_ARCH_X86_64 : SCMP_ARCH_AARCH64;
}

int syscall_number(enum bundle_arch arch, const char *call)
{
    for (size_t i = 0; i < COUNT_OF(recent); i++)
        if (*recent[i].call == *call && strcmp(recent[i].call, call) == 0)
            return recent[i].x86_only && arch != ARCH_X86_64 ? -1 : recent[i].number;
    return seccomp_syscall_resolve_name_arch(token_of(arch), call);
}

const char *syscall_name(enum bundle_arch arch, uint32_t number)
{
    if (number > INT32_MAX)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(recent); i++)
        if (recent[i].number == (int)number && syscall_number(arch, recent[i].call) >= 0)
            return recent[i].call;
    char *name = seccomp_syscall_resolve_num_arch(token_of(arch), (int)number);
    const struct syscall_group *group = name == NULL ? NULL : syscall_group_of(name);
    const char *const *member = group == NULL ? NULL : group->calls;
    while (member != NULL && strcmp(*member, name) != 0)
        member++;
    free(name);
    return member == NULL ? NULL : *member;
}
