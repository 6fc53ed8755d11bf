/*
 * This file parses and formats sizes, durations, rates and counts, and holds the unit and the range
 * of each limit.
 */
#include "compiler/front/values/quantity.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/base/text.h"

#define DIGITS "0123456789"
#define MOST_BYTES (UINT64_C(1) << 50)
#define MOST_TIME (UINT64_C(3650) * DAY)

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    CORE = 1000,
    MOST_DIGITS = 18,
};

const struct limit_format limit_formats[LIMIT_KINDS] = {
    [LIMIT_MEMORY] = {"memory", QUANTITY_BYTES, 1 << 20, MOST_BYTES},
    [LIMIT_CPU] = {"cpu", QUANTITY_CORES, CORE / 100, UINT64_C(8192) * CORE},
    [LIMIT_CPU_TIME] = {"cpu-time", QUANTITY_DURATION, 1, MOST_TIME},
    [LIMIT_TIME] = {"time", QUANTITY_DURATION, 1, MOST_TIME},
    [LIMIT_PROCESSES] = {"processes", QUANTITY_COUNT, 1, 4000000},
    [LIMIT_DISK_IO] = {"disk-io", QUANTITY_BYTE_RATE, 1 << 10, MOST_BYTES},
    [LIMIT_BANDWIDTH] = {"bandwidth", QUANTITY_BYTE_RATE, 1, MOST_BYTES},
    [LIMIT_OUTPUT] = {"output", QUANTITY_BYTES, 1, MOST_BYTES},
    [LIMIT_OPEN_FILES] = {"open-files", QUANTITY_COUNT, 3, 1 << 30},
    [LIMIT_FILE_SIZE] = {"file-size", QUANTITY_BYTES, 1, MOST_BYTES},
};

/* Each table runs from the largest unit down, and ends with a NULL name. */
struct measure {
    const char *name;
    uint64_t factor;
    const char *spellings; /* in lower case, each between bars */
};

static const struct measure sizes[] = {
    {"TiB", UINT64_C(1) << 40, "|t|tb|ti|tib|"},
    {"GiB", 1 << 30, "|g|gb|gi|gib|"},
    {"MiB", 1 << 20, "|m|mb|mi|mib|"},
    {"KiB", 1 << 10, "|k|kb|ki|kib|"},
    {"B", 1, "|b|byte|bytes|"},
    {NULL, 0, NULL},
};

static const struct measure durations[] = {
    {"d", DAY, "|d|day|days|"},
    {"h", HOUR, "|h|hr|hrs|hour|hours|"},
    {"min", MINUTE, "|m|min|mins|minute|minutes|"},
    {"s", SECOND, "|s|sec|secs|second|seconds|"},
    {"ms", 1, "|ms|"},
    {NULL, 0, NULL},
};

static const struct measure cores[] = {
    {"", CORE, "||core|cores|"}, {"m", 1, "|m|"}, {NULL, 0, NULL}};
static const struct measure counts[] = {{"", 1, "||"}, {NULL, 0, NULL}};

static const struct {
    const struct measure *measures;
    uint64_t most;
    const char *hint;
} kinds[] = {
    [QUANTITY_BYTES] = {sizes, MOST_BYTES,
                        "write a size such as 512MiB, in B, KiB, MiB, GiB or TiB"},
    [QUANTITY_BYTE_RATE] = {sizes, MOST_BYTES, "write bytes a second, such as 20MiB/s"},
    [QUANTITY_DURATION] = {durations, MOST_TIME,
                           "write a time such as 10min, in ms, s, min, h or d"},
    [QUANTITY_CORES] = {cores, UINT32_MAX, "write a number of cores, such as 2 or 0.5"},
    [QUANTITY_COUNT] = {counts, UINT32_MAX, "write a whole number, such as 100"},
};

static const struct measure *find_measure(struct arena *arena, const struct measure *measures,
                                          const char *typed)
{
    const char *framed = arena_format(arena, "|%s|", lower_case(arena, typed + strspn(typed, " ")));
    for (; measures->name != NULL && strchr(typed, '|') == NULL; measures++)
        if (strstr(measures->spellings, framed) != NULL)
            return measures;
    return NULL;
}

/* A decimal number, kept exact as `digits / scale`. */
struct number {
    uint64_t digits;
    uint64_t scale;
    const char *unit;
};

