/* This file completes the reader with the sections that only services and the compiler use. */
#include "enforcer/lib/bundle/rules.h"

#include <string.h>

#include "enforcer/lib/bundle/section_rows.h"

#define DIGEST_LENGTH 64

/* clang-format off */
static const struct section_format rule_sections[SECTION_IDS] = {
    [5] = SECTION(policy.paths, 24, ORIGIN, TEXT, {FIELD_KIND, PATH_RULE_KINDS}, PATH_FLAGS),
    [6] = SECTION(policy.search, 8, ORIGIN, TEXT),
    [7] = SECTION(policy.guards, 24, ORIGIN, TEXT, TEXT, KIND(GUARD_KINDS)),
    [8] = SECTION(policy.hosts, 72, ORIGIN, TEXT, KIND(HOST_KINDS),
                  FLAGS(RULE_DENY | RULE_PRIVATE | RULE_ECH | RULE_ASK), FLAGS(STORED_PROTOCOLS),
                  AT_MOST(128), ANY, ANY, ANY, ANY, PORT, PORT),
    [9] = SECTION(policy.listens, 8, ORIGIN, PORT),
    [10] = SECTION(policy.requests, 48, ORIGIN, TEXT, TEXT, TEXT, PORT, FLAGS(RULE_ASK)),
    [12] = SECTION(policy.variables, 16, ORIGIN, TEXT, TEXT, KIND(VARIABLE_KINDS)),
    [13] = SECTION(policy.syscalls, 12, ORIGIN, TEXT, FLAGS(RULE_DENY)),
    [17] = SECTION(seccomp, 8, ANY),
    [18] = SECTION(seccomp_setid, 8, ANY),
    [19] = SECTION(seccomp_no_unix, 8, ANY),
    [20] = SECTION(seccomp_watch_exec, 8, ANY),
    [21] = SECTION(seccomp_watch_connect, 8, ANY),
    [22] = SECTION(stand_ins, 16, TEXT, KIND(HOST_WILDCARD + 1)),
    [28] = SECTION(boundary, 1, ANY),
    [29] = SECTION(refused_calls, 40, ORIGIN, KIND(REFUSAL_KINDS)),
    [30] = SECTION(policy.stand_in_ranges, 12, ORIGIN, AT_MOST(32)),
    [32] = SECTION(conditions, 16, TEXT, TEXT, TEXT, KIND(CONDITION_KINDS)),
    [33] = SECTION(policy.images, 12, ORIGIN, TEXT, TEXT),
    [34] = SECTION(policy.places, 12, ORIGIN, TEXT, TEXT),
    [35] = SECTION(policy.workdirs, 8, ORIGIN, TEXT),
};
/* clang-format on */

const struct section_format *bundle_section(size_t id)
{
    return rule_sections[id].record_size != 0 ? &rule_sections[id] : &core_sections[id];
}

bool policy_kills_largest(const struct policy *policy)
{
    return policy_setting(policy, SETTING_KILL_LARGEST) != NULL;
}

const struct setting *policy_own_kernel(const struct policy *policy)
{
    const struct setting *vm = policy_setting(policy, SETTING_VM);
    return vm != NULL ? vm : policy_setting(policy, SETTING_GVISOR);
}

/* A digest becomes a name in the store, and without mounts nothing can be placed. */
static bool places_agree(const struct policy *policy)
{
    FOR_EACH(image, policy->images) {
        const char *digest = policy_text(policy, image->digest);
        if (strlen(digest) != DIGEST_LENGTH || strspn(digest, "0123456789abcdef") != DIGEST_LENGTH)
            return false;
    }
    return policy->images.count <= 1 && policy->workdirs.count <= 1 &&
           (policy_setting(policy, SETTING_IN_PLACE) == NULL ||
            policy->images.count + policy->places.count == 0);
}

/* These are the bounds that involve more than one field. */
static bool rules_agree(const struct policy *policy)
{
    FOR_EACH(origin, policy->origins)
        if (origin->used_by != 0 && origin->used_by >= origin - policy->origins.items)
            return false;
    FOR_EACH(host, policy->hosts)
        if (host->port_low > host->port_high)
            return false;
    FOR_EACH(limit, policy->limits)
        if ((limit->grace != 0 && (limit->kind != LIMIT_TIME || limit->grace >= limit->value)) ||
            ((limit->flags & RULE_KILL_LARGEST) && limit->kind != LIMIT_MEMORY))
            return false;
    const struct limit *memory = policy_limit(policy, LIMIT_MEMORY);
    if (policy_kills_largest(policy) != (memory != NULL && (memory->flags & RULE_KILL_LARGEST)))
        return false;
    const int isolations = (policy_setting(policy, SETTING_IN_PLACE) != NULL) +
                           (policy_setting(policy, SETTING_GVISOR) != NULL) +
                           (policy_setting(policy, SETTING_VM) != NULL);
    return isolations <= 1 && policy->stand_in_ranges.count <= 1 && places_agree(policy);
}

static const char *read_rules(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const char *fault = sections_read(bytes, size, rule_sections, bundle);
    if (fault != NULL)
        return fault;
    if (bundle->seccomp.count == 0)
        return "a section that every bundle has is missing";
    if (bundle->boundary.count != 0 && bundle->boundary.count != BUNDLE_HASH_SIZE)
        return "its boundary hash has the wrong size";
    if (bundle->expiry.count > 1 ||
        (bundle->expiry.count == 1 && bundle->expiry.items[0] > EXPIRY_LATEST))
        return "its date of expiry is malformed";
    return rules_agree(&bundle->policy) ? NULL : "a record is out of bounds";
}

const char *bundle_read(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const char *fault = bundle_open(bytes, size, bundle);
    return fault != NULL ? fault : read_rules(bytes, size, bundle);
}

const char *bundle_read_from_core(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const struct bundle_header *header = (const struct bundle_header *)bytes;
    *bundle = (struct bundle){.arch = header->arch};
    memcpy(bundle->checksum, header->checksum, BUNDLE_HASH_SIZE);
    const char *fault = sections_read(bytes, size, core_sections, bundle);
    return fault != NULL ? fault : read_rules(bytes, size, bundle);
}
