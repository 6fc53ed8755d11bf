/*
 * This module tells whether the process is in a container, and what each engine must be told before
 * a sandbox can start in one. `ambit doctor` and the service that explains a failure call it.
 */
#pragma once

#include <stdbool.h>

enum container_engine {
    ENGINE_PODMAN,
    ENGINE_DOCKER,
    ENGINE_KUBERNETES,
    ENGINES,
    ENGINE_NONE = ENGINES /* also for an engine that leaves no mark */
};

struct engine_facts {
    const char *name;
    const char *mark;     /* a file that it puts in every container */
    const char *settings; /* that every host needs */
    const char *apparmor; /* one more, where AppArmor confines containers */
    const char *selinux;  /* the same for SELinux */
};

extern const struct engine_facts engine_facts[ENGINES];

enum container_engine engine_around(void);

/*
 * Whether a container may be why a launch fails. One that masks nothing and filters no system call
 * holds back only root. Call it before loading a seccomp filter.
 */
bool container_may_hinder(bool privileged);
