/*
 * This file lays a bundle out as bytes: the header, the directory, and each section that is not
 * empty.
 */
#include "compiler/back/writer.h"

#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "records are copied as they lie");

static const struct raw_table *table_of(const struct bundle *bundle, size_t index)
{
    return (const struct raw_table *)((const char *)bundle + bundle_section(index)->table);
}

static size_t section_size(const struct bundle *bundle, size_t index)
{
    return table_of(bundle, index)->count * bundle_section(index)->record_size;
}

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

const uint8_t *bundle_write(struct arena *arena, struct bundle *bundle, size_t *size)
{
    struct bundle_header header = {.version = BUNDLE_VERSION, .arch = bundle->arch};
    *size = sizeof(header);
    for (size_t i = 0; i < SECTION_IDS; i++)
        if (section_size(bundle, i) > 0) {
            header.section_count++;
            *size += sizeof(struct section_entry) + padded(section_size(bundle, i));
        }
    if (*size > BUNDLE_MAX_SIZE)
        return NULL;
    memcpy(header.magic, BUNDLE_MAGIC, sizeof(header.magic));
    header.size = (uint32_t)*size;

    uint8_t *bytes = memcpy(arena_alloc(arena, *size, 1), &header, sizeof(header));
    struct section_entry *entry = (struct section_entry *)(bytes + sizeof(header));
    uint8_t *next = (uint8_t *)(entry + header.section_count);
    for (size_t i = 0; i < SECTION_IDS; i++) {
        const size_t length = section_size(bundle, i);
        if (length == 0)
            continue;
        *entry++ = (struct section_entry){(uint32_t)i, (uint32_t)length};
        memcpy(next, table_of(bundle, i)->items, length);
        next += padded(length);
    }
    bundle_checksum(bytes, *size, bundle->checksum);
    memcpy(bytes + offsetof(struct bundle_header, checksum), bundle->checksum, BUNDLE_HASH_SIZE);
    return bytes;
}
