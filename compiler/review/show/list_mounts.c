/* This file prints a bundle's mount plan, with the Landlock rights of each entry. */
#include "compiler/review/show/listings.h"

#include <inttypes.h>
#include <limits.h>

#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/match/path_kinds.h"
#include "enforcer/lib/match/places.h"

static void list_rights(uint32_t access, FILE *out)
{
    static const struct {
        uint32_t right;
        char letter;
    } letters[] = {{RIGHT_READ_FILE, 'r'}, {RIGHT_WRITE_FILE, 'w'}, {RIGHT_MAKE_REG, 'c'},
                   {RIGHT_EXECUTE, 'x'},   {RIGHT_IOCTL_DEV, 'i'},  {RIGHT_RESOLVE_UNIX, 's'}};
    for (size_t i = 0; i < COUNT_OF(letters); i++)
        (void)fputc(access & letters[i].right ? letters[i].letter : '-', out);
}

static void list_entry(const struct policy *policy, const struct mount_entry *entry, FILE *out)
{
    char text[PATH_MAX];
    const bool in_place = policy_setting(policy, SETTING_IN_PLACE) != NULL;
    (void)fprintf(out, "%-9s  %-12s  ", kind_info(entry->kind)->name,
                  in_place ? "-" : kind_info(entry->kind)->mount);
    list_rights(entry->access, out);
    (void)fprintf(out, "    %s", printable(policy_text(policy, entry->path), text, sizeof(text)));
    if (entry->kind == MOUNT_LINK)
        (void)fprintf(out, " -> %s",
                      printable(policy_text(policy, entry->detail), text, sizeof(text)));
    const char *path = policy_text(policy, entry->path);
    const struct place_rule *place = policy_place(policy, path);
    if (place != NULL)
        (void)fprintf(out, " at %s",
                      printable(policy_text(policy, place->place), text, sizeof(text)));
    if (kind_info(entry->kind)->backing == BACKING_HOST && entry->origin != ORIGIN_BASELINE &&
        path_is_images(policy, path))
        (void)fputs(" from the image", out);
    if (entry->size != 0)
        (void)fprintf(out, " size=%" PRIu64, entry->size);
    if (entry->flags & RULE_OPTIONAL)
        (void)fputs(" optional", out);
    if (entry->flags & RULE_BEST_EFFORT)
        (void)fputs(" best-effort", out);
    if (entry->flags & RULE_ASK)
        (void)fputs(" ask", out);

    const struct origin *origin = &policy->origins.items[entry->origin];
    if (entry->origin == ORIGIN_BASELINE)
        (void)fputs("  # baseline\n", out);
    else
        (void)fprintf(out, "  # %s:%u\n",
                      printable(policy_text(policy, origin->file), text, sizeof(text)),
                      origin->line);
}

void list_mounts(const struct bundle *bundle, FILE *out)
{
    const struct policy *policy = &bundle->policy;
    if (policy_setting(policy, SETTING_IN_PLACE) != NULL)
        (void)fputs("# In place: nothing is mounted, and Landlock alone enforces.\n", out);
    else if (policy_setting(policy, SETTING_RUN_ANY) != NULL)
        (void)fputs("# On an empty root. Mounts are nosuid and nodev; `run any` lifts noexec.\n",
                    out);
    else
        (void)fputs("# On an empty root. Mounts are nosuid, nodev and noexec unless stated.\n",
                    out);
    (void)fputs("# Landlock: read, write, create and remove, execute, ioctl, socket.\n"
                "KIND       MOUNT         LANDLOCK  PATH\n",
                out);
    FOR_EACH(entry, bundle->mounts)
        list_entry(policy, entry, out);
}
