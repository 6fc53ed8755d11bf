/*
 * This module tells from a policy's text alone whose file a path names, the image's or the host's,
 * and where `at` makes it appear. The services and the compiler call it; it makes no system call,
 * and needs no rights.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

/* These two return NULL when the policy has no such rule. */
const struct image_rule *policy_image(const struct policy *policy);
const struct workdir_rule *policy_workdir(const struct policy *policy);

/* Whether a path lies in /dev, /proc or /sys, which the kernel fills and no image does. */
bool path_is_kernels(const char *path);

/*
 * Whether a rule's path names a file of the policy's image. An absolute path does, unless it is the
 * kernel's, or lies in the path of a rule that can only mean the host: one with `at`, or `write`,
 * `draft`, `checkout`, `device` or `socket`.
 */
bool path_is_images(const struct policy *policy, const char *path);

/* The `at` on exactly this path of a rule, or NULL. */
const struct place_rule *policy_place(const struct policy *policy, const char *path);
