/* Any text either compiles or is reported, and formatting it again changes nothing. */
#include <stdlib.h>
#include <string.h>

#include "compiler/back/compile.h"
#include "compiler/base/diagnostics_report.h"
#include "compiler/review/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Nothing lies beneath /dev/null, so a `use` reads no file. */
static const struct compilation *compile(struct arena *arena, const char *text, size_t size)
{
    return compile_text(arena, "/dev/null/p.ambit", text, size, ARCH_NATIVE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0 || memmem(data, size, "../", strlen("../")) != NULL)
        return 0;
    struct arena arena = {0};
    const struct compilation *result = compile(&arena, (const char *)data, size);
    report_text(&result->diagnostics, stdout);
    report_sarif(&result->diagnostics, stdout);
    if ((result->bytes == NULL) != (result->diagnostics.errors > 0))
        abort();
    if (result->bytes != NULL) {
        const char *text = format_tree(&arena, result->units.list.items[0].tree);
        const struct compilation *again = compile(&arena, text, strlen(text));
        if (again->bytes == NULL || again->size != result->size ||
            strcmp(text, format_tree(&arena, again->units.list.items[0].tree)) != 0)
            abort();
    }
    arena_free(&arena);
    return 0;
}
