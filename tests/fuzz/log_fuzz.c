/* Any bytes, however they are split, give the same report, and nothing in it can drive a terminal.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/tools/log/query.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/base/system.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *report_on(struct query query, const char *bytes, size_t size, size_t split)
{
    char *text = NULL;
    size_t length = 0;
    query.out = query.errors = open_memstream(&text, &length);
    query_begin(&query);
    log_reader_feed(&query.reader, bytes, split);
    log_reader_feed(&query.reader, bytes + split, size - split);
    query_end(&query);
    (void)fclose(query.out);
    return text;
}

static void check_printable(char *text)
{
    const size_t room = 4 * strlen(text) + 8;
    FREEING char *const safe = allocate(room);
    for (const char *line; (line = strsep(&text, "\n")) != NULL;)
        if (strcmp(line, printable(line, safe, room)) != 0)
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct query queries[] = {
        {.kind = QUERY_SUMMARY}, {.kind = QUERY_SUMMARY, .json = true},
        {.kind = QUERY_RECORDS}, {.kind = QUERY_RECORDS, .json = true},
        {.kind = QUERY_VERIFY},  {.kind = QUERY_RECORDS, .ocsf = true},
    };
    if (size == 0)
        return 0;
    const struct query *query = &queries[size % COUNT_OF(queries)];
    FREEING char *const whole = report_on(*query, (const char *)data, size, 0);
    FREEING char *const split = report_on(*query, (const char *)data, size, size / 2);
    if (strcmp(whole, split) != 0)
        abort();
    check_printable(whole);
    return 0;
}
