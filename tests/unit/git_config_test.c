/* The parser of git's settings, against git itself on generated texts. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "enforcer/lib/formats/git/config.h"

enum {
    TEXTS = 600
};

/* Git's releases differ in how they keep a tab between words, so values have only spaces. */
static const char *const pieces[] = {
    "[core]\n",
    "[a \"B\"]",
    "[A.b.C]",
    "[x \"q\\\"\\n\"]\n",
    "[ \"s\"]",
    "[",
    "]",
    "[a  \"b\" ]",
    "\n\tkey = ",
    "\nName=",
    "\nflag\n",
    "\nk-1 ",
    "v",
    "two  words",
    " ",
    "\"",
    "\"in; quotes\"",
    "\\\n",
    "\\\r\n",
    "\\n",
    "\\\\",
    "\\q",
    "#",
    ";",
    "\n",
    "\r\n",
    "=",
    "1",
    "\xc3\xa4",
    "\n[b]x=y\n",
    "\n[c]\nz = 1\n",
    "\nk = v\n",
};

static void list_by_git(const char *text, FILE *out)
{
    CLOSING const int file = memfd_create("settings", 0);
    assert_int_equal(write_all(file, text, strlen(text)), 0);
    FREEING char *const command = format_text("git config -z -l -f /dev/fd/%d 2> /dev/null", file);
    FILE *git = popen(command, "r"); /* NOLINT(cert-env33-c) */
    size_t size = 0;
    FREEING char *const listing = read_all(fileno(git), 1 << 20, &size);
    if (pclose(git) == 0)
        (void)fwrite(listing, 1, size, out);
    else
        (void)fputs("refused", out);
}

/* Returns how many settings there were. */
static size_t list_by_parser(const char *text, FILE *out)
{
    git_settings settings = {0};
    const bool whole = git_config_parse(text, strlen(text), &settings) == 0;
    const size_t count = whole ? settings.count : 0;
    for (const struct git_setting *at = settings.items; at != settings.items + count; at++) {
        const bool has_heading = *at->section != '\0' || at->subsection != NULL;
        (void)fprintf(out, "%s%s%s%s%s%s%s%c", at->section, at->subsection != NULL ? "." : "",
                      at->subsection != NULL ? at->subsection : "", has_heading ? "." : "",
                      at->name, at->value != NULL ? "\n" : "", at->value != NULL ? at->value : "",
                      '\0');
    }
    (void)fputs(whole ? "" : "refused", out);
    git_config_free(&settings);
    return count;
}

static void it_reads_what_git_reads(void **state)
{
    unsigned seed = 1;
    size_t settings = 0;
    (void)state;
    for (size_t i = 0; i < TEXTS; i++) {
        char text[512] = "";
        char listings[2][2048] = {""};
        char *end = stpcpy(text, i % 9 == 0 ? "\xef\xbb\xbf[s]\nk=" : i % 3 != 0 ? "[s]\nk=" : "");
        for (int left = rand_r(&seed) % 10; left > 0; left--)
            end = stpcpy(end, pieces[(size_t)rand_r(&seed) % COUNT_OF(pieces)]);
        FILE *ours = fmemopen(listings[0], sizeof(listings[0]), "w");
        FILE *theirs = fmemopen(listings[1], sizeof(listings[1]), "w");
        settings += list_by_parser(text, ours);
        list_by_git(text, theirs);
        assert_int_equal(fclose(ours) | fclose(theirs), 0);
        if (memcmp(listings[0], listings[1], sizeof(listings[0])) != 0)
            fail_msg("git reads this text in another way: %s", text);
    }
    assert_true(settings > TEXTS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_reads_what_git_reads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
