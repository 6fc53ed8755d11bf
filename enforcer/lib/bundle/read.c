/* The one reader of bundles. It allocates nothing and trusts nothing, the checksum included. */
#include "enforcer/lib/bundle/bundle.h"

#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
};

/* Takes `size` bytes and the padding up to a multiple of 8. Returns NULL past the end. */
static const void *take(struct cursor *cursor, size_t size)
{
    const size_t padded = (size + 7) & ~(size_t)7;
    if (padded > cursor->left)
        return NULL;
    const void *taken = cursor->next;
    cursor->next += padded;
    cursor->left -= padded;
    return taken;
}

static struct raw_table *table_of(struct bundle *bundle, const struct section_format *format)
{
    return (struct raw_table *)((char *)bundle + format->table);
}

static const char *check_header(const uint8_t *bytes, size_t size)
{
    const struct bundle_header *header = (const struct bundle_header *)bytes;
    if (size < sizeof(header->magic) || memcmp(bytes, BUNDLE_MAGIC, sizeof(header->magic)) != 0)
        return "it is not a bundle; `ambit compile` makes one from a policy";
    if (size < sizeof(*header))
        return "it is cut short";
    if (header->version != BUNDLE_VERSION)
        return "its format version is unknown to this release; compile it again, or upgrade";
    if (header->size != size)
        return size < header->size ? "it is cut short" : "it has bytes after its end";

    uint8_t checksum[BUNDLE_HASH_SIZE];
    bundle_checksum(bytes, size, checksum);
    if (memcmp(checksum, header->checksum, sizeof(checksum)) != 0)
        return "its checksum does not match, so it is damaged";
    if (header->arch != ARCH_X86_64 && header->arch != ARCH_AARCH64)
        return "its architecture is unknown";
    return NULL;
}

static const char *find_sections(struct cursor *cursor, uint32_t count, struct bundle *bundle)
{
    const struct section_entry *entries = take(cursor, count * sizeof(*entries));
    if (entries == NULL)
        return "its directory of sections is cut short";

    for (uint32_t i = 0; i < count; i++) {
        if (entries[i].id == 0 || entries[i].id > bundle_section_count)
            return "it has a section unknown to this release; compile it again, or upgrade";
        if (i > 0 && entries[i].id <= entries[i - 1].id)
            return "its sections are repeated or out of order";
        const struct section_format *format = &bundle_sections[entries[i].id - 1];
        const void *items = take(cursor, entries[i].size);
        if (items == NULL || entries[i].size % format->record_size != 0)
            return "a section has the wrong size";
        *table_of(bundle, format) =
            (struct raw_table){items, entries[i].size / format->record_size};
    }
    return cursor->left == 0 ? NULL : "it has bytes outside its sections";
}

static bool record_is_sound(const struct policy *policy, const struct section_format *format,
                            const uint32_t *field)
{
    for (uint32_t i = 0; i < format->origins; i++)
        if (*field++ >= policy->origins.count)
            return false;
    for (uint32_t i = 0; i < format->texts; i++)
        if (*field++ >= policy->texts.count)
            return false;
    return format->kinds == 0 || *field < format->kinds;
}

static bool records_are_sound(struct bundle *bundle)
{
    for (size_t id = 0; id < bundle_section_count; id++) {
        const struct section_format *format = &bundle_sections[id];
        const struct raw_table *table = table_of(bundle, format);
        if (format->origins + format->texts == 0)
            continue;
        for (size_t i = 0; i < table->count; i++) {
            const void *record = (const char *)table->items + i * format->record_size;
            if (!record_is_sound(&bundle->policy, format, record))
                return false;
        }
    }
    return true;
}

static bool rules_are_sound(const struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    FOR_EACH(origin, policy->origins)
        if (origin->used_by != 0 && origin->used_by >= origin - policy->origins.items)
            return false;
    FOR_EACH(host, policy->hosts)
        if (host->prefix > 128 || host->port_low > host->port_high || host->port_high > UINT16_MAX)
            return false;
    FOR_EACH(write, bundle->cgroup_writes)
        if (write->limit >= LIMIT_KINDS || policy_limit(policy, write->limit) == NULL ||
            strchr(policy_text(policy, write->file), '/') != NULL)
            return false;
    return true;
}

static bool ebpf_is_sound(const struct bundle *bundle)
{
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

static const char *check_contents(struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    if (policy->texts.count == 0 || policy->origins.count == 0 || bundle->seccomp.count == 0)
        return "a section that every bundle has is missing";
    if (policy->texts.items[0] != '\0' || policy->texts.items[policy->texts.count - 1] != '\0')
        return "its texts are not terminated";
    if (!records_are_sound(bundle) || !rules_are_sound(bundle) || !ebpf_is_sound(bundle))
        return "a record is out of bounds";
    if (bundle->boundary.count != 0 && bundle->boundary.count != BUNDLE_HASH_SIZE)
        return "its boundary hash has the wrong size";
    return NULL;
}

const char *bundle_read(const uint8_t *bytes, size_t size, struct bundle *bundle)
{
    const char *fault = check_header(bytes, size);
    if (fault != NULL)
        return fault;

    struct cursor cursor = {bytes, size};
    const struct bundle_header *header = take(&cursor, sizeof(*header));
    *bundle = (struct bundle){.arch = header->arch};
    memcpy(bundle->checksum, header->checksum, sizeof(bundle->checksum));
    fault = find_sections(&cursor, header->section_count, bundle);
    return fault != NULL ? fault : check_contents(bundle);
}
