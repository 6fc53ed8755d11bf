/*
 * This file maps each kind of record to a class and an activity of OCSF. The whole record goes
 * along as `unmapped`, so nothing is lost.
 */
#include "compiler/tools/log/ocsf.h"

#include <inttypes.h>
#include <time.h>

#include "compiler/front/values/path_syntax.h"
#include "compiler/tools/log/words.h"

#define OCSF_VERSION "1.4.0"

enum {
    CLASS_BASE = 0,
    CLASS_FILE = 1001,
    CLASS_KERNEL = 1003,
    CLASS_PROCESS = 1007,
    CLASS_NETWORK = 4001,
    CLASS_HTTP = 4002,
    CLASS_DNS = 4003,
    OTHER = 99, /* in any enumeration */
    ACTIVITY_REFUSE = 5,
    KERNEL_SYSTEM_CALL = 2,
    SEVERITY_INFORMATIONAL = 1,
    SEVERITY_LOW = 2
};

struct conversion {
    struct arena arena;
    const struct value *record;
    json_t *event;
    int activity;
};

static const char *text_or_null(const struct value *record, const char *key)
{
    return *text_in(record, key) == '\0' ? NULL : text_in(record, key);
}

static json_t *number_or_null(const struct value *record, const char *key)
{
    return has_type(record, key, VALUE_INTEGER) ? json_integer((json_int_t)number_in(record, key))
                                                : NULL;
}

/* jansson sets nothing for NULL. */
static void put(const struct conversion *conversion, const char *key, json_t *value)
{
    json_object_set_new(conversion->event, key, value);
}

static json_t *file_at(const char *path)
{
    return json_pack("{s:s, s:s, s:i}", "name", path_last_component(path), "path", path, "type_id",
                     0);
}

/* A pid is the sandbox's own, so the run's id goes before it. */
static void add_process(struct conversion *conversion)
{
    const struct value *record = conversion->record;
    const char *words = member_of(record, "command") != NULL ? "command" : "arguments";
    const char *file = text_or_null(record, "file");
    const char *uid = text_in(record, "run");
    if (member_of(record, "pid") != NULL)
        uid = arena_format(&conversion->arena, "%s/%" PRIu64, uid, number_in(record, "pid"));
    put(conversion, "process",
        json_pack("{s:s, s:o*, s:o*, s:s*}", "uid", uid, "pid", number_or_null(record, "pid"),
                  "file", file == NULL ? NULL : file_at(file), "cmd_line",
                  member_of(record, words) == NULL
                      ? text_or_null(record, "program")
                      : words_command(&conversion->arena, record, words)));
    put(conversion, "exit_code", number_or_null(record, "status"));
}

static void add_file(struct conversion *conversion)
{
    put(conversion, "file", file_at(text_in(conversion->record, "path")));
}

static void add_kernel(struct conversion *conversion)
{
    put(conversion, "kernel",
        json_pack("{s:s, s:i}", "name", words_subject(&conversion->arena, conversion->record),
                  "type_id", KERNEL_SYSTEM_CALL));
}

/* An endpoint must have a name or an address. */
static void add_endpoint(struct conversion *conversion)
{
    const struct value *record = conversion->record;
    const char *name = text_or_null(record, "name");
    const char *address = text_or_null(record, "address");
    put(conversion, "dst_endpoint",
        json_pack("{s:s*, s:s*, s:s*, s:o*}", "hostname", name, "ip", address, "name",
                  name == NULL && address == NULL ? "unknown" : NULL, "port",
                  number_or_null(record, "port")));
}

static void add_connection(struct conversion *conversion)
{
    const struct value *record = conversion->record;
    add_endpoint(conversion);
    put(conversion, "connection_info",
        json_pack("{s:i, s:s}", "direction_id", has_text(record, "event", "listen") ? 1 : 2,
                  "protocol_name", has_text(record, "protocol", "udp") ? "udp" : "tcp"));
    if (has_text(record, "verdict", "deny"))
        conversion->activity = ACTIVITY_REFUSE;
    if (has_text(record, "event", "close"))
        put(conversion, "traffic",
            json_pack("{s:o*, s:o*}", "bytes_out", number_or_null(record, "sent"), "bytes_in",
                      number_or_null(record, "received")));
}

static void add_query(struct conversion *conversion)
{
    put(conversion, "query", json_pack("{s:s}", "hostname", text_in(conversion->record, "name")));
    put(conversion, "dst_endpoint", json_pack("{s:s}", "name", "Ambit's gate"));
}

static void add_http(struct conversion *conversion)
{
    static const char *const methods[] = {"CONNECT", "DELETE", "GET", "HEAD",
                                          "OPTIONS", "POST",   "PUT", "TRACE"};
    const struct value *record = conversion->record;
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (has_text(record, "method", methods[i]))
            conversion->activity = (int)i + 1;
    add_endpoint(conversion);
    put(conversion, "http_request",
        json_pack("{s:s*, s:{s:s, s:s*, s:o*, s:s}}", "http_method",
                  conversion->activity == OTHER ? NULL : text_in(record, "method"), "url", "scheme",
                  "https", "hostname", text_or_null(record, "name"), "port",
                  number_or_null(record, "port"), "path", text_in(record, "path")));
    if (has_text(record, "event", "response"))
        put(conversion, "http_response",
            json_pack("{s:I}", "code", (json_int_t)number_in(record, "status")));
}

