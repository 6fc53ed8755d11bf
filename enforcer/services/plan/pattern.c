/*
 * This file compares one name of a pattern with one name of a file. The planner, the clean-up and
 * `ambit` call it, with the caller's rights over files.
 */
#include "enforcer/services/plan/pattern.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <strings.h>

#include "enforcer/lib/formats/git/index.h"

struct pattern pattern_at(const struct wildcard *wildcard, const char *at)
{
    const char *wild = wildcard->pattern + wildcard->literal;
    const bool descends = at >= wild && strncmp(at, "**/", 3) == 0;
    struct pattern pattern = {.wildcard = wildcard, .name = descends ? at + 3 : at};
    pattern.length = strcspn(pattern.name, "/");
    pattern.star = at >= wild ? memchr(pattern.name, '*', pattern.length) : NULL;
    pattern.rest = pattern.name[pattern.length] == '/' ? pattern.name + pattern.length + 1 : NULL;
    pattern.any_link = strcmp(pattern.name, "@") == 0 && strstr(wild, "**/") != NULL;
    pattern.any_depth = descends || pattern.any_link;
    return pattern;
}

static bool name_matches(const struct pattern *pattern, const char *name)
{
    if (pattern->star == NULL)
        return name[0] == pattern->name[0] && strncmp(name, pattern->name, pattern->length) == 0 &&
               name[pattern->length] == '\0';
    const size_t size = strlen(name);
    const size_t head = (size_t)(pattern->star - pattern->name);
    const size_t tail = pattern->length - head - 1;
    return size >= head + tail && memcmp(name, pattern->name, head) == 0 &&
           memcmp(name + size - tail, pattern->star + 1, tail) == 0;
}

enum match_kind pattern_match(const struct pattern *pattern, const char *name, unsigned char type)
{
    if (pattern->any_link && type == DT_LNK)
        return MATCH_LINK;
    if (pattern->any_link && type == DT_REG && git_index_is_named(name))
        return MATCH_GIT_INDEX;
    return name_matches(pattern, name) ? MATCH_NAME : MATCH_NONE;
}

char *pattern_opened_name(const struct pattern *pattern)
{
    return pattern->any_link ? format_text(GIT_INDEX_NAME)
                             : format_text("%.*s", (int)pattern->length, pattern->name);
}

/* Unicode folds some other characters to ASCII letters, and some to nothing. */
bool pattern_resembles(const struct pattern *pattern, const char *name)
{
    const char *wanted = pattern->any_link ? GIT_INDEX_NAME : pattern->name;
    if (pattern->star != NULL || (isascii(*name) && (*name | ' ') != (*wanted | ' ')))
        return false;
    const char *const end = strchrnul(wanted, '/');
    bool may_skip = false;
    for (; *name != '\0'; name++) {
        may_skip |= !isascii(*name);
        if (!isascii(*name))
            continue;
        while (may_skip && wanted < end && strncasecmp(wanted, name, 1) != 0)
            wanted++;
        if (wanted == end || strncasecmp(wanted++, name, 1) != 0)
            return false;
    }
    return may_skip || wanted == end;
}

const char *after_first_name(const char *path)
{
    const char *end = strchrnul(path, '/');
    return end + (*end == '/');
}

bool pattern_matches_first_name(const char *pattern, const char *path)
{
    const size_t length = strcspn(path, "/");
    const size_t head = strcspn(pattern, "*/");
    if (pattern[head] != '*')
        return length == head && memcmp(pattern, path, head) == 0;
    const char *ending = pattern + head + 1;
    const size_t tail = strcspn(ending, "/");
    return length >= head + tail && memcmp(pattern, path, head) == 0 &&
           memcmp(ending, path + length - tail, tail) == 0;
}
