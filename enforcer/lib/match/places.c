/*
 * This file finds the rules `image`, `at` and `workdir`, and divides paths between the image and
 * the host. The services and the compiler call it; it makes no system call, and needs no rights.
 */
#include "enforcer/lib/match/places.h"

#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/match/path_kinds.h"

const struct image_rule *policy_image(const struct policy *policy)
{
    return policy->images.count > 0 ? policy->images.items : NULL;
}

const struct workdir_rule *policy_workdir(const struct policy *policy)
{
    return policy->workdirs.count > 0 ? policy->workdirs.items : NULL;
}

bool path_is_kernels(const char *path)
{
    return path_within(path, "/dev") || path_within(path, "/proc") || path_within(path, "/sys");
}

/* A grant may have one `*`, in its last component. */
static bool lies_in_match(const char *path, const char *grant)
{
    const char *star = strchr(grant, '*');
    if (star == NULL)
        return path_within(path, grant);
    const size_t head = (size_t)(star - grant);
    const size_t tail = strlen(star + 1);
    if (strncmp(path, grant, head) != 0)
        return false;
    const size_t rest = strcspn(path + head, "/");
    return rest >= tail && memcmp(path + head + rest - tail, star + 1, tail) == 0;
}

static bool means_host(uint32_t kind)
{
    return kind_writes_host(kind) || kind_is_draft(kind) || kind_info(kind)->role == ROLE_NODE ||
           kind == PATH_CHECKOUT;
}

bool path_is_images(const struct policy *policy, const char *path)
{
    if (policy_image(policy) == NULL || path[0] != '/' || path_is_kernels(path))
        return false;
    FOR_EACH(rule, policy->places)
        if (path_within(path, policy_text(policy, rule->path)))
            return false;
    FOR_EACH(rule, policy->paths)
        if (*policy_text(policy, rule->path) == '/' && means_host(rule->kind) &&
            lies_in_match(path, policy_text(policy, rule->path)))
            return false;
    return true;
}

const struct place_rule *policy_place(const struct policy *policy, const char *path)
{
    FOR_EACH(rule, policy->places)
        if (strcmp(policy_text(policy, rule->path), path) == 0)
            return rule;
    return NULL;
}
