/*
 * This file checks what the guest says. A guest whose kernel was taken over can tell any lie about
 * the rules that the guest keeps. It must not be able to speak for the gate, the git service or
 * the clocks, so it may send only the events that its init could.
 */
#include "enforcer/services/vm/host/guest_checks.h"

#include <string.h>

#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/formats/json.h"

#define OF(cause) (1U << CAUSE_##cause)
_Static_assert(CAUSE_KINDS <= 32, "the causes are kept as a set of bits");

/* The causes that each kind of event may have. */
static const uint32_t allowed_causes[EVENT_KINDS] = {
    [EVENT_RUN] = OF(NONE) | OF(NO_RULE) | OF(DENIED) | OF(GUARD) | OF(UNREADABLE) |
                  OF(INTERPRETER) | OF(BUDGET) | OF(UNSEEN) | OF(DECLINED) | OF(UNANSWERED) |
                  OF(FOREIGN_ABI),
    [EVENT_LOOKUP] = OF(NO_RULE),
    [EVENT_CONNECT] = OF(NO_RULE) | OF(DENIED),
    [EVENT_READ] = OF(NONE) | OF(NO_RULE) | OF(DENIED),
    [EVENT_WRITE] = OF(NONE) | OF(NO_RULE) | OF(DENIED) | OF(SETID),
    [EVENT_SYSCALL] = OF(NO_RULE) | OF(DENIED) | OF(ARGUMENTS),
    [EVENT_JOINED] = OF(NONE),
};

static bool is_in_bounds(const struct policy *policy, const struct event *event)
{
    return event->kind < EVENT_KINDS && event->cause < CAUSE_KINDS &&
           event->origin < policy->origins.count && event->pid >= 0 && event->count <= INT32_MAX &&
           (event->sent | event->received | event->unsent) == 0;
}

bool guest_may_report(const struct policy *policy, const struct event *event)
{
    return is_in_bounds(policy, event) && (allowed_causes[event->kind] & 1U << event->cause);
}

static bool asks_about_commands(const struct policy *policy, origin_id origin)
{
    const struct setting *any = policy_setting(policy, SETTING_RUN_ANY_ASKS);
    FOR_EACH(guard, policy->guards)
        if (guard->origin == origin && guard->kind == GUARD_ASK)
            return true;
    FOR_EACH(rule, policy->paths)
        if (rule->origin == origin && (rule->flags & RULE_ASK))
            return true;
    return any != NULL && any->origin == origin;
}

static bool is_event(const struct policy *policy, const struct frame *frame, const char *payload)
{
    struct event event;
    if (frame->size < sizeof(event) || frame->size - sizeof(event) > EVENT_TEXT_MAX)
        return false;
    memcpy(&event, payload, sizeof(event));
    if (frame->kind != FRAME_QUESTION)
        return guest_may_report(policy, &event);
    return is_in_bounds(policy, &event) && event.kind == EVENT_RUN && event.cause == CAUSE_ASKED &&
           asks_about_commands(policy, event.origin);
}

static bool is_new_channel(const struct link *link, uint32_t id)
{
    return (id & ID_OF_GUEST) && link_find(link, id) == NULL;
}

const char *guest_frame_check(const struct policy *policy, const struct link *link,
                              const struct frame *frame, const char *payload)
{
    const uint32_t value = (uint32_t)frame->value;
    switch (frame->kind) {
    case FRAME_LOOKUP:
    case FRAME_READY:
    case FRAME_FAILED:
    case FRAME_NOTICE:
    case FRAME_STOPPED:
        return NULL;
    case FRAME_EXITED:
        return value <= UINT8_MAX ? NULL : "a status that no command can have";
    case FRAME_EVENT:
        return is_event(policy, frame, payload) ? NULL : "an event that is not its to send";
    case FRAME_QUESTION:
        return is_event(policy, frame, payload) && is_new_channel(link, frame->id)
                   ? NULL
                   : "a malformed question";
    case FRAME_DIAL:
        return frame->size == sizeof(struct address) && value <= UINT16_MAX &&
                       is_new_channel(link, frame->id)
                   ? NULL
                   : "a malformed connection";
    case FRAME_LIMIT:
        return value == LIMIT_MEMORY || (value == LIMIT_PROCESSES && policy_limit(policy, value))
                   ? NULL
                   : "a limit that it does not keep";
    default:
        return "a frame that only the host may send";
    }
}

void guest_event(const struct frame *frame, const char *payload, struct packet *packet)
{
    memcpy(&packet->event, payload, sizeof(packet->event));
    packet->event.from_guest = true;
    packet->size = frame->size - sizeof(packet->event);
    memcpy(packet->text, payload + sizeof(packet->event), packet->size);
    packet->text[packet->size] = '\0';
}

/* An honest guest has escaped its texts already, so one that `printable` would change is a lie. */
static bool is_printable(const json_t *value)
{
    const char *text = json_string_value(value);
    if (text == NULL)
        return false;
    const size_t size = strlen(text) + sizeof("\\xNN");
    FREEING char *const safe = allocate(size);
    return strcmp(printable(text, safe, size), text) == 0;
}

json_t *guest_request(const struct policy *policy, const struct event *question,
                      const struct queue *attachment)
{
    json_t *given = json_loadb((const char *)attachment->bytes, attachment->size, 0, NULL);
    json_t *file = json_object_get(given, "file");
    json_t *arguments = json_object_get(given, "arguments");
    json_t *directory = json_object_get(given, "directory");
    bool is_sound = is_printable(file) && is_printable(directory) && json_is_array(arguments);
    for (size_t i = 0; i < json_array_size(arguments); i++)
        is_sound = is_sound && is_printable(json_array_get(arguments, i));
    json_t *request =
        !is_sound ? NULL
                  : json_pack("{s:O, s:O, s:O, s:i, s:o, s:s}", "file", file, "arguments",
                              arguments, "directory", directory, "pid", question->pid, "rule",
                              json_rule(policy, question->origin), "source", "guest");
    json_decref(given);
    return request;
}
