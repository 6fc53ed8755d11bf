/*
 * These functions are the only way into the compiler's pipeline. All that it returns lives as long
 * as the arena.
 */
#pragma once

#include "compiler/front/load/load_policy.h"
#include "compiler/front/values/request_syntax.h"
#include "enforcer/lib/bundle/rules.h"

struct compilation {
    struct diagnostics diagnostics; /* in reading order; warnings only if there is no error */
    struct units units;             /* the files that were read */
    expectation_table expectations;
    struct bundle bundle; /* a view into `bytes`, as the enforcer would have it */
    const uint8_t *bytes; /* NULL if there is any error */
    size_t size;
};

const struct compilation *compile_file(struct arena *arena, const char *path,
                                       enum bundle_arch arch);

/* `path` names the text in messages and origins, and tells where its `use` rules start from. */
const struct compilation *compile_text(struct arena *arena, const char *path, const char *text,
                                       size_t size, enum bundle_arch arch);

/* Runs only the back ends, on a resolved policy that the caller has changed. It has no units. */
const struct compilation *compile_resolved(struct arena *arena, const struct policy *policy,
                                           enum bundle_arch arch);

/* Tells a bundle from a policy by its content. A bundle has no units and no expectations. */
const struct compilation *compile_or_read(struct arena *arena, const char *path);
const struct compilation *compile_or_read_for(struct arena *arena, const char *path,
                                              enum bundle_arch arch);

/* Whether `path` is the policy or bundle `input` that gave this compilation, or a file it uses. */
bool compilation_came_from(const struct compilation *compilation, const char *input,
                           const char *path);

/* The bundle alone, refused from that second on. `bytes` is NULL if that makes it too large. */
const struct compilation *compilation_with_expiry(struct arena *arena,
                                                  const struct compilation *compilation,
                                                  uint64_t second);

/* The bundle alone, with its `boundary` section. `bytes` is NULL if that makes it too large. */
const struct compilation *compilation_with_boundary(struct arena *arena,
                                                    const struct compilation *compilation,
                                                    const uint8_t hash[BUNDLE_HASH_SIZE]);
