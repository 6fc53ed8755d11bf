/*
 * This is the one reader of bundles, and `ambit-run` calls it with privilege. It allocates nothing
 * and trusts nothing: anybody can compute a checksum. It refuses every section, kind, flag and
 * reserved bit that it does not know, since that may be a rule that would go unenforced.
 *
 * The core has it read only the sections in the table below. The planner has it read the rest too
 * (rules.c), and without the planner no command starts.
 */
#include "enforcer/lib/bundle/sections.h"

#include <sodium/crypto_generichash.h>
#include <string.h>

#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/bundle/section_rows.h"

#define UNKNOWN "unknown to this release; compile it again, or upgrade"

/* The core asks only whether a host is granted, and whether any listens or requests exist. */
/* clang-format off */
const struct section_format core_sections[SECTION_IDS] = {
    [1] = SECTION(policy.texts, 1, ANY),
    [2] = SECTION(policy.origins, 24, ORIGIN, TEXT, TEXT, TEXT),
    [3] = SECTION(policy.settings, 8, ORIGIN, {FIELD_KIND, KNOWN_SETTINGS}),
    [4] = SECTION(policy.params, 16, ORIGIN, TEXT, TEXT, TEXT),
    [8] = SECTION(policy.hosts, 72, ANY),
    [9] = {offsetof(struct bundle, policy.listens), 8, {ANY}},
    [10] = {offsetof(struct bundle, policy.requests), 48, {ANY}},
    [11] = SECTION(policy.secrets, 16, ORIGIN, TEXT, TEXT, PORT),
    [14] = SECTION(policy.limits, 24, ORIGIN, KIND(LIMIT_KINDS), ANY, ANY,
                   FLAGS(RULE_BEST_EFFORT | RULE_KILL_LARGEST)),
    [15] = SECTION(mounts, 32, ORIGIN, TEXT, TEXT, KIND(MOUNT_KINDS), PATH_FLAGS, FLAGS(ALL_RIGHTS)),
    [16] = SECTION(cgroup_writes, 24, ORIGIN, TEXT, TEXT, KIND(CONTROLLER_KINDS),
                   FLAGS(CGROUP_V1 | CGROUP_V2 | CGROUP_SWAP | CGROUP_EACH_DISK), KIND(LIMIT_KINDS)),
    [23] = SECTION(ebpf_maps, 28, TEXT, KIND(MAP_ROLES)),
    [24] = SECTION(ebpf_programs, 24, TEXT, TEXT),
    [25] = SECTION(ebpf_code, 8, ANY),
    [26] = SECTION(ebpf_keys, 1, ANY),
    [27] = SECTION(ebpf_values, 1, ANY),
    [31] = SECTION(expiry, 8, ANY),
};
/* clang-format on */

_Static_assert(sizeof(struct bundle_header) == 56 && sizeof(struct section_entry) == 8, "stored");

void bundle_checksum(const uint8_t *bytes, size_t size, uint8_t checksum[BUNDLE_HASH_SIZE])
{
    const size_t start = offsetof(struct bundle_header, version);
    crypto_generichash(checksum, BUNDLE_HASH_SIZE, bytes + start, size - start, NULL, 0);
}

static const char *read_header(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const struct bundle_header *header = (const struct bundle_header *)bytes;
    if (size < sizeof(header->magic) || memcmp(bytes, BUNDLE_MAGIC, sizeof(header->magic)) != 0)
        return "it is not a bundle; `ambit compile` makes one from a policy";
    if (size < sizeof(*header))
        return "it is cut short";
    if (header->version != BUNDLE_VERSION)
        return "its format version is " UNKNOWN;
    if (header->size != size)
        return size < header->size ? "it is cut short" : "it has bytes after its end";

    *bundle = (struct bundle){.arch = header->arch};
    bundle_checksum(bytes, size, bundle->checksum);
    if (memcmp(bundle->checksum, header->checksum, BUNDLE_HASH_SIZE) != 0)
        return "its checksum does not match, so it is damaged";
    if (header->arch != ARCH_X86_64 && header->arch != ARCH_AARCH64)
        return "its architecture is unknown";
    return NULL;
}

