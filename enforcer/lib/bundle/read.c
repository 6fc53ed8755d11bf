/*
 * This is the one reader of bundles, and `ambit-run` calls it with privilege. It allocates nothing
 * and trusts nothing: anybody can compute a checksum. It refuses every section, kind, flag and
 * reserved bit that it does not know, since that may be a rule that would go unenforced.
 */
#include "enforcer/lib/bundle/bundle.h"

#include <sodium/crypto_generichash.h>
#include <string.h>

#define UNKNOWN "unknown to this release; compile it again, or upgrade"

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
                                struct bundle *bundle)
{
    if (entry->id >= SECTION_IDS || bundle_sections[entry->id].record_size == 0)
        return "it has a section " UNKNOWN;
    const struct section_format *format = &bundle_sections[entry->id];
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

static const char *read_sections(const uint8_t *bytes, size_t size, struct bundle *bundle)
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
        const char *fault = read_section(bytes + next, &entries[i], bundle);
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
    FOR_EACH(origin, policy->origins)
        if (origin->used_by != 0 && origin->used_by >= origin - policy->origins.items)
            return false;
    FOR_EACH(host, policy->hosts)
        if (host->port_low > host->port_high)
            return false;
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
    return bundle->ebpf_maps.count <= MAP_ROLES && policy->stand_in_ranges.count <= 1;
}

const char *bundle_read(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const char *fault = read_header(bytes, size, bundle);
    if (fault == NULL)
        fault = read_sections(bytes, size, bundle);
    if (fault != NULL)
        return fault;

    const struct policy *policy = &bundle->policy;
    if (policy->texts.count == 0 || policy->origins.count == 0 || bundle->seccomp.count == 0)
        return "a section that every bundle has is missing";
    if (policy->texts.items[0] != '\0' || policy->texts.items[policy->texts.count - 1] != '\0')
        return "its texts are not terminated";
    if (bundle->boundary.count != 0 && bundle->boundary.count != BUNDLE_HASH_SIZE)
        return "its boundary hash has the wrong size";
    return records_agree(bundle) ? NULL : "a record is out of bounds";
}
