/*
 * This module decides whether a change breaks a `protect` or `hide` rule. Mounts cover only what
 * exists at launch; here the rules' patterns are matched against whatever the workload made. The
 * clean-up and `ambit explain` call it, with the caller's rights over files.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* `rest`, which may have wildcards, beneath the literal `root`. */
struct protected_pattern {
    origin_id origin;
    const char *root;
    const char *rest;
    bool only_leading_away; /* the rule ends in `@`, and `rest` has `*` in its place */
};

struct protected_changes {
    const struct view *view;
    LIST(struct protected_pattern) patterns;
};

/* Call it before the workload starts: it follows the links that the plan found on the host. */
struct protected_changes protected_changes_make(const struct view *view);

/*
 * The rule that covers an absolute path, cited, on the heap; or NULL. With `diverts`, the change
 * puts something other than a directory there, which a covered path's parents must not become.
 * With `leads_away`, it is a symlink or a forged git index, which is what `@` stands for.
 */
char *protected_changes_rule(const struct protected_changes *protections, const char *path,
                             bool diverts, bool leads_away);
