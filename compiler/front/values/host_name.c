/*
 * This file checks host names and converts them to ASCII with libidn2, and classifies suffixes with
 * libpsl.
 */
#include "compiler/front/values/host_name.h"

#include <ctype.h>
#include <idn2.h>
#include <libpsl.h>
#include <string.h>

#include "compiler/base/text.h"
#include "enforcer/lib/base/printable.h"

enum {
    MAX_NAME = 253,
    MAX_LABEL = 63,
    GREEK_FIRST = 0x370,
    CYRILLIC_LAST = 0x52f,
};

/* Greek and Cyrillic have letters that look exactly like Latin ones. */
static bool mixes_scripts(const char *text)
{
    bool latin = false;
    bool lookalike = false;
    while (*text != '\0' && !(latin && lookalike)) {
        uint32_t character = 0;
        const size_t length = utf8_decode(text, &character);
        if (character == '.')
            latin = lookalike = false;
        latin |= length == 1 && isalpha((int)character);
        lookalike |= character >= GREEK_FIRST && character <= CYRILLIC_LAST;
        text += length > 0 ? length : 1;
    }
    return latin && lookalike;
}

static bool needs_idna(const char *name)
{
    for (const char *next = name; *next != '\0'; next++)
        if (!isascii(*next))
            return true;
    return strstr(name, "xn--") != NULL;
}

/*
 * A bundle must not depend on the host's libidn2. The capital sharp s is the one character whose
 * mapping Unicode has changed, in 15.1, from "ss" to the small sharp s. It keeps the earlier one.
 */
static const char *with_fixed_mappings(struct arena *arena, const char *text)
{
    static const char sharp_s[] = "\u1e9e";
    for (const char *at; (at = strstr(text, sharp_s)) != NULL;)
        text = arena_format(arena, "%.*sss%s", (int)(at - text), text, at + strlen(sharp_s));
    return text;
}

static const struct problem *to_ascii(struct arena *arena, const char *text, char **name)
{
    uint8_t *ascii = NULL;
    const int status = idn2_lookup_u8((const uint8_t *)with_fixed_mappings(arena, text), &ascii,
                                      IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (status != IDN2_OK)
        return problem_new(arena, NULL, "`%s` is not a valid international name: %s", text,
                           idn2_strerror(status));
    *name = lower_case(arena, (const char *)ascii);
    idn2_free(ascii);
    if (mixes_scripts(text))
        return problem_new(arena, arena_format(arena, "if it is meant, write `%s`", *name),
                           "`%s` mixes Latin letters with Greek or Cyrillic ones that look alike",
                           text);
    return NULL;
}

static const struct problem *check_label(struct arena *arena, const char *name, const char *label,
                                         size_t length)
{
    if (length == 0)
        return problem_new(arena, name[0] == '.' ? "`*.NAME` covers the names beneath NAME" : NULL,
                           "the host name `%s` has an empty label", name);
    if (length > MAX_LABEL)
        return problem_new(arena, NULL, "a label of a host name has at most %d bytes", MAX_LABEL);
    if (label[0] == '-' || label[length - 1] == '-')
        return problem_new(arena, NULL, "a label of `%s` starts or ends with `-`", name);
    const bool numeric = strspn(label, "0123456789") == length || has_prefix(label, "0x");
    if (label[length] == '\0' && numeric)
        return problem_new(arena, "an IPv4 address is four decimal numbers, with no leading zeros",
                           "`%s` is neither an address nor a host name", name);
    return NULL;
}

const struct problem *host_name_parse(struct arena *arena, const char *text, const char **name)
{
    char *ascii = lower_case(arena, text);
    const struct problem *problem = needs_idna(ascii) ? to_ascii(arena, text, &ascii) : NULL;
    if (problem != NULL)
        return problem;
    if (has_suffix(ascii, "."))
        ascii[strlen(ascii) - 1] = '\0';
    *name = ascii;

    const size_t valid = strspn(ascii, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    if (ascii[valid] == '*')
        return problem_new(arena, "write `*.NAME`, which covers every name beneath NAME",
                           "a wildcard must be the whole first label of a name");
    if (ascii[valid] != '\0')
        return problem_new(arena, NULL, "a host name cannot hold `%c`", ascii[valid]);
    if (valid == 0 || valid > MAX_NAME)
        return problem_new(arena, NULL, "a host name has 1 to %d bytes", MAX_NAME);
    for (const char *label = ascii;; label += strcspn(label, ".") + 1) {
        problem = check_label(arena, ascii, label, strcspn(label, "."));
        if (problem != NULL || strchr(label, '.') == NULL)
            return problem;
    }
}

enum suffix_kind host_name_suffix(const char *name)
{
    if (psl_is_public_suffix2(psl_builtin(), name, PSL_TYPE_ICANN))
        return SUFFIX_PUBLIC;
    return psl_is_public_suffix2(psl_builtin(), name, PSL_TYPE_ANY) ? SUFFIX_SHARED : SUFFIX_OWNED;
}
