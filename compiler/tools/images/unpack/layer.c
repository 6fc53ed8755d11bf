/*
 * This file reads a layer with two of libarchive's readers. The first only decompresses, so that
 * its output can be hashed and counted. The second reads that output as a tar archive. libarchive
 * writes nothing itself, since its extractor knows no whiteouts and cannot resolve within a root.
 */
#include "compiler/tools/images/unpack/layer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

enum {
    READ_SIZE = 128 << 10,
    TAR_BLOCK_SIZE = 512
};

struct layer {
    struct image_tree *tree;
    int blob;
    char *buffer;
    struct archive *decompressor;
    struct archive *tar;
    EVP_MD_CTX *hash;
    uint64_t length; /* of what the first reader has given so far */
    bool has_ended;
    bool is_padded;
    const char *fault; /* of the first reader, which is then the cause of the second's */
};

static const char *fault_of(const struct layer *layer, struct archive *reader)
{
    const char *text = loaded.archive_error_string(reader);
    if (layer->fault != NULL)
        return layer->fault;
    return arena_format(layer->tree->arena,
                        "it is no valid tar archive, plain or with gzip or zstd: %s",
                        text != NULL ? text : "it ends too soon");
}

static la_ssize_t read_blob(struct archive *reader, void *context, const void **bytes)
{
    struct layer *layer = context;
    (void)reader;
    const ssize_t size = read(layer->blob, layer->buffer, READ_SIZE);
    if (size < 0)
        layer->fault = arena_format(layer->tree->arena, "cannot read it: %s", strerror(errno));
    *bytes = layer->buffer;
    return size;
}

static la_ssize_t read_decompressed(struct layer *layer, const void **bytes)
{
    struct image_tree *tree = layer->tree;
    size_t size = 0;
    la_int64_t offset = 0;
    const int result = layer->has_ended ? ARCHIVE_EOF
                                        : loaded.archive_read_data_block(layer->decompressor, bytes,
                                                                         &size, &offset);
    layer->has_ended = result == ARCHIVE_EOF;
    if (layer->has_ended)
        return 0;
    if (result != ARCHIVE_OK)
        layer->fault = fault_of(layer, layer->decompressor);
    else if ((tree->streamed += size) > tree->limits.bytes)
        layer->fault = image_tree_too_large(tree);
    if (layer->fault != NULL)
        return -1;
    digest_add(layer->hash, *bytes, size);
    layer->length += size;
    return (la_ssize_t)size;
}

/* `umoci insert` does not fill an archive's last block, and container engines accept that. */
static la_ssize_t read_padded(struct archive *reader, void *context, const void **bytes)
{
    static const char zeros[TAR_BLOCK_SIZE];
    struct layer *layer = context;
    (void)reader;
    const la_ssize_t size = read_decompressed(layer, bytes);
    if (size != 0 || layer->is_padded)
        return size;
    layer->is_padded = true;
    *bytes = zeros;
    return (la_ssize_t)(-layer->length % TAR_BLOCK_SIZE);
}

static const char *open_readers(struct layer *layer)
{
    struct archive_entry *whole = NULL;
    /* With any other result, libarchive would start a program to decompress. */
    if (loaded.archive_read_support_filter_gzip(layer->decompressor) != ARCHIVE_OK ||
        loaded.archive_read_support_filter_zstd(layer->decompressor) != ARCHIVE_OK)
        return "this host's libarchive was built without gzip or zstd";
    loaded.archive_read_support_format_raw(layer->decompressor);
    loaded.archive_read_support_format_empty(layer->decompressor);
    loaded.archive_read_support_format_tar(layer->tar);
    loaded.archive_read_support_format_empty(layer->tar);

    int result = loaded.archive_read_open(layer->decompressor, layer, NULL, read_blob, NULL);
    if (result == ARCHIVE_OK)
        result = loaded.archive_read_next_header(layer->decompressor, &whole);
    layer->has_ended = result == ARCHIVE_EOF;
    if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
        return fault_of(layer, layer->decompressor);
    if (loaded.archive_read_open(layer->tar, layer, NULL, read_padded, NULL) != ARCHIVE_OK)
        return fault_of(layer, layer->tar);
    return NULL;
}

