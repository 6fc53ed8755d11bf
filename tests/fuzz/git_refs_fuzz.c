/* Git's files of refs. No value that is accepted could add a word or a line to a command for git.
 */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/tools/changes/git/refs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void expect_word(const char *text)
{
    if (text[0] == '\0' || text[0] == '-' || strpbrk(text, " \t\n") != NULL ||
        strstr(text, "..") != NULL)
        abort();
}

static void examine(text_map *refs)
{
    text_map_sort(refs);
    FOR_EACH(ref, *refs) {
        expect_word(ref->value);
        if (is_ref_name(ref->name))
            expect_word(ref->name);
        if (text_map_get(refs, ref->name) != ref->value)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arena arena = {0};
    const char *text = arena_copy(&arena, (const char *)data, size);
    const char *value = ref_parse_loose(&arena, text);
    expect_word(ref_target(value) == NULL ? value : ref_target(value));
    text_map packed = {0};
    text_map logged = ref_parse_log(&arena, text);
    (void)ref_parse_packed(&arena, text, &packed);
    examine(&packed);
    examine(&logged);
    arena_free(&arena);
    return 0;
}
