/* This file picks the candidate that is nearest to a misspelt word, by edit distance. */
#include "compiler/base/suggestion.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum {
    LONGEST = 40
};

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours count one each. */
static size_t edit_distance(const char *a, size_t rows, const char *b, size_t columns)
{
    size_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t j = 0; j <= columns; j++)
        cost[0][j] = j;
    for (size_t i = 1; i <= rows; i++) {
        cost[i][0] = i;
        for (size_t j = 1; j <= columns; j++) {
            const size_t replaced = cost[i - 1][j - 1] + !same(a[i - 1], b[j - 1]);
            const size_t shifted = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            cost[i][j] = MIN(replaced, shifted);
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    const size_t typed = strnlen(suggestion->typed, LONGEST + 1);
    const size_t offered = strnlen(candidate, LONGEST + 1);
    const size_t allowed = typed <= 4 ? 1 : 2;
    if (MAX(typed, offered) > LONGEST || MAX(typed, offered) - MIN(typed, offered) > allowed)
        return;

    const size_t distance = edit_distance(suggestion->typed, typed, candidate, offered);
    if (distance <= allowed && (suggestion->best == NULL || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

const char *suggestion_hint(struct arena *arena, const struct suggestion *suggestion,
                            const char *otherwise)
{
    if (suggestion->best == NULL)
        return otherwise;
    return arena_format(arena, "did you mean `%s`?", suggestion->best);
}
