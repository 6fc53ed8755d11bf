/*
 * This file runs the pipeline: it loads and resolves a policy, calls each back end, writes the
 * bundle, and reads it back with the enforcer's reader.
 */
#include "compiler/back/compile.h"

#include <string.h>

#include "compiler/back/backend.h"
#include "compiler/back/writer.h"
#include "compiler/base/file_io.h"
#include "compiler/base/text.h"
#include "compiler/front/lint/lint.h"
#include "compiler/front/resolve/resolve.h"

static const struct backend_fault *(*const backends[])(struct arena *arena,
                                                       struct bundle *bundle) = {
    backend_mounts,
    backend_limits,
    backend_seccomp,
    backend_egress,
};

static struct compilation *new_compilation(struct arena *arena)
{
    struct compilation *result = arena_alloc(arena, 1, sizeof(*result));
    result->diagnostics.arena = arena;
    return result;
}

/* Returns NULL, or why the enforcer's reader refuses the bytes. */
static const char *adopt(struct compilation *result, const uint8_t *bytes, size_t size)
{
    const char *fault = bundle_read(bytes, size, &result->bundle);
    if (fault == NULL) {
        result->bytes = bytes;
        result->size = size;
    }
    return fault;
}

/*
 * The version goes where every enforcer accepts a text and none reads it. A section of its own
 * would make older enforcers refuse all new bundles.
 */
static void record_compiler(struct arena *arena, struct policy *policy)
{
    const size_t size = policy->origins.count * sizeof(struct origin);
    struct origin *origins = memcpy(arena_alloc(arena, size, 1), policy->origins.items, size);
    origins[ORIGIN_BASELINE].rule = texts_add(arena, policy, "ambit " AMBIT_VERSION);
    policy->origins.items = origins;
}

static void generate(struct compilation *result, const struct resolution *resolution,
                     enum bundle_arch arch)
{
    struct arena *arena = result->diagnostics.arena;
    struct bundle bundle = {.policy = resolution->policy, .arch = arch};
    for (size_t i = 0; i < COUNT_OF(backends); i++) {
        const struct backend_fault *fault = backends[i](arena, &bundle);
        if (fault != NULL)
            report_at_origin(resolution, fault->origin, &(struct problem){fault->message, NULL},
                             NULL);
    }
    if (result->diagnostics.errors > 0)
        return;

    record_compiler(arena, &bundle.policy);
    size_t size = 0;
    const uint8_t *bytes = bundle_write(arena, &bundle, &size);
    const char *fault = bytes != NULL ? adopt(result, bytes, size)
                                      : arena_format(arena, "it is larger than the limit of %d MiB",
                                                     BUNDLE_MAX_SIZE >> 20);
    if (fault != NULL)
        report_at_origin(resolution, ORIGIN_BASELINE,
                         problem_new(arena, NULL, "the bundle would not load: %s", fault), NULL);
}

const struct compilation *compile_text(struct arena *arena, const char *path, const char *text,
                                       size_t size, enum bundle_arch arch)
{
    struct compilation *result = new_compilation(arena);
    struct diagnostics *diagnostics = &result->diagnostics;
    result->units = load_policy(path, text, size, diagnostics);
    if (result->units.list.count > 0) {
        const struct resolution *resolution = resolve(result->units, diagnostics);
        result->expectations = resolution->expectations;
        if (diagnostics->errors == 0)
            generate(result, resolution, arch);
        if (diagnostics->errors == 0)
            lint(resolution);
    }
    diagnostics_sort(diagnostics);
    return result;
}

const struct compilation *compile_file(struct arena *arena, const char *path, enum bundle_arch arch)
{
    return compile_text(arena, path, NULL, 0, arch);
}

const struct compilation *compile_or_read_for(struct arena *arena, const char *path,
                                              enum bundle_arch arch)
{
    struct file file;
    if (file_read(arena, path, BUNDLE_MAX_SIZE, &file) != NULL ||
        !has_prefix(file.bytes, BUNDLE_MAGIC))
        return compile_file(arena, path, arch);

    struct compilation *result = new_compilation(arena);
    const char *fault = adopt(result, (const uint8_t *)file.bytes, file.size);
    if (fault != NULL)
        ERROR_AT(&result->diagnostics, span_of_file(arena, path), NULL,
                 "cannot read the bundle: %s", fault);
    return result;
}

const struct compilation *compile_or_read(struct arena *arena, const char *path)
{
    return compile_or_read_for(arena, path, ARCH_NATIVE);
}

bool compilation_came_from(const struct compilation *compilation, const char *input,
                           const char *path)
{
    struct stat status;
    struct stat top;
    if (stat(path, &status) != 0)
        return false;
    FOR_EACH(unit, compilation->units.list)
        if (same_file(&unit->status, &status))
            return true;
    return stat(input, &top) == 0 && same_file(&top, &status);
}

static const struct compilation *write_again(struct arena *arena, struct bundle *bundle)
{
    struct compilation *result = new_compilation(arena);
    size_t size = 0;
    const uint8_t *bytes = bundle_write(arena, bundle, &size);
    if (bytes != NULL)
        (void)adopt(result, bytes, size);
    return result;
}

const struct compilation *compile_resolved(struct arena *arena, const struct policy *policy,
                                           enum bundle_arch arch)
{
    struct bundle bundle = {.policy = *policy, .arch = arch};
    texts_reopen(arena, &bundle.policy);
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        if (backends[i](arena, &bundle) != NULL)
            return new_compilation(arena);
    return write_again(arena, &bundle);
}

const struct compilation *
compilation_with_expiry(struct arena *arena, const struct compilation *compilation, uint64_t second)
{
    struct bundle bundle = compilation->bundle;
    bundle.expiry.items = &second;
    bundle.expiry.count = 1;
    return write_again(arena, &bundle);
}

const struct compilation *compilation_with_boundary(struct arena *arena,
                                                    const struct compilation *compilation,
                                                    const uint8_t hash[BUNDLE_HASH_SIZE])
{
    struct bundle bundle = compilation->bundle;
    bundle.boundary.items = hash;
    bundle.boundary.count = BUNDLE_HASH_SIZE;
    return write_again(arena, &bundle);
}
