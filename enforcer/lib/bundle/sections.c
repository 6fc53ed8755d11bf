/* The sections of a bundle. Ids are positions in this table, so it only ever grows at its end. */
#include "enforcer/lib/bundle/bundle.h"

#include <sodium/crypto_generichash.h>

#define SECTION(name, member, origins, texts, kinds)                                               \
    {                                                                                              \
        name, offsetof(struct bundle, member), sizeof(*((struct bundle *)0)->member.items),        \
            origins, texts, kinds                                                                  \
    }

const struct section_format bundle_sections[] = {
    SECTION("texts", policy.texts, 0, 0, 0),
    SECTION("origins", policy.origins, 1, 3, 0),
    SECTION("settings", policy.settings, 1, 0, SETTING_KINDS),
    SECTION("params", policy.params, 1, 3, 0),
    SECTION("paths", policy.paths, 1, 1, PATH_KINDS),
    SECTION("search", policy.search, 1, 1, 0),
    SECTION("guards", policy.guards, 1, 2, GUARD_KINDS),
    SECTION("hosts", policy.hosts, 1, 1, HOST_KINDS),
    SECTION("listens", policy.listens, 1, 0, UINT16_MAX + 1),
    SECTION("requests", policy.requests, 1, 3, UINT16_MAX + 1),
    SECTION("secrets", policy.secrets, 1, 2, UINT16_MAX + 1),
    SECTION("variables", policy.variables, 1, 2, VARIABLE_KINDS),
    SECTION("syscalls", policy.syscalls, 1, 1, 0),
    SECTION("limits", policy.limits, 1, 0, LIMIT_KINDS),
    SECTION("mounts", mounts, 1, 2, MOUNT_KINDS),
    SECTION("cgroup-writes", cgroup_writes, 1, 2, CONTROLLER_KINDS),
    SECTION("seccomp", seccomp, 0, 0, 0),
    SECTION("seccomp-setid", seccomp_setid, 0, 0, 0),
    SECTION("seccomp-no-unix", seccomp_no_unix, 0, 0, 0),
    SECTION("seccomp-watch-exec", seccomp_watch_exec, 0, 0, 0),
    SECTION("seccomp-watch-connect", seccomp_watch_connect, 0, 0, 0),
    SECTION("stand-ins", stand_ins, 0, 1, HOST_WILDCARD + 1),
    SECTION("ebpf-maps", ebpf_maps, 0, 1, MAP_ROLES),
    SECTION("ebpf-programs", ebpf_programs, 0, 2, 0),
    SECTION("ebpf-code", ebpf_code, 0, 0, 0),
    SECTION("ebpf-keys", ebpf_keys, 0, 0, 0),
    SECTION("ebpf-values", ebpf_values, 0, 0, 0),
    SECTION("boundary", boundary, 0, 0, 0),
    SECTION("refused-calls", refused_calls, 1, 0, REFUSAL_KINDS),
    SECTION("stand-in-range", policy.stand_in_ranges, 1, 0, 32 + 1),
};

const size_t bundle_section_count = COUNT_OF(bundle_sections);

void bundle_checksum(const uint8_t *bytes, size_t size, uint8_t checksum[BUNDLE_HASH_SIZE])
{
    const size_t start = offsetof(struct bundle_header, version);
    crypto_generichash(checksum, BUNDLE_HASH_SIZE, bytes + start, size - start, NULL, 0);
}
