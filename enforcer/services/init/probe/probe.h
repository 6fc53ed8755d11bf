/*
 * This module answers `ambit-run --probe BUNDLE -- QUESTION...`, which asks the kernel whether it
 * would allow one thing.
 *
 * The process that would have become the command is confined as always. It then makes the attempt
 * in a way that changes no file, runs no program and sends nothing out of the sandbox, and exits.
 * It never has a right that the command would not have had. `ambit test --live` asks these:
 *
 *     read|write|scratch|device|socket PATH DEVICE INODE     the numbers of the host's file
 *     load PATH                  run PATH ARG...     env NAME VALUE
 *     tcp|udp HOST PORT          syscall NUMBER
 */
#pragma once

#include "enforcer/lib/formats/probe_status.h"
#include "enforcer/services/init/init.h"

/* Confines this process, and exits with the answer. */
_Noreturn void probe_answer(const struct sandbox *sandbox, char *const *question, int channel);

/* The probes. Each takes the words after the question's first, and returns a status. */
int probe_read(const struct sandbox *sandbox, char *const *operands);
int probe_write(const struct sandbox *sandbox, char *const *operands);
int probe_device(const struct sandbox *sandbox, char *const *operands);
int probe_socket(const struct sandbox *sandbox, char *const *operands);
int probe_scratch(const struct sandbox *sandbox, char *const *operands);
int probe_load(const struct sandbox *sandbox, char *const *operands);
int probe_run(const struct sandbox *sandbox, char *const *operands);
int probe_tcp(const struct sandbox *sandbox, char *const *operands);
int probe_udp(const struct sandbox *sandbox, char *const *operands);

/* The status for the refusal in errno. */
int probe_refusal(void);
/* Fails on a word that is no decimal number up to `most`. */
uint64_t probe_number(const char *word, uint64_t most);
