/*
 * This file parses the entries and extensions of a git index, and opens no file. The clean-up and
 * the planner's library call it, with the caller's rights over files.
 */
#include "enforcer/lib/formats/git/index.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "enforcer/lib/formats/git/config.h"

/* From gitformat-index(5). Numbers are big-endian. */
enum {
    HEADER_SIZE = 12,
    EXTENSION_HEADER_SIZE = 8,
    MODE_OFFSET = 24,
    HASH_OFFSET = 40,
    FLAG_EXTENDED = 0x4000,
    LENGTH_MASK = 0xfff,
    MODE_SUBMODULE = 0160000,
    COMPRESSED_VERSION = 4,
    LONGEST_ENTRY = LENGTH_MASK + 128,
    WINDOW_SIZE = 64 << 10
};

struct reader {
    const uint8_t *bytes;
    size_t end; /* where the closing checksum starts */
    size_t hash_size;
    uint32_t version;
    size_t at;
    bool failed;
    bool sparse;
    bool checks_only_submodules;
    git_submodule_visitor *visit; /* or NULL */
    void *context;
};

/* The last entry's path. Version 4 stores only how the next one differs from it. */
struct path {
    char text[LENGTH_MASK];
    size_t length;
};

bool git_index_is_named(const char *name)
{
    return strcmp(name, GIT_INDEX_NAME) == 0 || strncasecmp(name, "sharedindex.", 12) == 0;
}

size_t git_hash_size(const char *config)
{
    git_settings settings = {0};
    (void)git_config_parse(config != NULL ? config : "", config != NULL ? strlen(config) : 0,
                           &settings);
    const struct git_setting *format = git_config_last(&settings, "extensions", "objectformat");
    const bool wide =
        format != NULL && format->value != NULL && strcmp(format->value, "sha256") == 0;
    git_config_free(&settings);
    return wide ? GIT_SHA256_SIZE : GIT_SHA1_SIZE;
}

static bool has(struct reader *reader, size_t size)
{
    reader->failed |= reader->at > reader->end || size > reader->end - reader->at;
    return !reader->failed;
}

static uint32_t take_number(struct reader *reader, size_t size)
{
    uint32_t number = 0;
    for (; size > 0 && has(reader, size); size--)
        number = number << 8 | reader->bytes[reader->at++];
    return number;
}

/* Seven bits a byte. Two bytes hold more than the length of any path that is accepted. */
static size_t take_varint(struct reader *reader)
{
    const uint32_t first = take_number(reader, 1);
    if (first < 128)
        return first;
    const uint32_t second = take_number(reader, 1);
    reader->failed |= second >= 128;
    return (first - 127) << 7 | second;
}

/* A split index leaves the paths empty that it takes from its shared part. */
static bool stays_inside(const char *path)
{
    for (const char *name = path; *path != '\0'; name++) {
        const size_t length = strcspn(name, "/");
        const bool only_dots = length <= 2 && strspn(name, ".") == length;
        if (only_dots || (length == 4 && strncasecmp(name, ".git", length) == 0))
            return false;
        name += length;
        if (*name == '\0')
            break;
    }
    return true;
}

static void take_path(struct reader *reader, size_t kept, size_t length, struct path *path)
{
    reader->failed |= kept > length || length >= sizeof(path->text);
    if (reader->failed || !has(reader, length - kept + 1))
        return;
    memcpy(path->text + kept, reader->bytes + reader->at, length - kept + 1);
    reader->at += length - kept + 1;
    path->length = length;
    reader->failed = strnlen(path->text, length + 1) != length;
}

static void take_entry(struct reader *reader, struct path *path, bool is_first)
{
    const size_t start = reader->at;
    reader->at = start + MODE_OFFSET;
    const uint32_t type = take_number(reader, 4) & S_IFMT;
    /* A directory stands for a tree, whose paths git takes over unchecked. */
    reader->sparse |= type != S_IFREG && type != S_IFLNK && type != MODE_SUBMODULE;

    reader->at = start + HASH_OFFSET + reader->hash_size;
    const uint32_t flags = take_number(reader, 2);
    reader->at += flags & FLAG_EXTENDED ? 2 : 0;
    if (reader->version == COMPRESSED_VERSION) {
        const size_t dropped = take_varint(reader);
        reader->failed |= !is_first && dropped > path->length;
        take_path(reader, is_first ? 0 : path->length - dropped, flags & LENGTH_MASK, path);
    } else {
        take_path(reader, 0, flags & LENGTH_MASK, path);
        reader->at = start + ((reader->at - start + 7) & ~(size_t)7);
    }
    if (reader->checks_only_submodules ? type == MODE_SUBMODULE : type != S_IFDIR)
        reader->failed = reader->failed || !stays_inside(path->text);
    if (!reader->failed && type == MODE_SUBMODULE && reader->visit != NULL)
        reader->visit(reader->context, path->text);
}

