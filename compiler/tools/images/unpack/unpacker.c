/*
 * This file is the unpacker process. It follows the chain of digests from the one in the policy:
 * index, manifest, configuration, layers. No blob is parsed before its digest has been checked.
 */
#include "compiler/tools/images/unpack/unpacker.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "compiler/base/status.h"
#include "compiler/tools/images/unpack/layer.h"
#include "compiler/tools/images/unpack/manifest.h"
#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/confinement.h"

enum {
    INDEXES_MAX = 4, /* within each other */
    HASH_READ_SIZE = 128 << 10,
    MEMORY_BASE = 1 << 30,
    MEMORY_FOR_A_FILE = 512
};

#define SIZE_UNKNOWN UINT64_MAX

/* There is no call to change a mode or an owner, to make a device, or to start anything. */
/* clang-format off */
static const struct call_rule unpacking_calls[] = {
    ALLOW(openat), ALLOW(openat2), ALLOW(mkdirat), ALLOW(symlinkat), ALLOW(linkat), ALLOW(unlinkat),
    ALLOW(utimensat), ALLOW(ftruncate),
};
/* clang-format on */

static void confine(int root, const struct image_limits *limits)
{
    struct rlimit memory;
    must(getrlimit(RLIMIT_DATA, &memory), "read the limit on memory");
    if (limits->files < UINT32_MAX &&
        memory.rlim_cur > MEMORY_BASE + limits->files * MEMORY_FOR_A_FILE)
        memory.rlim_cur = MEMORY_BASE + limits->files * MEMORY_FOR_A_FILE;
    memory.rlim_max = memory.rlim_cur;
    must(setrlimit(RLIMIT_DATA, &memory), "limit the unpacker's memory");

    const struct file_rules rules = file_rules_open(0, ALL_SCOPES);
    file_rules_allow_open(&rules, root,
                          RIGHT_READ_DIR | RIGHT_WRITE_FILE | RIGHT_TRUNCATE | RIGHT_MAKE_REG |
                              RIGHT_MAKE_DIR | RIGHT_MAKE_SYM | RIGHT_REMOVE_FILE |
                              RIGHT_REMOVE_DIR | RIGHT_REFER);
    must(file_rules_apply(&rules), "confine the unpacker with Landlock");
    must(call_rules_apply(&(call_set)CALL_SET(unpacking_calls), 1, SECCOMP_RET_ERRNO | EPERM),
         "confine the unpacker with seccomp");
}

static void tell(int channel, enum blob_request_kind kind, const struct digest *digest,
                 uint64_t amount)
{
    struct blob_request request;
    memset(&request, 0, sizeof(request));
    request.kind = kind;
    request.digest = *digest;
    request.amount = amount;
    if (!channel_send_bytes(channel, &request, sizeof(request), -1))
        _exit(STATUS_CANNOT_ANSWER);
}

static int ask_for(int channel, enum blob_request_kind kind, const struct blob *blob)
{
    struct message reply;
    struct stat status;
    int file = -1;
    tell(channel, kind, &blob->digest, 0);
    if (!channel_receive(channel, &reply, &file))
        _exit(STATUS_CANNOT_ANSWER);
    must(fstat(file, &status), "examine a blob");
    if (blob->size != SIZE_UNKNOWN && (uint64_t)status.st_size != blob->size)
        fail("the blob sha256:%s has %ju bytes, and should have %ju", blob->digest.hex,
             (uintmax_t)status.st_size, (uintmax_t)blob->size);
    return file;
}

static void check_digest(EVP_MD_CTX *hash, const struct blob *blob)
{
    const struct digest found = digest_finish(hash);
    if (strcmp(found.hex, blob->digest.hex) != 0)
        fail("the blob sha256:%s does not match its digest; it is damaged or was replaced",
             blob->digest.hex);
}

