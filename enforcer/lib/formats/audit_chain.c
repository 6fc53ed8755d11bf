/*
 * This file computes one link of the audit log's hash chain. The audit service calls it to write
 * the log and `ambit log --verify` to check it; neither has privilege.
 */
#include "enforcer/lib/formats/audit_chain.h"

#include <sodium/crypto_hash_sha256.h>
#include <sodium/utils.h>
#include <string.h>

void chain_link(const char *previous, const char *body, size_t size, char hash[CHAIN_DIGITS + 1])
{
    crypto_hash_sha256_state state;
    unsigned char digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, (const unsigned char *)previous, strlen(previous));
    crypto_hash_sha256_update(&state, (const unsigned char *)body, size);
    crypto_hash_sha256_final(&state, digest);
    sodium_bin2hex(hash, CHAIN_DIGITS + 1, digest, sizeof(digest));
}
