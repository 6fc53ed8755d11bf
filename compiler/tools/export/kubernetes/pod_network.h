/* A pod's network policies let nothing in, and let out only what the rules name. */
#pragma once

#include <jansson.h>

#include "compiler/tools/export/export_job.h"

/* The labels by which the policies find the Job's pod, and an object's `metadata`. */
json_t *pod_labels(const struct export_job *job);
json_t *object_metadata(const struct export_job *job, const char *name);

/*
 * `cilium_policy` also assesses the rules on names, and `network_policy` the other network rules.
 */
json_t *network_policy(struct export_job *job);
/* NULL without `--cilium`, or where no rule grants a name. */
json_t *cilium_policy(struct export_job *job);

/* Around a full sandbox, whose gate holds the rules: it opens only their ports, and that of DNS. */
json_t *network_policy_for_gate(struct export_job *job);

/* `network_policy` and `cilium_policy` share the next three. */
const char *rule_cidr(struct arena *arena, const struct host_rule *rule);
/*
 * Where a piece of ports from `low` to `high` must end, to lie all inside or outside the denial's.
 */
uint32_t piece_end(const struct host_rule *denial, uint32_t low, uint32_t high);
void assess_budget(struct export_job *job, const struct host_rule *rule);