static void read_document(struct arena *arena, int channel, enum blob_request_kind kind,
                          const struct blob *blob, struct manifest *manifest)
{
    size_t size = 0;
    const char *what = kind == WANT_CONFIG ? "configuration" : "manifest";
    CLOSING const int file = ask_for(channel, kind, blob);
    FREEING char *const text = read_all(file, DOCUMENT_SIZE_MAX, &size);
    if (text == NULL)
        fail("cannot read the %s sha256:%s: %m", what, blob->digest.hex);
    EVP_MD_CTX *hash = digest_start();
    digest_add(hash, text, size);
    check_digest(hash, blob);
    const char *fault = kind == WANT_CONFIG ? config_parse(arena, text, size, manifest)
                                            : manifest_parse(arena, text, size, manifest);
    if (fault != NULL)
        fail("cannot use the %s sha256:%s: %s", manifest->is_index ? "index" : what,
             blob->digest.hex, fault);
}

/* Returns the digest of the manifest for this machine. */
static struct digest find_manifest(struct arena *arena, int channel, const struct digest *pinned,
                                   struct manifest *manifest)
{
    struct blob next = {*pinned, SIZE_UNKNOWN};
    for (int depth = 0; depth <= INDEXES_MAX; depth++) {
        read_document(arena, channel, WANT_MANIFEST, &next, manifest);
        if (!manifest->is_index)
            return next.digest;
        next = manifest->entry;
    }
    fail("the image has more than %d indexes within each other", INDEXES_MAX);
}

/* This comes before the download, so that an image that is plainly too large costs nothing. */
static uint64_t size_of_layers(const struct image_tree *tree, const struct manifest *manifest)
{
    uint64_t total = 0;
    if (manifest->config.size > DOCUMENT_SIZE_MAX)
        fail("the image's configuration is larger than %d MiB", DOCUMENT_SIZE_MAX >> 20);
    for (size_t i = 0; i < manifest->layer_count; i++) {
        if (manifest->layers[i].blob.size > tree->limits.bytes - total)
            fail("%s", image_tree_too_large(tree));
        total += manifest->layers[i].blob.size;
    }
    return total;
}

/* The file's offset stays at 0, since the parent shows it as the progress. */
static void check_layer(int file, const struct blob *blob)
{
    FREEING char *const buffer = allocate(HASH_READ_SIZE);
    EVP_MD_CTX *hash = digest_start();
    for (uint64_t offset = 0, size = 1; size > 0 && offset <= blob->size; offset += size) {
        size = (uint64_t)must(pread(file, buffer, HASH_READ_SIZE, (off_t)offset), "read a layer");
        digest_add(hash, buffer, size);
    }
    check_digest(hash, blob);
}

/* The second digest is of the very bytes that were unpacked, even if the file changes meanwhile. */
static void unpack_layer(struct image_tree *tree, int channel, const struct image_layer *layer,
                         size_t number)
{
    struct digest unpacked;
    CLOSING const int file = ask_for(channel, WANT_LAYER, &layer->blob);
    check_layer(file, &layer->blob);
    const char *fault = layer_unpack(tree, file, &unpacked);
    if (fault != NULL)
        fail("cannot unpack layer %zu: %s", number, fault);
    if (strcmp(unpacked.hex, layer->unpacked.hex) != 0)
        fail("layer %zu unpacks to other bytes than the image's configuration states", number);
}

void unpacker_run(int channel, int root, const struct digest *pinned, struct image_limits limits)
{
    struct arena arena = {0};
    struct manifest manifest;
    struct image_tree tree = {.arena = &arena, .root = root, .limits = limits, .entered = -1};
    fail_as(UNPACKER_NAME, STATUS_CANNOT_ANSWER);
    libraries_load();
    json_object_seed(0);
    confine(root, &limits);

    const struct digest chosen = find_manifest(&arena, channel, pinned, &manifest);
    tell(channel, TELL_IMAGE, &chosen, size_of_layers(&tree, &manifest));
    read_document(&arena, channel, WANT_CONFIG, &manifest.config, &manifest);
    must(set_modified(root, NULL, (struct timespec){0}), "set the time of the image's root");
    for (size_t i = 0; i < manifest.layer_count; i++)
        unpack_layer(&tree, channel, &manifest.layers[i], i + 1);
    tell(channel, TELL_DONE, &chosen, json_object_size(tree.special));
    _exit(STATUS_YES);
}
