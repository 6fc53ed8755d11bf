/* This file builds the JSON values that several reports contain, and prints a finished document. */
#include "compiler/base/json_output.h"

static json_t *one_origin(struct arena *arena, const struct policy *policy, origin_id id)
{
    const struct origin *origin = &policy->origins.items[id];
    return json_pack(
        "{ss ss si ss}", "text",
        id == ORIGIN_BASELINE ? "the baseline" : shown(arena, policy_text(policy, origin->rule)),
        "file", shown(arena, policy_text(policy, origin->file)), "line", (int)origin->line,
        "reason", shown(arena, policy_text(policy, origin->reason)));
}

json_t *origin_json(struct arena *arena, const struct policy *policy, origin_id origin)
{
    json_t *rule = one_origin(arena, policy, origin);
    json_t *chain = json_array();
    while ((origin = policy->origins.items[origin].used_by) != ORIGIN_BASELINE)
        json_array_append_new(chain, one_origin(arena, policy, origin));
    json_object_set_new(rule, "through", chain);
    return rule;
}

json_t *texts_json(struct arena *arena, text_list texts)
{
    json_t *list = json_array();
    FOR_EACH(text, texts)
        json_array_append_new(list, json_string(shown(arena, *text)));
    return list;
}

void print_document(json_t *document, FILE *out)
{
    (void)json_dumpf(document, out, JSON_INDENT(2));
    (void)fputc('\n', out);
    json_decref(document);
}
