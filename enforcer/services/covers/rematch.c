/* This file keeps a hash of all that the wildcards match, and compares it at the hand-out. */
#include "enforcer/services/covers/rematch.h"

#include <sodium/crypto_generichash.h>
#include <unistd.h>

#include "enforcer/lib/match/path_kinds.h"
#include "enforcer/services/common/join_message.h"
#include "enforcer/services/plan/expand.h"
#include "enforcer/services/plan/kept.h"
#include "sdk/c/join/owner.h"

struct digest {
    unsigned char bytes[crypto_generichash_BYTES];
};

static struct {
    int channel;
    struct roots roots;
    struct directory_indexes indexes;
    struct digest at_launch;
} rematch = {.channel = -1};

static bool has_wildcard(const struct launch *launch, const struct mount_entry *entry)
{
    const char *path = policy_text(&launch->bundle.policy, entry->path);
    return !kind_is_made(entry->kind) && entry->kind != PATH_CHECKOUT && !is_command_name(path) &&
           strchr(path, '*') != NULL;
}

static struct digest hash_matches(const struct launch *launch)
{
    struct expansion expansion = {.roots = &rematch.roots, .indexes = rematch.indexes};
    FOR_EACH(entry, launch->bundle.mounts)
        if (has_wildcard(launch, entry) && !kept_expand(&expansion, entry))
            expand_entry(&expansion, entry);
    expand_deep(&expansion);
    rematch.indexes = expansion.indexes;
    indexes_mark_stale(&rematch.indexes);
    struct digest digest;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof(digest.bytes));
    FOR_EACH(candidate, expansion.candidates) {
        const struct resolved_path *match = &candidate->resolved;
        if (match->path != NULL && match->error == 0)
            crypto_generichash_update(&state, (const unsigned char *)match->path,
                                      strlen(match->path) + 1);
    }
    crypto_generichash_final(&state, digest.bytes, sizeof(digest.bytes));
    free(expansion.candidates.items);
    free(expansion.protect_gaps.items);
    return digest;
}

void rematch_begin(const struct launch *launch)
{
    const int channel = launch->descriptors[SLOT_OWNER_PLANNER];
    if (!owner_has_flag(launch->options.owner, AMBIT_WARM))
        return;
    FOR_EACH(entry, launch->bundle.mounts)
        if (has_wildcard(launch, entry))
            rematch.channel = channel;
    if (rematch.channel < 0) {
        join_message_send(channel, OWNER_REMATCH, true, true, -1);
        return;
    }
    rematch.roots = roots_resolve(launch);
    rematch.at_launch = hash_matches(launch);
}

int rematch_channel(void)
{
    return rematch.channel;
}

void rematch_answer(const struct launch *launch)
{
    if (join_message_receive(rematch.channel, false).kind != OWNER_REMATCH) {
        rematch.channel = -1;
        return;
    }
    const struct digest now = hash_matches(launch);
    const bool holds = memcmp(&now, &rematch.at_launch, sizeof(now)) == 0;
    join_message_send(rematch.channel, OWNER_REMATCH, holds, 0, -1);
}
