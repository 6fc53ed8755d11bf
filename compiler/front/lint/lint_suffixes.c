/*
 * This file warns of wildcards that cover the names of many owners. It reads the host's public
 * suffix list, which is newer than any built into this program. Only warnings depend on that file,
 * so it never changes a bundle, nor whether a policy compiles.
 */
#include "compiler/front/lint/warnings.h"

#include <libpsl.h>
#include <string.h>

#include "compiler/base/file_io.h"
#include "compiler/front/values/host_name.h"

#define SUFFIX_LIST "/usr/share/publicsuffix/public_suffix_list.dat"

enum {
    LONGEST_LIST = 16 << 20
};

static bool is_wildcard_grant(const struct host_rule *rule)
{
    return rule->kind == HOST_WILDCARD && !(rule->flags & (RULE_DENY | RULE_ASK));
}

static void warn_shared(struct linter *linter, const struct host_rule *grant, const char *suffix)
{
    if (denial_of_name(linter->policy, HOST_WILDCARD, suffix, grant) != NULL)
        return;
    warn(linter, WARNING_SHARED_SUFFIX, grant->origin, ORIGIN_BASELINE,
         problem_new(linter->arena, "name your own hosts, or accept the risk with `because`",
                     "any customer of `%s` can get a name beneath it, and receive data there",
                     suffix));
}

/* Warns of each wildcard on `suffix` or above it. */
static void lint_above(struct linter *linter, const char *suffix)
{
    for (const char *name = suffix; name != NULL;) {
        for (const struct host_rule *rule = first_rule_on_name(linter->policy, HOST_WILDCARD, name);
             rule != NULL; rule = next_rule_on_name(linter->policy, rule))
            if (is_wildcard_grant(rule))
                warn_shared(linter, rule, suffix);
        const char *dot = strchr(name, '.');
        name = dot != NULL ? dot + 1 : NULL;
    }
}

/* libpsl says whether a name is a suffix, but cannot list the suffixes that lie beneath one. */
static void lint_listed(struct linter *linter, const char *list)
{
    char *rest = arena_format(linter->arena, "%s", list);
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        line += strspn(line, " \t");
        line[strcspn(line, " \t\r")] = '\0';
        const char *suffix = NULL;
        if (strchr("/!", *line) == NULL && /* not empty, a comment or an exception */
            host_name_parse(linter->arena, line + strspn(line, "*."), &suffix) == NULL)
            lint_above(linter, suffix);
    }
}

void lint_suffixes(struct linter *linter)
{
    bool has_wildcard = false;
    FOR_EACH(rule, linter->policy->hosts)
        has_wildcard |= is_wildcard_grant(rule);
    if (!has_wildcard)
        return;

    struct file list;
    const bool readable = file_read(linter->arena, SUFFIX_LIST, LONGEST_LIST, &list) == NULL;
    psl_ctx_t *current = readable ? psl_load_file(SUFFIX_LIST) : NULL;
    FOR_EACH(rule, linter->policy->hosts) {
        const char *name = policy_text(linter->policy, rule->name);
        if (is_wildcard_grant(rule) && *name != '\0' &&
            (host_name_suffix(name) == SUFFIX_SHARED ||
             (current != NULL &&
              psl_is_public_suffix2(current, name, PSL_TYPE_ANY | PSL_TYPE_NO_STAR_RULE))))
            warn_shared(linter, rule, name);
    }
    psl_free(current);
    if (readable)
        lint_listed(linter, list.bytes);
}