static struct layer_entry describe(struct archive_entry *header)
{
    struct layer_entry entry = {
        .kind = ENTRY_HARD_LINK,
        .name = loaded.archive_entry_pathname(header),
        .target = loaded.archive_entry_hardlink(header),
        .is_executable = (loaded.archive_entry_perm(header) & (S_IXUSR | S_IXGRP | S_IXOTH)) != 0,
        .modified = {loaded.archive_entry_mtime(header), loaded.archive_entry_mtime_nsec(header)},
    };
    if (entry.target != NULL)
        return entry;
    const mode_t type = loaded.archive_entry_filetype(header);
    entry.kind = S_ISREG(type)   ? ENTRY_FILE
                 : S_ISDIR(type) ? ENTRY_DIRECTORY
                 : S_ISLNK(type) ? ENTRY_SYMLINK
                                 : ENTRY_SPECIAL;
    entry.target = loaded.archive_entry_symlink(header);
    entry.size = S_ISREG(type) ? (uint64_t)loaded.archive_entry_size(header) : 0;
    return entry;
}

/* The blocks of a sparse file have gaps between them, and one may follow the last. */
static const char *write_content(struct layer *layer, const struct layer_entry *entry, int file)
{
    uint64_t end = 0;
    uint64_t position = (uint64_t)loaded.archive_filter_bytes(layer->tar, 0);
    for (;;) {
        const void *bytes = NULL;
        size_t size = 0;
        la_int64_t offset = 0;
        const int result = loaded.archive_read_data_block(layer->tar, &bytes, &size, &offset);
        if (result == ARCHIVE_EOF)
            break;
        if (result != ARCHIVE_OK)
            return fault_of(layer, layer->tar);
        position += size;
        if (position > layer->length) /* the padding is no content */
            return "the layer ends within this file";
        if ((uint64_t)offset > entry->size || size > entry->size - (uint64_t)offset)
            return "it has content beyond its stated size";
        if (((uint64_t)offset != end && lseek(file, offset, SEEK_SET) < 0) ||
            write_all(file, bytes, size) < 0)
            return strerror(errno);
        end = (uint64_t)offset + size;
    }
    if ((end != entry->size && ftruncate(file, (off_t)entry->size) < 0) ||
        set_modified(file, NULL, entry->modified) < 0)
        return strerror(errno);
    return NULL;
}

static const char *unpack_entry(struct layer *layer, struct archive_entry *header)
{
    const struct layer_entry entry = describe(header);
    if (entry.name == NULL)
        return "an entry has no name";
    CLOSING int file = -1;
    const bool is_link = entry.kind == ENTRY_SYMLINK || entry.kind == ENTRY_HARD_LINK;
    const char *fault = is_link && (entry.target == NULL || *entry.target == '\0')
                            ? "the link has no target"
                            : image_tree_add(layer->tree, &entry, &file);
    if (fault == NULL && file >= 0)
        fault = write_content(layer, &entry, file);
    return fault == NULL ? NULL
                         : arena_format(layer->tree->arena, "`%.300s`: %s", entry.name, fault);
}

static const char *unpack_entries(struct layer *layer)
{
    const char *fault = NULL;
    const void *rest = NULL;
    while (fault == NULL) {
        struct archive_entry *header = NULL;
        const int result = loaded.archive_read_next_header(layer->tar, &header);
        if (result == ARCHIVE_EOF)
            break;
        /* In the C locale, libarchive warns of a name that is not ASCII, and keeps its bytes. */
        const bool is_read = result == ARCHIVE_OK ||
                             (result == ARCHIVE_WARN && loaded.archive_errno(layer->tar) == EILSEQ);
        fault = is_read ? unpack_entry(layer, header) : fault_of(layer, layer->tar);
    }
    /* The digest also covers the padding after the archive's end. */
    while (fault == NULL && read_decompressed(layer, &rest) > 0)
        continue;
    return fault != NULL ? fault : layer->fault;
}

const char *layer_unpack(struct image_tree *tree, int blob, struct digest *unpacked)
{
    FREEING char *const buffer = allocate(READ_SIZE);
    struct layer layer = {
        .tree = tree,
        .blob = blob,
        .buffer = buffer,
        .decompressor = loaded.archive_read_new(),
        .tar = loaded.archive_read_new(),
        .hash = digest_start(),
    };
    if (layer.decompressor == NULL || layer.tar == NULL)
        fail("out of memory");
    const char *fault = open_readers(&layer);
    if (fault == NULL)
        fault = unpack_entries(&layer);
    image_tree_end_layer(tree);
    loaded.archive_read_free(layer.tar);
    loaded.archive_read_free(layer.decompressor);
    *unpacked = digest_finish(layer.hash);
    return fault;
}
