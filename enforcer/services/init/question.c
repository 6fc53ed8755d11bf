#include "enforcer/services/init/question.h"

#include <sys/mman.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/json.h"

int question_write(const struct policy *policy, const struct start *start)
{
    json_t *arguments = json_array();
    for (const char *const *argument = start->arguments; *argument != NULL; argument++)
        json_array_append_new(arguments, json_text(*argument));
    json_t *request =
        json_pack("{s:o, s:o, s:o, s:i, s:o}", "file", json_text(start->file), "arguments",
                  arguments, "directory", json_text(start->directory), "pid", start->pid, "rule",
                  json_rule(policy, start->encounter.question->origin));
    const int file = must(memfd_create("request", MFD_CLOEXEC), "make the approver's request");
    must(json_write_line(file, request), "write the approver's request");
    must(lseek(file, 0, SEEK_SET), "rewind the approver's request");
    return file;
}
