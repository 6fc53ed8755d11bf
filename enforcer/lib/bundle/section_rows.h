/*
 * These macros spell a row of a table of sections: the size of its record, and what the reader
 * accepts in each 32-bit field, in the order of the struct. Bundles are stored, so no id or size
 * ever changes, and the build fails if a struct stops matching its size.
 */
#pragma once

/* clang-format off */
#define RECORD_SIZE(member) sizeof(*((struct bundle *)0)->member.items)
#define ASSERT_ZERO(test) (0 * sizeof(struct { _Static_assert(test, #test); char unused; }))
#define SECTION(member, size, ...) \
    {offsetof(struct bundle, member), size + ASSERT_ZERO(RECORD_SIZE(member) == size), {__VA_ARGS__}}

#define ANY {FIELD_ANY, 0}
#define ORIGIN {FIELD_ORIGIN, 0}
#define TEXT {FIELD_TEXT, 0}
#define AT_MOST(most) {FIELD_AT_MOST, most}
#define PORT AT_MOST(UINT16_MAX)
#define KIND(count) {FIELD_KIND, (1U << (count)) - 1}
#define FLAGS(known) {FIELD_FLAGS, known}
#define PATH_FLAGS FLAGS(RULE_OPTIONAL | RULE_BEST_EFFORT | RULE_ASK | RULE_FILE)
/* clang-format on */
