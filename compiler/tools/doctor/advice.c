/* This file prints the state of each layer, and what a policy needs that the host lacks. */
#include "compiler/tools/doctor/advice.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "compiler/base/text.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "enforcer/lib/host/container_engine.h"

static const char one_layer_less[] =
    "Rootless, the kernel lets nobody load eBPF. The network namespace and the gate keep the same\n"
    "promises, with one layer less.";

static void print_heading(struct arena *arena)
{
    static const char *const modes[] = {
        [MODE_ROOTLESS] = "rootless", [MODE_ROOT] = "as root", [MODE_SUDO] = "through sudo"};
    struct utsname host = {0};
    (void)uname(&host);
    (void)printf("Linux %s on %s, launching %s\n\n", shown(arena, host.release), host.machine,
                 modes[launch_mode()]);
}

static void print_container_settings(enum container_engine here)
{
    (void)puts(
        "\nThis is a container. Every other policy needs these settings, but no capability:");
    for (size_t i = 0; i < ENGINES; i++) {
        const struct engine_facts *engine = &engine_facts[i];
        (void)printf("\n  %s%s\n      %s\n", engine->name, i == here ? " (this one)" : "",
                     engine->settings);
        (void)printf("      on a host with AppArmor, also  %s\n", engine->apparmor);
        (void)printf("      on a host with SELinux, also   %s\n", engine->selinux);
    }
    (void)puts("\nRun it as a user other than root (--user, or runAsUser), with a HOME such as\n"
               "/home/agent, which need not exist. A container's root cannot launch, and could\n"
               "change the host's kernel through an unmasked /proc.\n"
               "`ambit export --full-sandbox` writes these settings, and for podman and Docker a\n"
               "seccomp profile that is narrower than `unconfined`.");
}

/* A detail reads "CAUSE; REMEDY". Several layers can share a remedy, which is then given once. */
static const char *without_repeated_remedy(struct arena *arena,
                                           const struct diagnosis findings[LAYERS], size_t layer)
{
    const char *detail = findings[layer].detail;
    const char *remedy = strstr(detail, "; ");
    for (size_t i = 0; remedy != NULL && i < layer; i++)
        if (findings[i].presence == MISSING && has_suffix(findings[i].detail, remedy))
            return arena_format(arena, "%.*s; the remedy is that for %s", (int)(remedy - detail),
                                detail, layers[i].name);
    return detail;
}

bool advise_on_host(struct arena *arena, const struct diagnosis findings[LAYERS])
{
    static const char *const presences[] = {
        [PRESENT] = "yes", [MISSING] = "NO", [UNTRIED] = "untried", [UNUSED] = "unused"};
    print_heading(arena);
    for (size_t i = 0; i < LAYERS; i++) {
        const bool missing = findings[i].presence == MISSING;
        (void)printf("  %-22s %-8s %s\n", layers[i].name, presences[findings[i].presence],
                     shown(arena, missing ? layers[i].purpose : findings[i].detail));
        if (missing)
            (void)printf("      %s\n", shown(arena, without_repeated_remedy(arena, findings, i)));
    }
    (void)putchar('\n');
    if (launch_mode() == MODE_ROOTLESS && findings[LAYER_GATE].presence == PRESENT)
        (void)puts(one_layer_less);

    const bool starts = findings[LAYER_PROC].presence == PRESENT;
    if (starts)
        (void)puts("Sandboxes start here.");
    else if (findings[LAYER_IN_PLACE].presence == PRESENT)
        (void)puts("Only policies with `isolation in-place` start here.");
    else
        (void)puts("No sandbox starts here.");
    if (!starts && container_may_hinder(launch_mode() != MODE_ROOTLESS))
        print_container_settings(engine_around());
    return starts;
}

static bool needs(const struct layer *layer, const char *rule)
{
    for (const char *const *start = layer->needed_by; *start != NULL; start++)
        if (has_prefix(rule, *start))
            return true;
    return false;
}

/* The enforcer stops at its first refusal. This names every rule that meets a gap. */
static void print_gaps(struct arena *arena, const struct diagnosis findings[LAYERS],
                       const struct policy *policy)
{
    for (origin_id origin = ORIGIN_BASELINE + 1; origin < policy->origins.count; origin++) {
        const char *rule = origin_rule(policy, origin);
        for (size_t i = 0; i < LAYERS; i++) {
            if (findings[i].presence != MISSING || !needs(&layers[i], rule))
                continue;
            char cited[512];
            (void)printf(
                "  %s %s %s\n", shown(arena, policy_cite(policy, origin, cited, sizeof(cited))),
                has_suffix(rule, " best-effort") ? "is weaker without" : "needs", layers[i].name);
        }
    }
}

bool advise_on_policy(struct arena *arena, const struct diagnosis findings[LAYERS],
                      const struct compilation *policy, text_list options)
{
    const struct dry_run_result attempt = dry_run(arena, policy, options);
    (void)printf("\nThe policy %s here.\n", attempt.started ? "starts" : "does not start");
    print_gaps(arena, findings, &policy->bundle.policy);
    FOR_EACH(message, attempt.messages)
        (void)printf("  ambit-run: %s\n", shown(arena, *message));
    return attempt.started;
}