static const struct problem *read_number(struct arena *arena, const char *text, const char *hint,
                                         struct number *number)
{
    const size_t whole = strspn(text, DIGITS);
    const size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, DIGITS) : 0;
    *number = (struct number){0, 1, text + whole + (fraction > 0 ? fraction + 1 : 0)};
    if (whole + fraction == 0)
        return problem_new(arena, hint, "`%s` does not start with a number", text);
    if (*number->unit == ',')
        return problem_new(arena, "write decimals with a point, and thousands with no separator",
                           "the comma in `%s` is ambiguous", text);
    if (fraction == 3 && whole > 0 && whole <= 3 && text[0] != '0')
        return problem_new(arena, "leave out a thousands separator, or use a smaller unit",
                           "the point in `%s` is ambiguous: it could separate thousands", text);
    if (whole + fraction > MOST_DIGITS)
        return problem_new(arena, hint, "`%s` has too many digits", text);

    for (const char *next = text; next < number->unit; next++)
        if (*next != '.')
            number->digits = number->digits * 10 + (uint64_t)(*next - '0');
    for (size_t i = 0; i < fraction; i++)
        number->scale *= 10;
    return NULL;
}

/* Cuts `/PERIOD` off the end of `*text`, and gives the period in seconds; or gives 0. */
static uint32_t take_period(struct arena *arena, const char **text)
{
    const char *slash = strchr(*text, '/');
    const struct measure *period = slash == NULL ? NULL : find_measure(arena, durations, slash + 1);
    if (period == NULL)
        return 0;
    *text = arena_copy(arena, *text, (size_t)(slash - *text));
    return (uint32_t)(period->factor / SECOND);
}

const struct problem *quantity_parse(struct arena *arena, enum quantity_kind kind, const char *text,
                                     uint64_t *value)
{
    const char *hint = kinds[kind].hint;
    struct number number;
    const struct problem *problem = read_number(arena, text, hint, &number);
    if (problem != NULL)
        return problem;
    if (kind == QUANTITY_BYTE_RATE && take_period(arena, &number.unit) != 1)
        return problem_new(arena, hint, "`%s` does not end in `/s`", text);

    const struct measure *measure = find_measure(arena, kinds[kind].measures, number.unit);
    if (measure == NULL)
        return problem_new(arena, hint, "`%s` has %s unit", text,
                           *number.unit == '\0' ? "no" : "an unknown");
    if (kind == QUANTITY_COUNT && number.scale > 1)
        return problem_new(arena, hint, "`%s` is not a whole number", text);

    const unsigned __int128 exact =
        (unsigned __int128)number.digits * measure->factor / number.scale;
    if (exact == 0)
        return problem_new(arena,
                           "zero could mean nothing or no limit; leave the rule or option out",
                           "`%s` must be more than zero", text);
    if (exact > kinds[kind].most)
        return problem_new(arena, NULL, "`%s` is more than the largest value, %s", text,
                           quantity_format(arena, kind, kinds[kind].most));
    *value = (uint64_t)exact;
    return NULL;
}

const struct problem *rate_parse(struct arena *arena, const char *text, uint32_t *count,
                                 uint32_t *period)
{
    const char *number = text;
    *period = take_period(arena, &number);
    if (*period == 0 && strchr(text, ',') == NULL)
        return problem_new(arena, "write a rate such as 60/min, per s, min, h or d",
                           "`%s` is not a rate", text);
    uint64_t value = 0;
    const struct problem *problem = quantity_parse(arena, QUANTITY_COUNT, number, &value);
    *count = (uint32_t)value;
    return problem;
}

static const struct measure *largest_exact(const struct measure *measures, uint64_t value)
{
    while (value % measures->factor != 0)
        measures++;
    return measures;
}

const char *quantity_format(struct arena *arena, enum quantity_kind kind, uint64_t value)
{
    if (kind == QUANTITY_CORES && value % 10 == 0)
        return arena_format(arena, "%.9g", (double)value / CORE);
    const struct measure *measure = largest_exact(kinds[kind].measures, value);
    return arena_format(arena, "%" PRIu64 "%s%s", value / measure->factor, measure->name,
                        kind == QUANTITY_BYTE_RATE ? "/s" : "");
}

const char *rate_format(struct arena *arena, uint32_t count, uint32_t period)
{
    return arena_format(arena, "%" PRIu32 "/%s", count,
                        largest_exact(durations, (uint64_t)period * SECOND)->name);
}

const char *limit_spelling(struct arena *arena, const struct limit *limit)
{
    const struct limit_format *format = &limit_formats[limit->kind];
    return arena_format(
        arena, "%s%s%s%s", quantity_format(arena, format->quantity, limit->value),
        limit->flags & RULE_KILL_LARGEST ? " kill-largest" : "", limit->grace != 0 ? " grace " : "",
        limit->grace != 0 ? quantity_format(arena, format->quantity, limit->grace) : "");
}