static const char *check_field(const struct policy *policy, struct field_format field,
                               uint32_t value)
{
    if ((field.type == FIELD_ORIGIN && value >= policy->origins.count) ||
        (field.type == FIELD_TEXT && value >= policy->texts.count) ||
        (field.type == FIELD_AT_MOST && value > field.known))
        return "a record is out of bounds";
    if (field.type == FIELD_KIND && (value >= 32 || !(field.known & 1U << value)))
        return "it has a kind of rule " UNKNOWN;
    if (field.type == FIELD_FLAGS && (value & ~field.known))
        return "it has a flag " UNKNOWN;
    return NULL;
}

/* Sections come by rising id, so the texts and origins are in place before a record names one. */
static const char *read_section(const uint8_t *records, const struct section_entry *entry,
                                const struct section_format *formats, struct bundle *bundle)
{
    if (entry->id == 0 || entry->id >= SECTION_IDS)
        return "it has a section " UNKNOWN;
    const struct section_format *format = &formats[entry->id];
    if (format->record_size == 0)
        return NULL;
    if (entry->size % format->record_size != 0)
        return "a section has the wrong size";
    *(struct raw_table *)((char *)bundle + format->table) =
        (struct raw_table){records, entry->size / format->record_size};

    const char *fault = NULL;
    for (size_t i = 0; i < COUNT_OF(format->fields); i++)
        for (size_t at = 0; format->fields[i].type != FIELD_ANY && at < entry->size && !fault;
             at += format->record_size)
            fault = check_field(&bundle->policy, format->fields[i],
                                ((const uint32_t *)&records[at])[i]);
    return fault;
}

const char *sections_read(const uint8_t *bytes, size_t size, const struct section_format *formats,
                          struct bundle *bundle)
{
    const uint64_t count = ((const struct bundle_header *)bytes)->section_count;
    const struct section_entry *entries = (const void *)(bytes + sizeof(struct bundle_header));
    uint64_t next = sizeof(struct bundle_header) + count * sizeof(*entries);
    if (next > size)
        return "its directory of sections is cut short";

    for (size_t i = 0; i < count; i++) {
        if (i > 0 && entries[i].id <= entries[i - 1].id)
            return "its sections are repeated or out of order";
        if (next + entries[i].size > size)
            return "a section has the wrong size";
        const char *fault = read_section(bytes + next, &entries[i], formats, bundle);
        if (fault != NULL)
            return fault;
        for (next += entries[i].size; next % 8 != 0; next++)
            if (next >= size || bytes[next] != 0)
                return "a section is not padded with zeros";
    }
    return next == size ? NULL : "it has bytes outside its sections";
}

/* These are the bounds that involve more than one field. */
static bool records_agree(const struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    FOR_EACH(write, bundle->cgroup_writes)
        if (policy_limit(policy, write->limit) == NULL ||
            strchr(policy_text(policy, write->file), '/') != NULL)
            return false;
    FOR_EACH(program, bundle->ebpf_programs)
        if ((uint64_t)program->first + program->count > bundle->ebpf_code.count)
            return false;
    FOR_EACH(map, bundle->ebpf_maps)
        if (map->role == MAP_TABLE &&
            (map->key_size == 0 || bundle->ebpf_keys.count / map->key_size * map->value_size !=
                                       bundle->ebpf_values.count))
            return false;
    return bundle->ebpf_maps.count <= MAP_ROLES;
}

const char *bundle_open(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const char *fault = read_header(bytes, size, bundle);
    if (fault == NULL)
        fault = sections_read(bytes, size, core_sections, bundle);
    if (fault != NULL)
        return fault;

    const struct policy *policy = &bundle->policy;
    if (policy->texts.count == 0 || policy->origins.count == 0)
        return "a section that every bundle has is missing";
    if (policy->texts.items[0] != '\0' || policy->texts.items[policy->texts.count - 1] != '\0')
        return "its texts are not terminated";
    return records_agree(bundle) ? NULL : "a record is out of bounds";
}

bool bundle_has_mount(const struct bundle *bundle, enum path_kind kind, uint32_t flags)
{
    FOR_EACH(entry, bundle->mounts)
        if (entry->kind == kind && (entry->flags & flags) == flags)
            return true;
    return false;
}
