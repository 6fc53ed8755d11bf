/*
 * The mount back end lists the fixed baseline and then one entry for each path rule, each with the
 * Landlock rights that repeat it.
 */
#include "compiler/back/backend.h"
#include "compiler/base/text.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/match/path_kinds.h"

enum situation {
    GATED = 1 << 0,    /* namespaces, with a network of its own */
    DIRECT = 1 << 1,   /* namespaces, on the caller's network */
    IN_PLACE = 1 << 2, /* no namespaces */
    CONTAINED = GATED | DIRECT,
    ALWAYS = CONTAINED | IN_PLACE,
};

static const struct baseline {
    enum situation when;
    uint32_t kind;
    const char *path;
    const char *detail;
    uint32_t flags;
} baseline[] = {
    {CONTAINED, MOUNT_PROC, "/proc", "", 0},
    {IN_PLACE, PATH_READ, "/proc", "", 0},
    {CONTAINED, MOUNT_EMPTY, "/dev", "", 0},
    {ALWAYS, PATH_DEVICE, "/dev/null", "", 0},
    {ALWAYS, PATH_DEVICE, "/dev/zero", "", 0},
    {ALWAYS, PATH_DEVICE, "/dev/full", "", RULE_OPTIONAL},
    {ALWAYS, PATH_DEVICE, "/dev/random", "", 0},
    {ALWAYS, PATH_DEVICE, "/dev/urandom", "", 0},
    {ALWAYS, PATH_DEVICE, "/dev/tty", "", RULE_OPTIONAL},
    {CONTAINED, MOUNT_TERMINALS, "/dev/pts", "", 0},
    {CONTAINED, MOUNT_LINK, "/dev/ptmx", "pts/ptmx", 0},
    {CONTAINED, MOUNT_LINK, "/dev/fd", "/proc/self/fd", 0},
    {CONTAINED, MOUNT_LINK, "/dev/stdin", "/proc/self/fd/0", 0},
    {CONTAINED, MOUNT_LINK, "/dev/stdout", "/proc/self/fd/1", 0},
    {CONTAINED, MOUNT_LINK, "/dev/stderr", "/proc/self/fd/2", 0},
    {CONTAINED, MOUNT_GENERATED, "/etc/passwd",
     "${user}:x:${uid}:${gid}::${~}:/bin/sh\nroot:x:0:0::/root:/bin/sh\n", 0},
    {CONTAINED, MOUNT_GENERATED, "/etc/group", "${user}:x:${gid}:\nroot:x:0:\n", 0},
    {CONTAINED, MOUNT_GENERATED, "/etc/hosts", "127.0.0.1 localhost ambit\n::1 localhost\n", 0},
    {CONTAINED, MOUNT_GENERATED, "/etc/nsswitch.conf",
     "passwd: files\ngroup: files\nhosts: files dns\n", 0},
    {GATED, MOUNT_GENERATED, "/etc/resolv.conf", "nameserver 127.0.0.1\n", 0},
    /* There is no resolver of ours; the host's is of use only if a `connect` rule reaches it. */
    {DIRECT, PATH_READ, "/etc/resolv.conf", "", RULE_OPTIONAL},
};

static const char *const loaders[][2] = {
    [ARCH_X86_64] = {"/lib64/ld-linux-x86-64.so.2", "/lib/ld-musl-x86_64.so.1"},
    [ARCH_AARCH64] = {"/lib/ld-linux-aarch64.so.1", "/lib/ld-musl-aarch64.so.1"},
};

static uint32_t landlock_rights(const struct policy *policy, uint32_t kind)
{
    const bool holds_files = kind_is_tree(kind) || kind == PATH_LOAD;
    if (holds_files && policy_setting(policy, SETTING_RUN_ANY) != NULL)
        return kind_info(kind)->access | RIGHT_EXECUTE;
    return kind_info(kind)->access;
}

static enum situation situation_of(const struct policy *policy)
{
    if (policy_setting(policy, SETTING_IN_PLACE) != NULL)
        return IN_PLACE;
    return policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL ? DIRECT : GATED;
}

static void add_baseline(struct arena *arena, struct bundle *bundle, const struct baseline *item)
{
    const text_id path = texts_add(arena, &bundle->policy, item->path);
    const text_id detail = texts_add(arena, &bundle->policy, item->detail);
    *APPEND(arena, bundle->mounts) = (struct mount_entry){
        .path = path,
        .detail = detail,
        .kind = item->kind,
        .flags = item->flags,
        .access = landlock_rights(&bundle->policy, item->kind),
    };
}

const struct backend_fault *backend_mounts(struct arena *arena, struct bundle *bundle)
{
    const enum situation situation = situation_of(&bundle->policy);
    for (size_t i = 0; i < COUNT_OF(baseline); i++)
        if (baseline[i].when & situation)
            add_baseline(arena, bundle, &baseline[i]);
    for (size_t i = 0; i < COUNT_OF(loaders[0]); i++) {
        const char *path = loaders[bundle->arch][i];
        add_baseline(arena, bundle,
                     &(struct baseline){ALWAYS, MOUNT_LOADER, path, "", RULE_OPTIONAL});
    }

    FOR_EACH(rule, bundle->policy.paths) {
        *APPEND(arena, bundle->mounts) = (struct mount_entry){
            .origin = rule->origin,
            .path = rule->path,
            .kind = rule->kind,
            /* On a `checkout`, `optional` speaks only to `--within`. */
            .flags = rule->kind == PATH_CHECKOUT ? rule->flags & ~RULE_OPTIONAL : rule->flags,
            .access = landlock_rights(&bundle->policy, rule->kind),
            .size = rule->size,
        };
    }
    return NULL;
}
