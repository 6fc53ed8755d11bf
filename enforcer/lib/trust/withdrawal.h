/*
 * This module decides whether a bundle has been withdrawn: by its own date, or by a revocation
 * list. Services and `ambit verify` call it, with the caller's rights over files.
 */
#pragma once

#include "enforcer/lib/bundle/bundle.h"
#include "enforcer/lib/formats/cursor.h"
#include "enforcer/lib/trust/verdict.h"

/* In each of these, `name` is the bundle's path, for messages. A granted verdict has no text. */
struct trust_verdict withdrawal_check_date(const struct bundle *bundle, const char *name);
/*
 * Reads the list anew at each call. One malformed line, anywhere, leaves every bundle undecided.
 * `bytes` is the whole bundle, which its reader has accepted.
 */
struct trust_verdict withdrawal_check_file(struct cursor bytes, const char *name,
                                           const char *list_path);
/* The same for a list that has been read. */
struct trust_verdict withdrawal_check_list(struct cursor bytes, const char *name,
                                           const char *list_path, struct cursor list);

/* When the bundle expires, as `2031-01-31T00:00:00Z`, for `free`; or NULL if it never does. */
char *withdrawal_date(const struct bundle *bundle);
