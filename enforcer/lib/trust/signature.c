/* This file parses an SSH signature, and verifies an Ed25519 one with libsodium. */
#include "enforcer/lib/trust/signature.h"

#include <sodium/crypto_hash_sha256.h>
#include <sodium/crypto_hash_sha512.h>
#include <sodium/crypto_sign_ed25519.h>
#include <string.h>

#include "enforcer/lib/bundle/rules.h"
#include "enforcer/lib/trust/trust.h"

#define MAGIC "SSHSIG"

enum {
    FORMAT_VERSION = 1
};

enum field {
    FIELD_KEY,
    FIELD_NAMESPACE,
    FIELD_RESERVED,
    FIELD_HASH,
    FIELD_SIGNATURE,
    FIELDS
};

static const struct hash {
    const char *name;
    size_t size;
    int (*digest)(unsigned char *out, const unsigned char *bytes, unsigned long long size);
} hashes[] = {
    {"sha256", crypto_hash_sha256_BYTES, crypto_hash_sha256},
    {"sha512", crypto_hash_sha512_BYTES, crypto_hash_sha512},
};

/* The fields point into `room`. */
static bool read_fields(struct cursor text, uint8_t room[SIGNATURE_MAX_SIZE],
                        struct cursor fields[FIELDS])
{
    if (!cursor_skip(&text, "-----BEGIN SSH SIGNATURE-----"))
        return false;
    struct cursor blob =
        ssh_decode_base64(cursor_until(&text, "-", false), room, SIGNATURE_MAX_SIZE);
    if (!cursor_skip(&text, "----END SSH SIGNATURE-----") || !cursor_skip(&blob, MAGIC))
        return false;
    const uint32_t version = cursor_number(&blob, sizeof(version));
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = cursor_vector(&blob, SSH_LENGTH_SIZE);
    return version == FORMAT_VERSION && cursor_finished(&blob);
}

static uint8_t *put_string(uint8_t *out, const void *bytes, size_t size)
{
    const uint8_t length[] = {0, 0, 0, (uint8_t)size};
    return mempcpy(mempcpy(out, length, sizeof(length)), bytes, size);
}

/* What was signed is rebuilt from constants and the digest, and takes no byte from the file. */
static bool holds(const struct hash *hash, struct cursor message, const uint8_t *signature,
                  const uint8_t *key)
{
    uint8_t digest[crypto_hash_sha512_BYTES];
    uint8_t data[2 * sizeof(digest)];
    hash->digest(digest, message.next, message.left);
    uint8_t *end = mempcpy(data, MAGIC, strlen(MAGIC));
    end = put_string(end, SIGNATURE_NAMESPACE, strlen(SIGNATURE_NAMESPACE));
    end = put_string(end, "", 0);
    end = put_string(end, hash->name, strlen(hash->name));
    end = put_string(end, digest, hash->size);
    return crypto_sign_ed25519_verify_detached(signature, data, (size_t)(end - data), key) == 0;
}

static const char *find_fault(struct cursor armoured, struct cursor message,
                              struct signature_check *check)
{
    uint8_t room[SIGNATURE_MAX_SIZE];
    uint8_t signature[crypto_sign_ed25519_BYTES];
    struct cursor fields[FIELDS];
    if (!read_fields(armoured, room, fields))
        return "it is not a signature as `ssh-keygen -Y sign` writes them";
    if (!cursor_is(fields[FIELD_NAMESPACE], SIGNATURE_NAMESPACE))
        return "it is for another namespace; sign with `-n " SIGNATURE_NAMESPACE "`";
    check->is_ed25519 = ssh_read_ed25519(fields[FIELD_KEY], check->key, KEY_SIZE) &&
                        ssh_read_ed25519(fields[FIELD_SIGNATURE], signature, sizeof(signature));
    for (size_t i = 0; i < COUNT_OF(hashes); i++)
        if (cursor_is(fields[FIELD_HASH], hashes[i].name))
            return !check->is_ed25519 || holds(&hashes[i], message, signature, check->key)
                       ? NULL
                       : "it does not match the bundle; one of them has changed since the signing";
    return "its hash algorithm is neither sha256 nor sha512";
}

struct signature_check signature_verify(struct cursor armoured, struct cursor message)
{
    struct signature_check check = {0};
    check.fault = find_fault(armoured, message, &check);
    return check;
}
