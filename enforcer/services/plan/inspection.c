/*
 * This file hides the files of secrets, and sets the variables for stand-ins and authorities. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/inspection.h"

#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/host/authorities.h"

static bool names_a_descriptor(const struct resolved_path *resolved)
{
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier)
        if (path_within(link->path, "/proc"))
            return true;
    return false;
}

static origin_id origin_of(const struct policy *policy, const char *option)
{
    FOR_EACH(rule, policy->secrets) {
        const char *name = policy_text(policy, rule->variable);
        if (strncmp(option, name, strlen(name)) == 0 && option[strlen(name)] == '=')
            return rule->origin;
    }
    return ORIGIN_BASELINE;
}

void inspection_hide_secrets(struct expansion *expansion)
{
    const struct launch *launch = expansion->roots->launch;
    FOR_EACH(option, launch->options.secrets) {
        const struct resolved_path resolved =
            roots_walk_argument(expansion->roots, strchr(*option, '=') + 1);
        const struct mount_entry entry = {.origin = origin_of(&launch->bundle.policy, *option),
                                          .kind = PATH_HIDE};
        if (!names_a_descriptor(&resolved) && !S_ISCHR(resolved.mode))
            *PUSH(expansion->candidates) = (struct candidate){entry, resolved};
    }
}

void inspection_variables(const struct view *view, void *environment,
                          void (*set)(void *environment, const char *name, const char *value))
{
    const struct launch *launch = view->roots.launch;
    for (size_t i = 0; view->trust != NULL && i < TRUST_VARIABLES; i++)
        if (view->trust[i] != NULL)
            set(environment, trust_variables[i].name, view->trust[i]);
    if (launch->issued == NULL || *launch->issued == '\0')
        return;
    FREEING char *const copy = format_text("%s", launch->issued);
    char *rest = copy;
    for (size_t i = 0; i < launch->bundle.policy.secrets.count && rest != NULL && *rest != '\n';
         i++) {
        char *value = strsep(&rest, "\n");
        const char *name = strsep(&value, "=");
        if (value != NULL)
            set(environment, name, value);
    }
}
