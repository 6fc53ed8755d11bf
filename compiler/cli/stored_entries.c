/* This file reads the options of `ambit images` and `ambit kept`, and looks at their entries. */
#include "compiler/cli/stored_entries.h"

#include <errno.h>
#include <sys/file.h>

bool entries_read_options(const struct invocation *call, const char *folder_option,
                          const char *operands, struct entries_config *config)
{
    const struct option options[] = {{folder_option, required_argument, NULL, 's'},
                                     {"delete", no_argument, NULL, 'd'},
                                     {"json", no_argument, NULL, 'j'},
                                     {0}};
    *config = (struct entries_config){0};
    for (int option; (option = command_option(call, "", options)) != OPTIONS_END;) {
        if (option == OPTION_REFUSED)
            return false;
        config->folder = option == 's' ? optarg : config->folder;
        config->deletes |= option == 'd';
        config->as_json |= option == 'j';
    }

    if (config->deletes && config->as_json)
        command_misused(call, "choose `--delete` or `--json`");
    else if (config->deletes && optind == call->argc)
        command_misused(call, "name what to delete, as `ambit %s` lists it", call->command->name);
    else if (!config->deletes && optind < call->argc)
        command_misused(call, "only `--delete` takes %s", operands);
    else
        return true;
    return false;
}

bool entry_is_in_use(int directory)
{
    const bool in_use = flock(directory, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    (void)flock(directory, LOCK_UN);
    return in_use;
}

const char *entry_text(const json_t *description, const char *key)
{
    const char *text = json_string_value(json_object_get(description, key));
    return text != NULL ? text : "";
}
