/*
 * This file lists the layers of enforcement, and tries each with a question to the kernel or with a
 * small launch.
 */
#include "compiler/tools/doctor/host_layers.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/tools/doctor/kernel.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/vm_files.h"

#define BASICS (1U << LAYER_LANDLOCK | 1U << LAYER_SECCOMP)
#define SANDBOX (1U << LAYER_PROC)
#define SOURCE "doctor"

static const char *chosen_kernel;

/* Takes over `fault`, which is on the heap. */
static const char *gap_of(struct arena *arena, char *fault)
{
    const char *gap = fault == NULL ? NULL : arena_format(arena, "%s", fault);
    free(fault);
    return gap;
}

static const char *ask_for_monitor(struct arena *arena)
{
    struct vm_source source;
    const char *gap = NULL;
    pool_open();
    FOR_EACH(file, vm_monitor_files)
        gap = gap != NULL ? gap : gap_of(arena, vm_file_find(file, &source));
    return gap;
}

static const char *ask_for_kernel(struct arena *arena)
{
    struct vm_kernel kernel;
    pool_open();
    return gap_of(arena, vm_kernel_find(chosen_kernel, &kernel));
}

static const char *ask_for_kvm(struct arena *arena)
{
    return gap_of(arena, vm_kvm_fault());
}

/* No name is looked up and nothing is dialled, since no command runs. */
const struct layer layers[LAYERS] = {
    [LAYER_LANDLOCK] = {"Landlock", "every policy", .ask = kernel_landlock},
    [LAYER_SECCOMP] = {"seccomp", "every policy", .ask = kernel_seccomp},
    [LAYER_PTRACE] = {"ptrace", "guards, the record of commands, and naming refusals",
                      .ask = kernel_ptrace},
    [LAYER_NOTIFICATIONS] = {"seccomp notifications", "the same where ptrace cannot be used",
                             .ask = kernel_notifications},
    [LAYER_IN_PLACE] = {"isolation in-place", "a sandbox without namespaces", BASICS,
                        .needed_by = {"isolation in-place"}, .rules = "isolation in-place"},
    [LAYER_NAMESPACES] = {"namespaces", "every other policy", BASICS, .rules = ""},
    [LAYER_PROC] = {"fresh /proc", "every other policy", 1U << LAYER_NAMESPACES, .rules = ""},
    [LAYER_MEMORY] = {"cgroup: memory", "limit memory", SANDBOX, .needed_by = {"limit memory "},
                      .rules = "limit memory 256MiB"},
    [LAYER_CPU] = {"cgroup: cpu", "limit cpu", SANDBOX, .needed_by = {"limit cpu "},
                   .rules = "limit cpu 1"},
    [LAYER_PIDS] = {"cgroup: pids", "limit processes", SANDBOX, .needed_by = {"limit processes "},
                    .rules = "limit processes 64"},
    [LAYER_IO] = {"cgroup: io", "limit disk-io", SANDBOX, .needed_by = {"limit disk-io "},
                  .rules = "limit disk-io 100MiB/s"},
    [LAYER_CPU_TIME] = {"cgroup: version 2", "limit cpu-time", SANDBOX,
                        .needed_by = {"limit cpu-time "}, .rules = "limit cpu-time 1min"},
    [LAYER_GATE] = {"gate", "connect, request, listen", SANDBOX,
                    .needed_by = {"connect ", "request ", "listen "},
                    .rules = "connect example.test:443"},
    [LAYER_INSPECTION] = {"inspection", "request, secret", 1U << LAYER_GATE,
                          .needed_by = {"request ", "secret "},
                          .rules = "request GET https://example.test/"},
    [LAYER_EBPF] = {"eBPF", "a second check on connections; network direct", SANDBOX,
                    .needed_by = {"require ebpf", "network direct"},
                    .rules = "require ebpf\nconnect example.test:443"},
    [LAYER_NFTABLES] = {"nftables", "rootless: wide port ranges, and serving on a granted port",
                        1U << LAYER_GATE, MODE_ROOT | MODE_SUDO,
                        .rules = "connect example.test:1-65535"},
    [LAYER_ID_MAPPING] = {"ID-mapped mounts", "as root: parameters and writable paths", SANDBOX,
                          MODE_ROOTLESS | MODE_SUDO, .rules = "param here\nwrite $here"},
    [LAYER_OVERLAYS] = {"overlays", "draft", SANDBOX, .needed_by = {"draft "},
                        .rules = "param here\ndraft $here"},
    [LAYER_SOCKET_RULES] = {"socket rules", "refusing host sockets that lie in a granted tree",
                            SANDBOX, .needed_by = {"require socket-rules"},
                            .rules = "require socket-rules"},
    [LAYER_GVISOR] = {"gVisor", "isolation gvisor", SANDBOX, .needed_by = {"isolation gvisor"},
                      .rules = "isolation gvisor"},
    [LAYER_VM_MONITOR] = {"VM monitor", "isolation vm", .needed_by = {"isolation vm"},
                          .ask = ask_for_monitor},
    [LAYER_GUEST_KERNEL] = {"guest kernel", "isolation vm", .needed_by = {"isolation vm"},
                            .ask = ask_for_kernel},
    [LAYER_KVM] = {"KVM", "isolation vm, unless it is emulated", .needed_by = {"isolation vm"},
                   .ask = ask_for_kvm},
};

