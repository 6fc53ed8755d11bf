/*
 * An export carries a policy over to another runtime.
 *
 * A target reads the resolved policy, records in the job's rule coverage what becomes of each rule,
 * and leaves its files in memory. The command writes them only once every loss is accepted. What
 * stops an export ends the program through `fail`, before anything is written.
 */
#pragma once

#include "compiler/back/compile.h"
#include "compiler/tools/export/output.h"
#include "compiler/tools/export/rule_coverage.h"
#include "enforcer/services/plan/roots.h"

/* What the command line asks for. A text that was not given is NULL. */
struct export_config {
    const char *policy;
    const char *output;
    const char *name;
    const char *image;
    const char *store;
    const char *network;
    const char *ambit_run;
    text_list sets;   /* NAME=PATH */
    text_list claims; /* PATH=CLAIM */
    text_list command;
    struct user user; /* its name is NULL unless `--user` was given */
    enum bundle_arch arch;
    bool full_sandbox; /* then `ambit_run` is given too */
    bool gvisor;
    bool cilium;
};

/* All that it points to lives in the arena or in the planner's pool. */
struct export_job {
    struct arena *arena;
    const struct export_config *config;
    const struct compilation *compilation;
    const struct policy *policy;
    struct launch launch; /* the container, in the planner's terms */
    struct roots roots;   /* the home directory, the parameters, and where `at` moves them */
    struct rule_coverage coverage;
    struct output output;
};

enum {
    NOBODY_ID = 65534
};

void export_oci(struct export_job *job);
void export_docker(struct export_job *job);
void export_podman(struct export_job *job);
void export_kubernetes(struct export_job *job);
