/*
 * This module looks on the host for a command that the sandbox did not find. Init cannot see the
 * host's files, and needs the result to name the rules that are missing.
 */
#pragma once

#include "sdk/c/join/client.h"

/* What a call keeps for that, since its caller may free the command and the sandbox. */
struct wanted_commands {
    char *text;   /* the command's name, or its line for the shell */
    char *search; /* the owner's PATH */
    bool is_line;
};

/* Returns -1 if memory has run out. The result must be freed either way. */
int wanted_commands_keep(struct wanted_commands *wanted, const char *const *arguments,
                         const char *search);
void wanted_commands_free(const struct wanted_commands *wanted);

/* Sends JOIN_ABSENT for each that the host has, and counts those in `answers_due`. Call it once. */
void wanted_commands_ask(const struct wanted_commands *wanted, struct join_client *client);
