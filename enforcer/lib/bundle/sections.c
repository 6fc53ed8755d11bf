/*
 * This table defines the sections of a bundle: the id of each, the size of its record, and what the
 * reader accepts in each 32-bit field of that record, in the order of the struct. Bundles are
 * stored, so no id or size ever changes, and the build fails if a struct stops matching its size.
 */
#include "enforcer/lib/bundle/bundle.h"

#include "enforcer/lib/bundle/landlock.h"

/* clang-format off */
#define RECORD_SIZE(member) sizeof(*((struct bundle *)0)->member.items)
#define ASSERT_ZERO(test) (0 * sizeof(struct { _Static_assert(test, #test); char unused; }))
#define SECTION(member, size, ...) \
    {offsetof(struct bundle, member), size + ASSERT_ZERO(RECORD_SIZE(member) == size), {__VA_ARGS__}}

#define ANY {FIELD_ANY, 0}
#define ORIGIN {FIELD_ORIGIN, 0}
#define TEXT {FIELD_TEXT, 0}
#define AT_MOST(most) {FIELD_AT_MOST, most}
#define PORT AT_MOST(UINT16_MAX)
#define KIND(count) {FIELD_KIND, (1U << (count)) - 1}
#define FLAGS(known) {FIELD_FLAGS, known}
#define RESERVED FLAGS(0)
#define PATH_FLAGS FLAGS(RULE_OPTIONAL | RULE_BEST_EFFORT)

const struct section_format bundle_sections[SECTION_IDS] = {
    [1] = SECTION(policy.texts, 1, ANY),
    [2] = SECTION(policy.origins, 24, ORIGIN, TEXT, TEXT, TEXT),
    [3] = SECTION(policy.settings, 8, ORIGIN, KIND(SETTING_KINDS)),
    [4] = SECTION(policy.params, 16, ORIGIN, TEXT, TEXT, TEXT),
    [5] = SECTION(policy.paths, 24, ORIGIN, TEXT, {FIELD_KIND, PATH_RULE_KINDS}, PATH_FLAGS),
    [6] = SECTION(policy.search, 8, ORIGIN, TEXT),
    [7] = SECTION(policy.guards, 24, ORIGIN, TEXT, TEXT, KIND(GUARD_KINDS)),
    [8] = SECTION(policy.hosts, 72, ORIGIN, TEXT, KIND(HOST_KINDS),
                  FLAGS(RULE_DENY | RULE_PRIVATE | RULE_ECH), FLAGS(STORED_PROTOCOLS),
                  AT_MOST(128), ANY, ANY, ANY, ANY, PORT, PORT),
    [9] = SECTION(policy.listens, 8, ORIGIN, PORT),
    [10] = SECTION(policy.requests, 48, ORIGIN, TEXT, TEXT, TEXT, PORT, RESERVED),
    [11] = SECTION(policy.secrets, 16, ORIGIN, TEXT, TEXT, PORT),
    [12] = SECTION(policy.variables, 16, ORIGIN, TEXT, TEXT, KIND(VARIABLE_KINDS)),
    [13] = SECTION(policy.syscalls, 12, ORIGIN, TEXT, FLAGS(RULE_DENY)),
    [14] = SECTION(policy.limits, 24, ORIGIN, KIND(LIMIT_KINDS), ANY, ANY, FLAGS(RULE_BEST_EFFORT),
                   RESERVED),
    [15] = SECTION(mounts, 32, ORIGIN, TEXT, TEXT, KIND(MOUNT_KINDS), PATH_FLAGS, FLAGS(ALL_RIGHTS)),
    [16] = SECTION(cgroup_writes, 24, ORIGIN, TEXT, TEXT, KIND(CONTROLLER_KINDS),
                   FLAGS(CGROUP_V1 | CGROUP_V2 | CGROUP_SWAP | CGROUP_EACH_DISK), KIND(LIMIT_KINDS)),
    [17] = SECTION(seccomp, 8, ANY),
    [18] = SECTION(seccomp_setid, 8, ANY),
    [19] = SECTION(seccomp_no_unix, 8, ANY),
    [20] = SECTION(seccomp_watch_exec, 8, ANY),
    [21] = SECTION(seccomp_watch_connect, 8, ANY),
    [22] = SECTION(stand_ins, 16, TEXT, KIND(HOST_WILDCARD + 1)),
    [23] = SECTION(ebpf_maps, 28, TEXT, KIND(MAP_ROLES)),
    [24] = SECTION(ebpf_programs, 24, TEXT, TEXT),
    [25] = SECTION(ebpf_code, 8, ANY),
    [26] = SECTION(ebpf_keys, 1, ANY),
    [27] = SECTION(ebpf_values, 1, ANY),
    [28] = SECTION(boundary, 1, ANY),
    [29] = SECTION(refused_calls, 40, ORIGIN, KIND(REFUSAL_KINDS)),
    [30] = SECTION(policy.stand_in_ranges, 12, ORIGIN, AT_MOST(32)),
};
/* clang-format on */

_Static_assert(sizeof(struct bundle_header) == 56 && sizeof(struct section_entry) == 8, "stored");
