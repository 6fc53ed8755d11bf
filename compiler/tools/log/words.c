/* This file describes the parts of a record in words, and quotes all text that a workload chose. */
#include "compiler/tools/log/words.h"

#include <inttypes.h>
#include <string.h>

#include "compiler/base/text.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:@%,"

const char *words_quoted(struct arena *arena, const char *text)
{
    if (*text != '\0' && text[strspn(text, PLAIN)] == '\0')
        return text;
    struct buffer quoted = {.arena = arena};
    buffer_add(&quoted, "'");
    for (; *text != '\0'; text++)
        buffer_add_bytes(&quoted, *text == '\'' ? "'\\''" : text, *text == '\'' ? 4 : 1);
    buffer_add(&quoted, "'");
    return shown(arena, buffer_text(&quoted));
}

static const char *word_in(struct arena *arena, const struct value *record, const char *key)
{
    return words_quoted(arena, text_in(record, key));
}

const char *words_command(struct arena *arena, const struct value *record, const char *key)
{
    const struct value *words = member_of(record, key);
    if (has_type(record, key, VALUE_ARRAY) && words->extent == 1 &&
        has_text(record, "event", "start"))
        return "(a held sandbox)";
    struct buffer line = {.arena = arena};
    EACH_VALUE(word, words) {
        buffer_add(&line, word == words + 1 ? "" : " ");
        buffer_add(&line, words_quoted(arena, word->text));
    }
    const uint64_t omitted = number_in(record, "omitted_bytes");
    if (omitted > 0)
        buffer_add(&line, arena_format(arena, " (and %" PRIu64 " bytes more)", omitted));
    return buffer_text(&line);
}

static const char *host_in(struct arena *arena, const struct value *record)
{
    if (*text_in(record, "name") != '\0')
        return word_in(arena, record, "name");
    if (strchr(text_in(record, "address"), ':') != NULL)
        return arena_format(arena, "[%s]", word_in(arena, record, "address"));
    return *text_in(record, "address") == '\0' ? "" : word_in(arena, record, "address");
}

const char *words_subject(struct arena *arena, const struct value *record)
{
    static const char *const keys[] = {"file", "path", "name", "limit"};
    const uint64_t port = number_in(record, "port");
    if (has_text(record, "event", "joined"))
        return arena_format(arena, "status %" PRIu64, number_in(record, "status"));
    if (*text_in(record, "method") != '\0')
        return arena_format(
            arena, "%s %s:%" PRIu64 "%s%s%.0" PRIu64, word_in(arena, record, "method"),
            host_in(arena, record), port, word_in(arena, record, "path"),
            number_in(record, "status") > 0 ? ", answered " : "", number_in(record, "status"));
    if (member_of(record, "port") != NULL)
        return arena_format(arena, "%s:%" PRIu64 "%s", host_in(arena, record), port,
                            has_text(record, "protocol", "udp") ? " udp" : "");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (*text_in(record, keys[i]) != '\0')
            return word_in(arena, record, keys[i]);
    if (member_of(record, "number") != NULL)
        return arena_format(arena, "number %" PRIu64, number_in(record, "number"));
    return "(not recorded)";
}

const char *words_reason(struct arena *arena, const struct value *record)
{
    const struct value *rule = member_of(record, "rule");
    const char *cause = shown(arena, text_in(record, "cause"));
    if (*text_in(record, "detail") != '\0')
        cause = arena_format(arena, "%s: %s", cause, shown(arena, text_in(record, "detail")));
    if (number_in(record, "unsent") > 0)
        cause = arena_format(arena, "%s; data that the command had sent was lost", cause);
    if (!has_type(record, "rule", VALUE_OBJECT))
        return strcmp(cause, "no-rule") == 0 ? "no rule allows it" : cause;
    return shown(arena, arena_format(arena, "%s%s`%s` at %s:%" PRIu64, cause,
                                     *cause == '\0' ? "" : ", ", text_in(rule, "text"),
                                     text_in(rule, "file"), number_in(rule, "line")));
}

const char *words_answer(struct arena *arena, const struct value *record)
{
    const char *by = text_in(record, "by");
    return shown(arena, arena_format(arena, "%s%s%s", text_in(record, "answer"),
                                     *by != '\0' ? ", by " : "", by));
}