/* What mounts can do depends on the file system, and the likeliest workspace is where we are. */
static const char *sample_directory(struct arena *arena)
{
    FREEING char *const cwd = getcwd(NULL, 0);
    return cwd == NULL || strcmp(cwd, "/") == 0 ? "/var/tmp" : arena_format(arena, "%s", cwd);
}

/* The user never wrote the rule that the message cites. */
static const char *without_citation(const char *message)
{
    const char *citation = strstr(message, "` (" SOURCE ":");
    const char *end = citation == NULL ? NULL : strstr(citation, "): ");
    return end == NULL ? message : end + strlen("): ");
}

static struct diagnosis try_rules(struct arena *arena, const struct layer *layer, text_list given)
{
    const char *text = arena_format(arena, "ambit 1\n%s\n", layer->rules);
    const struct compilation *policy = compile_text(arena, SOURCE, text, strlen(text), ARCH_NATIVE);
    if (policy->bytes == NULL)
        return (struct diagnosis){UNTRIED, policy->diagnostics.list.items[0].problem.message};

    text_list options = {0};
    *APPEND(arena, options) = "--quiet"; /* so that the first message is the cause */
    FOR_EACH(option, given)
        if (layer != &layers[LAYER_IN_PLACE] || !has_prefix(*option, "--cgroup="))
            *APPEND(arena, options) = *option;
    const char *detail = layer->purpose;
    if (policy->bundle.policy.params.count > 0) {
        *APPEND(arena, options) = arena_format(arena, "--set=here=%s", sample_directory(arena));
        detail = arena_format(arena, "%s (tried on %s)", detail, sample_directory(arena));
    }
    const struct dry_run_result attempt = dry_run(arena, policy, options);
    if (attempt.started)
        return (struct diagnosis){PRESENT, detail};
    if (has_prefix(attempt.messages.items[0],
                   "--")) /* the fault is in an option, not in the host */
        fail("%s", attempt.messages.items[0]);
    return (struct diagnosis){MISSING, without_citation(attempt.messages.items[0])};
}

static struct diagnosis examine(struct arena *arena, const struct layer *layer, text_list options,
                                const struct diagnosis findings[LAYERS])
{
    if (layer->unused_in & launch_mode())
        return (struct diagnosis){UNUSED, layer->purpose};
    for (size_t i = 0; i < LAYERS; i++) {
        if (!(layer->after & 1U << i) || findings[i].presence == PRESENT)
            continue;
        return findings[i].presence == UNTRIED
                   ? findings[i]
                   : (struct diagnosis){UNTRIED, arena_format(arena, "needs %s", layers[i].name)};
    }
    if (layer->ask == NULL)
        return try_rules(arena, layer, options);
    const char *gap = layer->ask(arena);
    return gap == NULL ? (struct diagnosis){PRESENT, layer->purpose}
                       : (struct diagnosis){MISSING, gap};
}

void layers_examine(struct arena *arena, text_list options, const char *kernel,
                    struct diagnosis findings[LAYERS])
{
    chosen_kernel = kernel;
    for (size_t i = 0; i < LAYERS; i++) {
        struct diagnosis *finding = &findings[i];
        *finding = examine(arena, &layers[i], options, findings);
        /* One launch needs both. It mounts /proc only once it has its namespaces. */
        if (i == LAYER_NAMESPACES && strstr(finding->detail, "new /proc") != NULL)
            *finding = (struct diagnosis){PRESENT, layers[i].purpose};
        if (i == LAYER_LANDLOCK && finding->presence == PRESENT)
            finding->detail =
                arena_format(arena, "%s (ABI %d)", finding->detail, kernel_landlock_abi());
    }
}
