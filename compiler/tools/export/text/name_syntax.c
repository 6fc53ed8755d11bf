/* This file checks the syntax of DNS names and labels, and of image references. */
#include "compiler/tools/export/text/name_syntax.h"

#include <string.h>

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define LETTERS_AND_DIGITS LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    LONGEST_LABEL = 63,
    LONGEST_NAME = 253
};

bool is_dns_name(const char *text)
{
    if (strlen(text) > LONGEST_NAME)
        return false;
    for (;; text++) {
        const size_t length = strspn(text, LOWER_CASE_AND_DIGITS "-");
        if (length == 0 || text[0] == '-' || text[length - 1] == '-')
            return false;
        text += length;
        if (*text != '.')
            return *text == '\0';
    }
}

bool is_dns_label(const char *text)
{
    return is_dns_name(text) && strchr(text, '.') == NULL && strlen(text) <= LONGEST_LABEL;
}

bool is_reference(const char *text)
{
    return strspn(text, LETTERS_AND_DIGITS) > 0 &&
           text[strspn(text, LETTERS_AND_DIGITS "._-/:@")] == '\0';
}
