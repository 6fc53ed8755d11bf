/*
 * This header declares the steps that the gate takes before it reads the first hostile byte. Each
 * ends the process if it fails. The gate calls it as it starts, without privilege.
 */
#pragma once

#include "enforcer/services/gate/gate.h"

void start_read_bundle(struct gate *gate);
void start_read_settings(struct gate *gate);
/* For a policy that inspects. Both need the settings' file, which the caller then closes. */
void start_prepare_inspection(const struct gate *gate);
void start_inspection(const struct gate *gate);
/* Also sets how many connections fit beside the given number of sockets. */
void start_raise_descriptor_limit(struct gate *gate, size_t sockets);

/* No debugger, no core file, no new privilege. */
void confine_process(void);
/* Landlock: reading what the host's resolver needs, and nothing else. */
void gate_confine_files(void);
/* seccomp: no program, no process, no write to a file, no listening socket. */
void gate_confine_calls(bool uses_network);