/* The activities are Launch and Terminate; Read and Update; Invoke; Open and Close; Query. */
static const struct mapping {
    const char *event;
    int class;
    int activity;
    void (*add)(struct conversion *conversion);
} mappings[] = {
    {"start", CLASS_PROCESS, 1, add_process},
    {"refused", CLASS_PROCESS, 1, add_process},
    {"run", CLASS_PROCESS, 1, add_process},
    {"joined", CLASS_PROCESS, 2, add_process},
    {"exit", CLASS_PROCESS, 2, add_process},
    {"read", CLASS_FILE, 2, add_file},
    {"write", CLASS_FILE, 3, add_file},
    {"syscall", CLASS_KERNEL, 4, add_kernel},
    {"connect", CLASS_NETWORK, 1, add_connection},
    {"listen", CLASS_NETWORK, 1, add_connection},
    {"close", CLASS_NETWORK, 2, add_connection},
    {"lookup", CLASS_DNS, 1, add_query},
    {"request", CLASS_HTTP, OTHER, add_http},
    {"response", CLASS_HTTP, OTHER, add_http},
    {NULL, CLASS_BASE, OTHER, NULL},
};

/* A question is no activity yet: a record of the decision follows its answer. */
static const struct mapping *mapping_of(const struct value *record)
{
    const struct mapping *mapping = mappings;
    while (mapping->event != NULL &&
           (!has_text(record, "event", mapping->event) || has_text(record, "verdict", "ask")))
        mapping++;
    return mapping;
}

static json_int_t milliseconds_of(const char *time)
{
    struct tm parts = {0};
    const char *rest = strptime(time, "%Y-%m-%dT%T.", &parts);
    json_int_t total = rest == NULL ? 0 : timegm(&parts);
    for (int i = 0; i < 3 && rest != NULL; i++)
        total = 10 * total + (*rest >= '0' && *rest <= '9' ? *rest++ - '0' : 0);
    return total;
}

static json_t *metadata_of(const struct value *record)
{
    json_t *labels = json_array();
    EACH_VALUE(label, member_of(record, "labels"))
        json_array_append_new(labels, json_sprintf("%s=%s", label->key, label->text));
    return json_pack("{s:s, s:{s:s, s:s}, s:[s, s], s:s, s:I, s:s, s:s*, s:o}", "version",
                     OCSF_VERSION, "product", "name", "Ambit", "vendor_name", "Ambit", "profiles",
                     "host", "security_control", "correlation_uid", text_in(record, "run"),
                     "sequence", (json_int_t)number_in(record, "seq"), "event_code",
                     text_in(record, "event"), "uid", text_or_null(record, "hash"), "labels",
                     labels);
}

/* The actor is the run, and the user who launched it if the record tells. */
static json_t *context_of(const struct value *record)
{
    const char *host = text_or_null(record, "host");
    json_t *user = NULL;
    if (has_type(record, "caller_uid", VALUE_INTEGER))
        user = json_pack("{s:o}", "uid", json_sprintf("%" PRIu64, number_in(record, "caller_uid")));
    return json_pack("{s:{s:s, s:i}, s:{s:{s:s}, s:o*}}", "device",
                     host == NULL ? "name" : "hostname", host == NULL ? "unknown" : host, "type_id",
                     0, "actor", "session", "uid", text_in(record, "run"), "user", user);
}

void ocsf_remember(json_t *runs, const struct value *record)
{
    if (has_text(record, "event", "start"))
        json_object_set_new(runs, text_in(record, "run"), context_of(record));
    else if (has_text(record, "event", "exit"))
        json_object_del(runs, text_in(record, "run"));
}

/* The action is Unknown, Allowed or Denied, and the disposition Unknown, Allowed or Blocked. */
static void add_decision(const struct conversion *conversion)
{
    const struct value *record = conversion->record;
    const bool is_denied = has_text(record, "verdict", "deny");
    const int action = is_denied ? 2 : has_text(record, "verdict", "allow");
    put(conversion, "action_id", json_integer(action));
    put(conversion, "disposition_id", json_integer(action));
    put(conversion, "severity_id", json_integer(is_denied ? SEVERITY_LOW : SEVERITY_INFORMATIONAL));
    if (has_type(record, "rule", VALUE_OBJECT))
        put(conversion, "firewall_rule",
            json_pack("{s:s}", "name", text_in(member_of(record, "rule"), "text")));
}

json_t *ocsf_event(const json_t *runs, const struct entry *entry)
{
    const struct value *record = entry->record;
    const struct mapping *mapping = mapping_of(record);
    struct conversion conversion = {
        .record = record, .event = json_object(), .activity = mapping->activity};
    if (mapping->add != NULL)
        mapping->add(&conversion);
    json_t *context = json_incref(json_object_get(runs, text_in(record, "run")));
    json_object_update_new(conversion.event, context != NULL ? context : context_of(record));
    add_decision(&conversion);
    const char *message = words_action(&conversion.arena, record);
    json_t *event =
        json_pack("{s:i, s:i, s:i, s:i, s:I, s:s, s:o}", "class_uid", mapping->class,
                  "category_uid", mapping->class / 1000, "activity_id", conversion.activity,
                  "type_uid", 100 * mapping->class + conversion.activity, "time",
                  milliseconds_of(text_in(record, "time")), "message",
                  message + strspn(message, " "), "metadata", metadata_of(record));
    if (conversion.activity == OTHER)
        put(&conversion, "activity_name",
            json_string(text_in(record, member_of(record, "method") != NULL ? "method" : "event")));
    if (number_in(record, "count") > 0)
        put(&conversion, "count", number_or_null(record, "count"));
    put(&conversion, "unmapped", json_loadb(entry->text, entry->size, 0, NULL));
    json_object_update_new(event, conversion.event);
    arena_free(&conversion.arena);
    return event;
}
