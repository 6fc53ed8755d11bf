/*
 * The reader past its checksum, and the listings of what it accepts. An input is a list of edits
 * to a real bundle, so the target needs no binary seed that would age with the format.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/backend/listing.h"
#include "compiler/compile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct compilation *original(void)
{
    static const char text[] = "ambit 1\nparam w\nwrite $w\nrun ls\nguard ls deny -R\nenv A\n"
                               "connect a.test, *.b.test:80, 192.0.2.0/24\nlisten 80\n"
                               "deny syscall chmod\nlimit memory 1G\nrequire ebpf\n";
    static struct arena arena;
    static const struct compilation *result;
    if (result == NULL)
        result = compile_text(&arena, "p.ambit", text, strlen(text), ARCH_NATIVE);
    if (result->bytes == NULL)
        abort();
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const size_t length = original()->size;
    uint8_t *bytes = malloc(length);
    if (bytes == NULL)
        abort();
    memcpy(bytes, original()->bytes, length);
    for (size_t i = 0; i + 3 <= size; i += 3)
        bytes[(size_t)(data[i] << 8 | data[i + 1]) % length] = data[i + 2];
    bundle_checksum(bytes, length, bytes + offsetof(struct bundle_header, checksum));

    struct bundle bundle;
    if (bundle_read(bytes, length, &bundle) == NULL) {
        list_mounts(&bundle, stdout);
        list_egress(&bundle, stdout);
        list_seccomp(&bundle, stdout);
    }
    free(bytes);
    return 0;
}
