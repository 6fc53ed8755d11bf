/* This file reads an image's index, manifest and configuration, and picks this machine's entry. */
#include "compiler/tools/images/unpack/manifest.h"

#include <jansson.h>
#include <string.h>

#include "compiler/base/text.h"

#define DIGEST_PREFIX "sha256:"

enum {
    PLATFORMS_LISTED = 16
};

static const char *const config_types[] = {
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.docker.container.image.v1+json",
    NULL,
};

/*
 * Foreign layers, which are fetched from any address that the manifest gives, are not among them.
 */
static const char *const layer_types[] = {
    "application/vnd.oci.image.layer.v1.tar",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.oci.image.layer.v1.tar+zstd",
    "application/vnd.docker.image.rootfs.diff.tar",
    "application/vnd.docker.image.rootfs.diff.tar.gzip",
    "application/vnd.docker.image.rootfs.diff.tar.zstd",
    NULL,
};

static const char *const document_types[] = {
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    NULL,
};

/* Anything but a string without a NUL reads as "". */
static const char *text_in(const json_t *value)
{
    const char *text = json_string_value(value);
    return text != NULL && strlen(text) == json_string_length(value) ? text : "";
}

static const char *field(const json_t *object, const char *key)
{
    return text_in(json_object_get(object, key));
}

static bool has_type(const json_t *descriptor, const char *const *types)
{
    while (*types != NULL && strcmp(*types, field(descriptor, "mediaType")) != 0)
        types++;
    return *types != NULL;
}

static const char *read_digest(struct arena *arena, const char *text, struct digest *digest)
{
    if (!has_prefix(text, DIGEST_PREFIX) || !image_is_hex(text + strlen(DIGEST_PREFIX)))
        return arena_format(arena, "`%.200s` is not a SHA-256 digest", text);
    memcpy(digest->hex, text + strlen(DIGEST_PREFIX), sizeof(digest->hex));
    return NULL;
}

static const char *read_descriptor(struct arena *arena, const json_t *descriptor, const char *what,
                                   const char *const *types, struct blob *blob)
{
    const json_t *size = json_object_get(descriptor, "size");
    if (!has_type(descriptor, types))
        return arena_format(arena, "%s has the media type `%.200s`, which Ambit does not unpack",
                            what, field(descriptor, "mediaType"));
    if (json_array_size(json_object_get(descriptor, "urls")) > 0)
        return arena_format(arena, "%s is to be fetched from outside the registry", what);
    if (!json_is_integer(size) || json_integer_value(size) < 0)
        return arena_format(arena, "%s has no valid size", what);
    blob->size = (uint64_t)json_integer_value(size);
    return read_digest(arena, field(descriptor, "digest"), &blob->digest);
}

static bool is_for_this_machine(const json_t *platform)
{
    return strcmp(field(platform, "os"), "linux") == 0 &&
           strcmp(field(platform, "architecture"), HOST_ARCHITECTURE) == 0;
}

static const char *platform_name(struct arena *arena, const json_t *platform)
{
    const char *variant = field(platform, "variant");
    return arena_format(arena, "%.20s/%.20s%s%.20s", field(platform, "os"),
                        field(platform, "architecture"), *variant != '\0' ? "/" : "", variant);
}

/*
 * Only the baseline variant is taken, so that a digest means the same files on every host of one
 * architecture. An entry that names no platform is the last resort.
 */
static const char *read_index(struct arena *arena, const json_t *entries, struct blob *chosen)
{
    struct buffer offered = {.arena = arena};
    const json_t *for_any = NULL;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        const json_t *platform = json_object_get(entry, "platform");
        const char *variant = field(platform, "variant");
        if (is_for_this_machine(platform) &&
            (*variant == '\0' || strcmp(variant, BASELINE_VARIANT) == 0))
            return read_descriptor(arena, entry, "its entry", document_types, chosen);
        if (platform == NULL && for_any == NULL && has_type(entry, document_types))
            for_any = entry;
        if (platform != NULL && i < PLATFORMS_LISTED) {
            buffer_add(&offered, offered.bytes.count == 0 ? ", only for " : ", ");
            buffer_add(&offered, platform_name(arena, platform));
        }
    }
    if (for_any != NULL)
        return read_descriptor(arena, for_any, "its entry", document_types, chosen);
    return arena_format(arena, "it has no image for " HOST_PLATFORM "%s", buffer_text(&offered));
}

static const char *read_manifest(struct arena *arena, const json_t *document,
                                 struct manifest *manifest)
{
    const json_t *entries = json_object_get(document, "manifests");
    const json_t *layers = json_object_get(document, "layers");
    if (json_integer_value(json_object_get(document, "schemaVersion")) != 2)
        return "it is not an image's manifest or index of schema version 2";
    /* Other tools could take such a document for the other kind, and show a reviewer other files.
     */
    if (entries != NULL && layers != NULL)
        return "it is both an index and a manifest";
    manifest->is_index = json_is_array(entries);
    if (manifest->is_index)
        return read_index(arena, entries, &manifest->entry);
    if (!json_is_array(layers))
        return "it lists neither layers nor manifests";
    if (json_array_size(layers) > IMAGE_LAYERS_MAX)
        return arena_format(arena, "it has more than %d layers", IMAGE_LAYERS_MAX);

    manifest->layer_count = json_array_size(layers);
    manifest->layers = arena_alloc(arena, manifest->layer_count, sizeof(*manifest->layers));
    const char *fault = read_descriptor(arena, json_object_get(document, "config"),
                                        "its configuration", config_types, &manifest->config);
    for (size_t i = 0; fault == NULL && i < manifest->layer_count; i++)
        fault = read_descriptor(arena, json_array_get(layers, i),
                                arena_format(arena, "layer %zu", i + 1), layer_types,
                                &manifest->layers[i].blob);
    return fault;
}

static const char *read_config(struct arena *arena, const json_t *document,
                               struct manifest *manifest)
{
    const json_t *digests = json_object_get(json_object_get(document, "rootfs"), "diff_ids");
    if (!is_for_this_machine(document))
        return arena_format(arena, "the image is for %s, and this machine is " HOST_PLATFORM,
                            platform_name(arena, document));
    if (json_array_size(digests) != manifest->layer_count)
        return arena_format(arena, "it lists %zu layers, and the manifest %zu",
                            json_array_size(digests), manifest->layer_count);
    const char *fault = NULL;
    for (size_t i = 0; fault == NULL && i < manifest->layer_count; i++)
        fault =
            read_digest(arena, text_in(json_array_get(digests, i)), &manifest->layers[i].unpacked);
    return fault;
}

typedef const char *document_reader(struct arena *arena, const json_t *document,
                                    struct manifest *manifest);

static const char *parse(struct arena *arena, const char *text, size_t size, document_reader *read,
                         struct manifest *manifest)
{
    json_error_t error;
    json_t *document = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &error);
    if (document == NULL)
        return arena_format(arena, "it is not valid JSON: %s", error.text);
    const char *fault = read(arena, document, manifest);
    json_decref(document);
    return fault;
}

const char *manifest_parse(struct arena *arena, const char *text, size_t size,
                           struct manifest *manifest)
{
    *manifest = (struct manifest){0};
    return parse(arena, text, size, read_manifest, manifest);
}

const char *config_parse(struct arena *arena, const char *text, size_t size,
                         struct manifest *manifest)
{
    return parse(arena, text, size, read_config, manifest);
}
