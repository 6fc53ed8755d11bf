/*
 * This module loads libarchive, which reads layers, and OpenSSL, whose SHA-256 uses the processor's
 * instructions. Only a pull loads them, since linking them would slow the start of every other
 * command. Call them as `loaded.archive_read_new()`.
 */
#pragma once

#include <archive.h>
#include <archive_entry.h>
#include <openssl/evp.h>

#include "enforcer/lib/formats/image_store.h"

/* clang-format off */
#define ARCHIVE_FUNCTIONS(F) \
    F(archive_entry_filetype) F(archive_entry_hardlink) F(archive_entry_mtime) \
    F(archive_entry_mtime_nsec) F(archive_entry_pathname) F(archive_entry_perm) \
    F(archive_entry_size) F(archive_entry_symlink) F(archive_errno) F(archive_error_string) \
    F(archive_read_data_block) F(archive_read_free) F(archive_read_new) \
    F(archive_read_next_header) F(archive_read_open) F(archive_read_support_filter_gzip) \
    F(archive_read_support_filter_zstd) F(archive_read_support_format_empty) \
    F(archive_read_support_format_raw) F(archive_read_support_format_tar) F(archive_filter_bytes)
#define CRYPTO_FUNCTIONS(F) \
    F(EVP_DigestFinal_ex) F(EVP_DigestInit_ex) F(EVP_DigestUpdate) F(EVP_MD_CTX_free) \
    F(EVP_MD_CTX_new) F(EVP_MD_fetch)
/* clang-format on */

struct loaded {
#define MEMBER(name) __typeof__(name) *name;
    ARCHIVE_FUNCTIONS(MEMBER)
    CRYPTO_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct loaded loaded;

/* Call it before the process is confined. Ends the process if it fails. */
void libraries_load(void);

/* A SHA-256 digest in lower-case hexadecimal, without `sha256:`. */
struct digest {
    char hex[IMAGE_HEX_LENGTH + 1];
};

/* `digest_finish` frees what `digest_start` returns. */
EVP_MD_CTX *digest_start(void);
void digest_add(EVP_MD_CTX *state, const void *bytes, size_t size);
struct digest digest_finish(EVP_MD_CTX *state);
