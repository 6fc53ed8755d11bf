#include "compiler/base/texts.h"

text_id texts_add(struct arena *arena, struct policy *policy, const char *text)
{
    if (policy->texts.count == 0)
        *APPEND(arena, policy->texts) = '\0';
    if (*text == '\0')
        return 0;

    const text_id id = (text_id)policy->texts.count;
    do {
        *APPEND(arena, policy->texts) = *text;
    } while (*text++ != '\0');
    return id;
}
