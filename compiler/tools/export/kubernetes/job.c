/*
 * The `kubernetes` target writes a Job at the restricted Pod Security level, and the objects that
 * it needs. A full sandbox needs more than that level allows.
 */
#include <inttypes.h>
#include <sodium/utils.h>
#include <string.h>

#include "compiler/tools/export/container.h"
#include "compiler/tools/export/full_sandbox.h"
#include "compiler/tools/export/in_place.h"
#include "compiler/tools/export/kubernetes/pod_network.h"
#include "compiler/tools/export/kubernetes/pod_roots.h"
#include "compiler/tools/export/kubernetes/volumes.h"
#include "compiler/tools/export/text/document.h"
#include "enforcer/lib/base/fail.h"

enum {
    CONFIG_MAP_SIZE = 1 << 20,
    NAME_HASH_SIZE = 5
};

/* The kubelet would fill in `$(NAME)` in a command and in a value. */
static const char *literal(struct arena *arena, const char *text)
{
    struct buffer escaped = {.arena = arena};
    for (; *text != '\0'; text++)
        buffer_add_bytes(&escaped, *text == '$' ? "$$" : text, *text == '$' ? 2 : 1);
    return buffer_text(&escaped);
}

static json_t *command(const struct export_job *job)
{
    const text_list words = container_command(job);
    json_t *list = pack("[]");
    FOR_EACH(word, words)
        push(list, pack("s", literal(job->arena, *word)));
    return list;
}

/* A pod has no launcher, so `env` takes its values from a Secret with the Job's name. */
static json_t *environment(struct export_job *job)
{
    const container_variables variables = container_environment(job);
    json_t *list = pack("[]");
    FOR_EACH(variable, variables) {
        if (variable->value != NULL)
            push(list, pack("{ss ss}", "name", variable->name, "value",
                            literal(job->arena, variable->value)));
        else
            push(list,
                 pack("{ss s{s{ss+ ss sb}}}", "name", variable->name, "valueFrom", "secretKeyRef",
                      "name", job->config->name, "-env", "key", variable->name, "optional", true));
    }
    return list;
}

static json_t *resources(struct export_job *job)
{
    const struct limit *memory = container_take_limit(job, LIMIT_MEMORY);
    if (policy_kills_largest(job->policy))
        coverage_lose(&job->coverage, memory->origin, LOSS_NARROWER,
                      "on cgroup v2 the kubelet has the whole container killed, unless it is set "
                      "to `singleProcessOOMKill`");
    const struct limit *cpu = container_take_limit(job, LIMIT_CPU);
    json_t *limits = pack("{}");
    if (memory != NULL)
        put(limits, "memory", pack("s", arena_format(job->arena, "%" PRIu64, memory->value)));
    if (cpu != NULL)
        put(limits, "cpu", pack("s", arena_format(job->arena, "%" PRIu64 "m", cpu->value)));
    return pack("{so}", "limits", limits);
}

static json_t *container(struct export_job *job, json_t *mounts)
{
    return pack("{ss ss so ss so so s{sb sb s{s[s]}} so}", "name", "workload", "image",
                job->config->image, "command", command(job), "workingDir", pod_directory(job),
                "env", environment(job), "resources", resources(job), "securityContext",
                "allowPrivilegeEscalation", false, "readOnlyRootFilesystem", true, "capabilities",
                "drop", "ALL", "volumeMounts", mounts);
}

/*
 * The kernel mounts a new /proc only where the present one is whole, and Kubernetes unmasks it only
 * in a user namespace. The runtime's seccomp and AppArmor profiles refuse namespaces and mounts.
 */
static void allow_namespaces(struct export_job *job, json_t *spec)
{
    json_t *security = json_object_get(spec, "securityContext");
    json_t *workload = json_array_get(json_object_get(spec, "containers"), 0);
    put(spec, "hostUsers", pack("b", false));
    put(security, "seccompProfile", pack("{ss}", "type", "Unconfined"));
    put(security, "appArmorProfile", pack("{ss}", "type", "Unconfined"));
    put(json_object_get(workload, "securityContext"), "procMount", pack("s", "Unmasked"));
    coverage_note(&job->coverage,
                  "the pod needs a namespace at the `privileged` Pod Security level, and a node "
                  "that gives pods user namespaces");
}

static json_t *pod(struct export_job *job, json_t *volumes, json_t *mounts)
{
    const struct user *user = &job->launch.workload;
    json_t *security =
        pack("{sb sI sI s{ss}}", "runAsNonRoot", true, "runAsUser", (json_int_t)user->uid,
             "runAsGroup", (json_int_t)user->gid, "seccompProfile", "type", "RuntimeDefault");
    json_t *spec =
        pack("{ss ss sb sb so s[o] so}", "restartPolicy", "Never", "hostname", "ambit",
             "automountServiceAccountToken", false, "enableServiceLinks", false, "securityContext",
             security, "containers", container(job, mounts), "volumes", volumes);
    /* Else each name is first tried beneath the cluster's domains, which Cilium would refuse. */
    if (job->config->cilium)
        put(spec, "dnsConfig", pack("{s[{ss ss}]}", "options", "name", "ndots", "value", "1"));
    if (job->config->ambit_run != NULL)
        put(spec, "nodeSelector",
            pack("{ss}", "kubernetes.io/arch",
                 job->compilation->bundle.arch == ARCH_X86_64 ? "amd64" : "arm64"));
    if (job->config->full_sandbox)
        allow_namespaces(job, spec);
    return spec;
}