const char *words_ending(struct arena *arena, const struct value *record)
{
    const uint64_t status = number_in(record, "status");
    if (has_text(record, "cause", "abandoned"))
        return "ambit-run went away without a status";
    if (has_text(record, "cause", "limit"))
        return arena_format(arena, "status %" PRIu64 ", at its limit on %s", status,
                            word_in(arena, record, "limit"));
    return arena_format(arena, "status %" PRIu64 "%s", status,
                        has_text(record, "cause", "failure") ? ", since Ambit failed" : "");
}

const char *words_amount(struct arena *arena, enum quantity_kind kind, uint64_t value)
{
    static const struct unit {
        uint64_t size;
        const char *name;
    } sizes[] = {{1 << 30, "GiB"}, {1 << 20, "MiB"}, {1 << 10, "KiB"}, {1, "B"}},
      times[] = {{3600000, "h"}, {60000, "min"}, {1000, "s"}, {1, "ms"}};
    if (kind == QUANTITY_COUNT)
        return arena_format(arena, "%" PRIu64, value);
    if (kind == QUANTITY_CORES)
        return arena_format(arena, "%.2f cores", (double)value / 1000);
    const struct unit *unit = kind == QUANTITY_DURATION ? times : sizes;
    while (unit->size > 1 && value < unit->size)
        unit++;
    return arena_format(arena, "%.*f%s%s", value % unit->size != 0,
                        (double)value / (double)unit->size, unit->name,
                        kind == QUANTITY_BYTE_RATE ? "/s" : "");
}

static const char *details_of(struct arena *arena, const struct value *record)
{
    if (has_text(record, "event", "start"))
        return words_command(arena, record, "command");
    if (has_text(record, "event", "exit"))
        return words_ending(arena, record);
    if (has_text(record, "event", "refused"))
        return shown(arena, text_in(record, "reason"));
    if (has_text(record, "event", "joined"))
        return arena_format(arena, "pid %" PRIu64 ", %s", number_in(record, "pid"),
                            words_subject(arena, record));
    if (has_text(record, "event", "lost"))
        return "events";
    const char *subject = words_subject(arena, record);
    if (member_of(record, "arguments") != NULL)
        return arena_format(arena, "%s: %s", subject, words_command(arena, record, "arguments"));
    if (has_text(record, "event", "close"))
        return arena_format(arena, "%s, sent %s, received %s", subject,
                            words_amount(arena, QUANTITY_BYTES, number_in(record, "sent")),
                            words_amount(arena, QUANTITY_BYTES, number_in(record, "received")));
    if (*text_in(record, "claimed") != '\0')
        return arena_format(arena, "%s, asking for %s", subject, word_in(arena, record, "claimed"));
    if (*text_in(record, "process") != '\0')
        return arena_format(arena, "%s, by %s", subject, word_in(arena, record, "process"));
    return subject;
}

const char *words_action(struct arena *arena, const struct value *record)
{
    struct buffer line = {.arena = arena};
    buffer_add(&line, arena_format(arena, "%-5s %-7s %s", shown(arena, text_in(record, "verdict")),
                                   word_in(arena, record, "event"), details_of(arena, record)));
    if (number_in(record, "count") > 0)
        buffer_add(&line, arena_format(arena, " (%" PRIu64 " times)", number_in(record, "count")));
    if (has_text(record, "event", "answer"))
        buffer_add(&line, arena_format(arena, " (%s)", words_answer(arena, record)));
    const bool has_reason =
        has_text(record, "event", "limit") || has_text(record, "verdict", "ask") ||
        (*text_in(record, "verdict") != '\0' && *text_in(record, "cause") != '\0');
    if (has_reason)
        buffer_add(&line, arena_format(arena, " (%s)", words_reason(arena, record)));
    return buffer_text(&line);
}

const char *words_record(struct arena *arena, const struct value *record)
{
    return arena_format(arena, "%s %.8s %s", word_in(arena, record, "time"), text_in(record, "run"),
                        words_action(arena, record));
}

const char *words_labels(struct arena *arena, const struct value *record)
{
    struct buffer line = {.arena = arena};
    EACH_VALUE(label, member_of(record, "labels")) {
        buffer_add(&line, line.bytes.count == 0 ? "" : " ");
        buffer_add(&line,
                   words_quoted(arena, arena_format(arena, "%s=%s", label->key, label->text)));
    }
    return buffer_text(&line);
}
