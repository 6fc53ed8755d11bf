/*
 * This module words the rules for a command that the host has and the sandbox lacks. Init cannot
 * see the host's files, so libambit looks the command up, and sends JOIN_ABSENT. Init calls it with
 * the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"
#include "sdk/c/join/message.h"

/* Always answers with one JOIN_REFUSAL, whose line is empty if the policy is not the cause. */
void absent_command_answer(const struct sandbox *sandbox, int channel,
                           const struct join_message *question);