/* The pod's deadline starts once it has a node, and the Job's would count the wait for one. */
static void add_deadline(struct export_job *job, json_t *spec)
{
    const struct limit *time = container_take_limit(job, LIMIT_TIME);
    if (time == NULL)
        return;
    const uint64_t seconds = time->value < 1000 ? 1 : time->value / 1000;
    if (time->value < 1000)
        coverage_lose(&job->coverage, time->origin, LOSS_WIDER,
                      "a pod's shortest deadline is a second");
    put(spec, "activeDeadlineSeconds",
        pack("I", (json_int_t)(seconds < INT32_MAX ? seconds : INT32_MAX)));
    put(spec, "terminationGracePeriodSeconds", pack("i", 1));
}

/* It is named by its content, so that a later export cannot change what an earlier Job reads. */
static json_t *config_map(struct export_job *job, json_t *volumes, json_t *mounts)
{
    const bool is_full = job->config->full_sandbox;
    const struct compilation *full = is_full ? full_sandbox_make(job) : NULL;
    const struct in_place made =
        is_full ? (struct in_place){"", full->bytes, full->size} : in_place_make(job);
    if (made.size + strlen(made.text) > CONFIG_MAP_SIZE)
        fail("the bundle for --ambit-run is larger than the 1 MiB that a ConfigMap holds");
    uint8_t hash[BUNDLE_HASH_SIZE];
    char hex[2 * NAME_HASH_SIZE + 1];
    bundle_checksum(made.bundle, made.size, hash);
    const char *name = arena_format(job->arena, "%s-%s", job->config->name,
                                    sodium_bin2hex(hex, sizeof(hex), hash, NAME_HASH_SIZE));
    const size_t length = sodium_base64_encoded_len(made.size, sodium_base64_VARIANT_ORIGINAL);
    const char *encoded = sodium_bin2base64(arena_alloc(job->arena, length, 1), length, made.bundle,
                                            made.size, sodium_base64_VARIANT_ORIGINAL);

    push(volumes, pack("{ss s{ss}}", "name", "policy", "configMap", "name", name));
    push(mounts, pack("{ss ss sb}", "name", "policy", "mountPath", CONTAINER_POLICY_DIRECTORY,
                      "readOnly", true));
    json_t *map = pack("{ss ss so sb}", "apiVersion", "v1", "kind", "ConfigMap", "metadata",
                       object_metadata(job, name), "immutable", true);
    if (!is_full)
        put(map, "data", pack("{ss}", IN_PLACE_POLICY, made.text));
    put(map, "binaryData", pack("{ss}", is_full ? FULL_SANDBOX_BUNDLE : IN_PLACE_BUNDLE, encoded));
    return map;
}

/* A restricted pod has the runtime's filter, unless an administrator puts one on every node. */
static void assess_syscalls(struct export_job *job)
{
    static const char why[] = "the runtime's default seccomp profile applies, which allows more; "
                              "--ambit-run adds the policy's";
    const bool wrapped = job->config->ambit_run != NULL;
    if (!wrapped)
        coverage_widen_baseline(&job->coverage, "syscall", why);
    FOR_EACH(rule, job->policy->syscalls) {
        if (!(rule->flags & RULE_DENY))
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "the runtime's default seccomp profile may refuse it");
        else if (wrapped)
            coverage_keep(&job->coverage, rule->origin);
        else
            coverage_lose(&job->coverage, rule->origin, LOSS_WIDER, why);
    }
}

void export_kubernetes(struct export_job *job)
{
    pod_set_roots(job);
    /* The policies come first, so that they exist before the pod does. */
    const bool is_full = job->config->full_sandbox;
    json_t *documents = pack("[o]", is_full ? network_policy_for_gate(job) : network_policy(job));
    json_t *cilium = is_full ? NULL : cilium_policy(job);
    if (cilium != NULL)
        push(documents, cilium);

    json_t *volumes = pack("[]");
    json_t *mounts = pack("[]");
    pod_add_volumes(job, volumes, mounts);
    json_t *spec = pod(job, volumes, mounts);
    add_deadline(job, spec);
    if (job->config->ambit_run != NULL)
        push(documents, config_map(job, volumes, mounts));
    push(documents,
         pack("{ss ss so s{si s{s{so} so}}}", "apiVersion", "batch/v1", "kind", "Job", "metadata",
              object_metadata(job, job->config->name), "spec", "backoffLimit", 0, "template",
              "metadata", "labels", pod_labels(job), "spec", spec));
    job->output.text = document_yaml(job->arena, documents);

    if (!is_full)
        assess_syscalls(job);
    container_assess_image(job);
    container_assess_rest(job);
}
