/*
 * This module defines the hash chain of a run's audit records. The audit service calls it to write
 * the log and `ambit log --verify` to check it; neither has privilege.
 *
 * A line is BODY `,"hash":"` HASH `"}`, where HASH is SHA-256(the previous HASH, then BODY) in
 * hexadecimal. The first record's previous hash is the empty string.
 */
#pragma once

#include <stddef.h>

#define CHAIN_OPENING "{\"time\":"
#define CHAIN_SEAL ",\"hash\":\""
#define CHAIN_CLOSING "\"}"

enum {
    AUDIT_SCHEMA = 1,
    CHAIN_DIGITS = 64,
    CHAIN_TAIL = sizeof(CHAIN_SEAL CHAIN_CLOSING) - 1 + CHAIN_DIGITS
};

/* `hash` may be `previous`. */
void chain_link(const char *previous, const char *body, size_t size, char hash[CHAIN_DIGITS + 1]);
