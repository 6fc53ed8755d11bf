/*
 * This header declares the entry point of each service, and the steps that several of them share.
 * Each service has the rights that the table in core/services.c gives it.
 */
#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/bundle/rules.h"

/* `channel` leads to the supervisor. The result is the exit status. */
typedef int service_function(struct launch *launch, int channel);

service_function audit_serve, verify_serve, prepare_serve, certify_serve, hold_serve, plan_serve,
    init_serve, cleanup_serve, monitor_serve, gate_serve, join_serve, help_serve, report_serve,
    git_serve, keep_serve;

/* Words a failure of the core's, whose reason was `error`, and exits with the status for failure.
 */
_Noreturn void explain_serve(bool privileged, int error, const char *message);

/* Runs the inner init or a session leader, inside gVisor, if the first argument names one. */
void gvisor_serve_if_named(char *const *arguments);

/* Has the kernel kill this process when the supervisor ends, and exits if it already has. */
void service_end_with_supervisor(int channel);

/* Sends the supervisor a descriptor for one of the slots that this service may fill. */
void service_fill_slot(int channel, enum slot slot, int descriptor);

/* `root`, `sudo` or `rootless`. */
const char *service_launch_mode(const struct launch *launch);

/* The permitted set, with a bit for each capability. */
uint64_t service_capabilities(void);

/*
 * Whether no file's mode stops this process, as when root is the caller. Such a service never calls
 * chmod, which Landlock could not keep to the run's own files.
 */
bool service_passes_modes(void);

/* Gives up every capability but the `kept` ones, and reads that back. */
void service_drop_capabilities(uint64_t kept);
