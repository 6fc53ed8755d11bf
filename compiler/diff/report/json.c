#include "compiler/diff/report/report.h"

#include "compiler/base/json.h"
#include "enforcer/lib/formats/json.h"

static json_t *json_phrase(phrase words)
{
    json_t *array = json_array();
    FOR_EACH(word, words)
        json_array_append_new(array, json_text(*word));
    return array;
}

static json_t *json_optional(const char *text)
{
    return text != NULL ? json_text(text) : json_null();
}

static json_t *json_finding(const struct comparison *comparison, const struct finding *finding)
{
    const struct witness *witness = &finding->witness;
    return json_pack("{s:s, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "area", finding->area, "subject",
                     json_text(finding->subject), "request",
                     witness->words.count > 0 ? json_phrase(witness->words) : json_null(), "set",
                     json_phrase(witness->sets), "home", json_optional(witness->home), "old",
                     json_rule(&comparison->old->policy, finding->old_rule), "new",
                     json_rule(&comparison->new->policy, finding->new_rule), "note",
                     json_optional(finding->note));
}

void diff_print_json(const struct diff_report *report, FILE *out)
{
    static const char *const answers[] = {
        [DIFF_NO_WIDER] = "no-wider", [DIFF_WIDER] = "wider", [DIFF_UNPROVEN] = "cannot-prove"};
    static const char *const keys[EFFECTS] = {"wider", "unproven", "narrower", "other"};
    const struct comparison *comparison = report->comparison;
    json_t *root = json_pack("{s:s}", "answer", answers[diff_answer(comparison)]);
    for (enum effect effect = 0; effect < EFFECTS; effect++) {
        json_t *list = json_array();
        FOR_EACH(finding, comparison->findings)
            if (finding->effect == effect)
                json_array_append_new(list, json_finding(comparison, finding));
        json_object_set_new(root, keys[effect], list);
    }
    print_document(root, out);
}
