/*
 * This file prints a summary as text for a terminal, as Markdown for a pull request, and as JSON
 * for tools.
 */
#include <sodium/utils.h>
#include <string.h>

#include "compiler/base/json_output.h"
#include "compiler/base/text.h"
#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/review/show/summary.h"

enum {
    TITLE_WIDTH = 14,
    LINE_WIDTH = 100
};

static bool is_shown(const struct topic *topic)
{
    return topic->items.count > 0 || topic->absent != NULL;
}

/* The library's reasons are left to `explain` and to JSON: they would fill the screen. */
static const char *own_reason(const struct summary *summary, const struct summary_item *item)
{
    const struct origin *origin = &summary->policy->origins.items[item->origin];
    if (origin_is_standard(summary->policy, item->origin))
        return "";
    return policy_text(summary->policy, origin->reason);
}

/* A list under one reason says it once, after its last item. */
static const char *reason_after(const struct summary *summary, const struct topic *topic,
                                const struct summary_item *item)
{
    if (topic->id == summary->topics[TOPIC_SENDS].id)
        return ""; /* its rules are in other topics too */
    const char *reason = own_reason(summary, item);
    const bool is_last = item + 1 == topic->items.items + topic->items.count;
    return !is_last && strcmp(reason, own_reason(summary, item + 1)) == 0 ? "" : reason;
}

static void print_topic(const struct summary *summary, const struct topic *topic, FILE *out)
{
    struct arena *arena = summary->arena;
    size_t column = TITLE_WIDTH;
    (void)fprintf(out, "%-*s%s", TITLE_WIDTH, topic->title,
                  topic->items.count == 0 ? topic->absent : "");
    FOR_EACH(item, topic->items) {
        const char *reason = reason_after(summary, topic, item);
        const char *text = shown(
            arena, arena_format(arena, *reason != '\0' ? "%s (%s)" : "%s", item->text, reason));
        const bool is_first = item == topic->items.items;
        if (!is_first && column + strlen(", ,") + strlen(text) > LINE_WIDTH) {
            (void)fprintf(out, ",\n%*s", TITLE_WIDTH, "");
            column = TITLE_WIDTH;
        } else if (!is_first) {
            column += (size_t)fprintf(out, ", ");
        }
        column += (size_t)fprintf(out, "%s", text);
    }
    if (topic->remark != NULL && topic->items.count > 0)
        (void)fprintf(out, "\n%*s! %s", TITLE_WIDTH, "", topic->remark);
    (void)fputc('\n', out);
}

/* A module may protect dozens of paths. They allow nothing, so a terminal gets only their number.
 */
static struct topic fold_modules(const struct summary *summary, const struct topic *topic)
{
    const struct origin *origins = summary->policy->origins.items;
    struct topic folded = *topic;
    folded.items.items = NULL;
    folded.items.count = 0;
    FOR_EACH(item, topic->items) {
        struct summary_item entry = *item;
        if (origin_is_standard(summary->policy, item->origin)) {
            const text_id module = origins[item->origin].file;
            const struct summary_item *first = NULL;
            size_t count = 0;
            FOR_EACH(other, topic->items)
                if (origins[other->origin].file == module && count++ == 0)
                    first = other;
            if (first != item)
                continue;
            entry.text = arena_format(summary->arena, "%zu paths of %s", count,
                                      policy_text(summary->policy, module));
        }
        *APPEND(summary->arena, folded.items) = entry;
    }
    return folded;
}

void summary_print_text(const struct summary *summary, FILE *out)
{
    for (enum topic_id id = 0; id < TOPICS; id++) {
        if (id == TOPIC_HIDES || id == TOPIC_PARAMS)
            (void)fputc('\n', out);
        const struct topic topic = id == TOPIC_PROTECTS
                                       ? fold_modules(summary, &summary->topics[id])
                                       : summary->topics[id];
        if (is_shown(&topic))
            print_topic(summary, &topic, out);
    }
}

/* A list and no table, since a `|` would end a cell even inside a code span. */
void summary_print_markdown(const struct summary *summary, FILE *out)
{
    for (const struct topic *topic = summary->topics; topic < summary->topics + TOPICS; topic++) {
        if (!is_shown(topic))
            continue;
        (void)fprintf(out, "- **%s:** %s", topic->title,
                      topic->items.count == 0 ? topic->absent : "");
        FOR_EACH(item, topic->items) {
            const char *reason = reason_after(summary, topic, item);
            (void)fputs(item == topic->items.items ? "" : ", ", out);
            (void)fputs(markdown_code(summary->arena, item->text), out);
            if (*reason != '\0')
                (void)fprintf(out, " because %s", markdown_code(summary->arena, reason));
        }
        if (topic->remark != NULL && topic->items.count > 0)
            (void)fprintf(out, " (%s)", topic->remark);
        (void)fputc('\n', out);
    }
}

static json_t *topic_json(const struct summary *summary, const struct topic *topic)
{
    json_t *items = json_array();
    FOR_EACH(item, topic->items)
        json_array_append_new(
            items, json_pack("{ss sb so}", "text", shown(summary->arena, item->text), "optional",
                             item->optional, "rule",
                             origin_json(summary->arena, summary->policy, item->origin)));
    return json_pack("{ss ss? so}", "title", topic->title, "remark", topic->remark, "items", items);
}

void summary_print_json(const struct summary *summary, FILE *out)
{
    char checksum[2 * BUNDLE_HASH_SIZE + 1];
    json_t *document = json_object();
    if (summary->checksum != NULL)
        json_object_set_new(document, "checksum",
                            json_string(sodium_bin2hex(checksum, sizeof(checksum),
                                                       summary->checksum, BUNDLE_HASH_SIZE)));
    for (const struct topic *topic = summary->topics; topic < summary->topics + TOPICS; topic++)
        json_object_set_new(document, topic->id, topic_json(summary, topic));
    json_object_set_new(json_object_get(document, summary->topics[TOPIC_SENDS].id), "bytes",
                        summary->most_sent >= 0 ? json_integer(summary->most_sent) : json_null());
    print_document(document, out);
}
