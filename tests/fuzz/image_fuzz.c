/*
 * An image's documents, and its layers. A layer is unpacked twice, so that it also meets its own
 * links, beside a directory that must stay as it is.
 */
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "compiler/tools/images/unpack/layer.h"
#include "compiler/tools/images/unpack/manifest.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/state/tree.h"
#include "enforcer/lib/host/confinement.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    BLOCK_SIZE = 512,
    CHECKSUM_OFFSET = 148,
    CHECKSUM_SIZE = 8,
    MAGIC_OFFSET = 257
};

static char *place;
static int top = -1;

static void remove_place(void)
{
    (void)kept_empty(top);
    (void)rmdir(place);
}

/* If a link ever did lead out, Landlock would keep the harm within the build folder. */
// NOLINTNEXTLINE(readability-non-const-parameter): libFuzzer fixes the type.
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    FREEING char *const program = realpath("/proc/self/exe", NULL);
    const struct file_rules rules = file_rules_open(RIGHTS_TO_READ | RIGHT_EXECUTE, 0);
    place = format_text("%s.XXXXXX", program);
    file_rules_allow(&rules, dirname(program), ALL_RIGHTS);
    file_rules_allow(&rules, "/dev/null", ALL_RIGHTS);
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    must(file_rules_apply(&rules), "confine the fuzzer");
    libraries_load();
    if (mkdtemp(place) == NULL)
        abort();
    top = must(open(place, O_RDONLY | O_DIRECTORY), "open the directory");
    must(mkdirat(top, "root", S_IRWXU), "make the root");
    must(set_modified(top, NULL, (struct timespec){1, 0}), "set the time");
    return atexit(remove_place);
}

/* Almost every change to a header would be refused for its checksum, so that is put right. */
static void mend_checksums(uint8_t *bytes, size_t size)
{
    for (uint8_t *block = bytes; block + BLOCK_SIZE <= bytes + size; block += BLOCK_SIZE) {
        unsigned sum = 0;
        if (memcmp(block + MAGIC_OFFSET, "ustar", strlen("ustar")) != 0)
            continue;
        memset(block + CHECKSUM_OFFSET, ' ', CHECKSUM_SIZE);
        for (size_t i = 0; i < BLOCK_SIZE; i++)
            sum += block[i];
        (void)snprintf((char *)block + CHECKSUM_OFFSET, CHECKSUM_SIZE, "%06o", sum);
    }
}

static void unpack(struct arena *arena, const uint8_t *bytes, size_t size)
{
    struct digest digest;
    struct stat status;
    CLOSING const int root = must(openat(top, "root", O_RDONLY | O_DIRECTORY), "open the root");
    CLOSING const int blob = must(memfd_create("layer", 0), "make a file");
    struct image_tree tree = {
        .arena = arena, .root = root, .limits = {1 << 20, 300}, .entered = -1};
    FREEING uint8_t *const mended = memcpy(allocate(size + 1), bytes, size);
    mend_checksums(mended, size);
    must(write_all(blob, mended, size), "write the layer");
    for (int round = 0; round < 2; round++) {
        must(lseek(blob, 0, SEEK_SET), "rewind the layer");
        (void)layer_unpack(&tree, blob, &digest);
    }
    json_decref(tree.special);
    if (fstat(top, &status) < 0 || status.st_mtime != 1 || kept_empty(root) < 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct arena arena = {0};
    struct image_layer layer;
    struct manifest manifest;

    if (size > 0 && bytes[0] == '{') {
        (void)manifest_parse(&arena, (const char *)bytes, size, &manifest);
        manifest = (struct manifest){.layers = &layer, .layer_count = 1};
        (void)config_parse(&arena, (const char *)bytes, size, &manifest);
    } else {
        unpack(&arena, bytes, size);
    }
    arena_free(&arena);
    return 0;
}