static void take_entries(struct reader *reader, uint32_t count)
{
    struct path path = {0};
    for (uint32_t i = 0; i < count && !reader->failed; i++)
        take_entry(reader, &path, i == 0);
}

/* With this table git reads the entries in blocks. Together they must be the entries checked. */
static bool blocks_are_harmless(struct reader table, size_t size, size_t entries_end)
{
    struct reader entries = table;
    entries.at = HEADER_SIZE;
    entries.visit = NULL;
    table.end = table.at + size;
    take_number(&table, 4); /* the table's version */
    while (!table.failed && !entries.failed && table.at < table.end) {
        entries.failed = take_number(&table, 4) != entries.at;
        take_entries(&entries, take_number(&table, 4));
    }
    return !table.failed && !entries.failed && !entries.sparse && entries.at <= entries_end;
}

/* git finds this record from the file's end, and believes where it says the extensions start. */
static bool end_marker_agrees(struct reader reader, size_t digest_size)
{
    const size_t extensions = reader.at;
    const size_t size = EXTENSION_HEADER_SIZE + 4 + digest_size;
    if (reader.end < size || memcmp(reader.bytes + reader.end - size, "EOIE", 4) != 0)
        return true;
    reader.at = reader.end - size + EXTENSION_HEADER_SIZE;
    return take_number(&reader, 4) == extensions;
}

static void take_extensions(struct reader *reader)
{
    const size_t entries_end = reader->at;
    while (!reader->failed && reader->at != reader->end && has(reader, EXTENSION_HEADER_SIZE)) {
        const bool lists_blocks = memcmp(reader->bytes + reader->at, "IEOT", 4) == 0;
        reader->at += 4;
        const size_t size = take_number(reader, 4);
        if (has(reader, size) && lists_blocks)
            reader->failed = !blocks_are_harmless(*reader, size, entries_end);
        reader->at += size;
    }
}

/* Returns the number of entries. */
static uint32_t take_header(struct reader *reader)
{
    reader->at = 4;
    reader->version = take_number(reader, 4);
    reader->failed |= reader->version < 2 || reader->version > COMPRESSED_VERSION;
    return take_number(reader, 4);
}

/* Makes sure that the window holds the next entry whole, or else the rest of the file. */
static void refill(struct reader *reader, uint8_t *window, FILE *file)
{
    if (!has(reader, 0) || reader->end - reader->at >= LONGEST_ENTRY || feof(file) || ferror(file))
        return;
    const size_t left = reader->end - reader->at;
    memmove(window, window + reader->at, left);
    reader->at = 0;
    reader->end = left + fread(window + left, 1, WINDOW_SIZE - left, file);
}

void git_index_list_submodules(FILE *file, size_t hash_size, git_submodule_visitor *visit,
                               void *context)
{
    uint8_t window[WINDOW_SIZE];
    struct reader reader = {.bytes = window,
                            .end = fread(window, 1, sizeof(window), file),
                            .hash_size = hash_size,
                            .checks_only_submodules = true,
                            .visit = visit,
                            .context = context};
    if (reader.end < HEADER_SIZE || memcmp(window, "DIRC", 4) != 0)
        return;
    const uint32_t count = take_header(&reader);
    struct path path = {0};
    for (uint32_t i = 0; i < count && !reader.failed; i++) {
        refill(&reader, window, file);
        take_entry(&reader, &path, i == 0);
    }
}

bool git_index_is_harmless(const uint8_t *bytes, size_t size, size_t hash_size)
{
    return git_index_visit(bytes, size, hash_size, NULL, NULL);
}

bool git_index_visit(const uint8_t *bytes, size_t size, size_t hash_size,
                     git_submodule_visitor *visit, void *context)
{
    if (size < HEADER_SIZE + hash_size || memcmp(bytes, "DIRC", 4) != 0)
        return true;
    struct reader reader = {.bytes = bytes,
                            .end = size - hash_size,
                            .hash_size = hash_size,
                            .visit = visit,
                            .context = context};
    take_entries(&reader, take_header(&reader));
    if (reader.failed || reader.sparse || !end_marker_agrees(reader, GIT_SHA1_SIZE) ||
        !end_marker_agrees(reader, hash_size))
        return false;
    take_extensions(&reader);
    return !reader.failed;
}
