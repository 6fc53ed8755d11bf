/* A name in a git directory, a NUL, and what a workload wrote into a file of that name. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/services/git/checks/contents.h"

#define ROOT "/nonexistent/.git"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* Each setting must read the same after it has been printed. */
static void print_and_parse_again(const char *text, size_t size)
{
    git_settings settings = {0};
    git_settings again = {0};
    FREEING char *printed = NULL;
    size_t length = 0;
    bool printable = git_config_parse(text, size, &settings) == 0;
    FILE *stream = open_memstream(&printed, &length);
    FOR_EACH(setting, settings) {
        printable &= *setting->section != '\0';
        git_setting_print(stream, setting);
    }
    assert(fclose(stream) == 0);
    if (printable) {
        assert(git_config_parse(printed, length, &again) == 0 && again.count == settings.count);
        for (size_t i = 0; i < again.count; i++)
            assert(same_text(again.items[i].value, settings.items[i].value) &&
                   same_text(again.items[i].subsection, settings.items[i].subsection));
    }
    git_config_free(&settings);
    git_config_free(&again);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct view view;
    const size_t length = strnlen((const char *)bytes, size);
    FREEING char *const path = format_text(ROOT "/%.*s", (int)length, (const char *)bytes);
    const char *name = path + strlen(ROOT "/");
    struct git_file file = {.path = path, .name = git_name_of(name, false)};
    (void)git_name_of(name, true);
    (void)git_name_in_work_tree(name, false);
    if (length == size || !git_class_is_checked(file.name.class))
        return 0;
    file.size = size - length - 1;
    file.text = memcpy(allocate(file.size + 1), bytes + length + 1, file.size);
    print_and_parse_again(file.text, file.size);
    free(contents_check(&(struct git_context){&view, ROOT, size % 2 == 0}, &file));
    free(file.text);
    return 0;
}
