/*
 * This file writes a bundle's seccomp program, eBPF table and mount plan in forms that other tools
 * read, and chooses the eBPF object that goes with the table.
 */
#include "compiler/back/emit.h"

#include <arpa/inet.h>
#include <bpf/libbpf.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/egress.h"
#include "compiler/back/backend.h"
#include "compiler/base/json_output.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/lib/match/path_kinds.h"

extern const uint8_t gated_standalone_object[], direct_standalone_object[];
extern const uint64_t gated_standalone_object_size, direct_standalone_object_size;

enum {
    IPV4_IN_IPV6_BITS = 96
};

static bool has_setting(const struct bundle *bundle, enum setting_kind kind)
{
    return policy_setting(&bundle->policy, kind) != NULL;
}

/* Takes the document over. */
static struct emitted_file json_file(struct arena *arena, const char *name, json_t *document)
{
    FREEING char *const dumped = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    const char *text = arena_format(arena, "%s\n", dumped);
    json_decref(document);
    return (struct emitted_file){name, text, strlen(text)};
}

static json_t *rule_json(struct arena *arena, const struct bundle *bundle, origin_id origin)
{
    return origin == ORIGIN_BASELINE ? json_null() : origin_json(arena, &bundle->policy, origin);
}

/* A loader needs the exact path, and JSON escapes what a terminal would act on. */
static json_t *exact_text(const struct bundle *bundle, text_id text)
{
    return json_string(policy_text(&bundle->policy, text));
}

static json_t *rights_json(uint32_t access)
{
    static const char *const names[] = {
        "execute",   "write_file", "read_file", "read_dir",  "remove_dir",  "remove_file",
        "make_char", "make_dir",   "make_reg",  "make_sock", "make_fifo",   "make_block",
        "make_sym",  "refer",      "truncate",  "ioctl_dev", "resolve_unix"};
    _Static_assert((1U << COUNT_OF(names)) - 1 == ALL_RIGHTS, "each right has a name");
    json_t *list = json_array();
    for (size_t bit = 0; bit < COUNT_OF(names); bit++)
        if (access & 1U << bit)
            json_array_append_new(list, json_string(names[bit]));
    return list;
}

static json_t *mount_json(struct arena *arena, const struct bundle *bundle,
                          const struct mount_entry *entry)
{
    const struct path_kind_info *kind = kind_info(entry->kind);
    const bool mounts = !has_setting(bundle, SETTING_IN_PLACE) && strcmp(kind->mount, "-") != 0;
    return json_pack("{ss so ss? so sb sb sb so? so? so}", "kind", kind->name, "path",
                     exact_text(bundle, entry->path), "mount", mounts ? kind->mount : NULL,
                     "landlock", rights_json(entry->access), "optional",
                     (entry->flags & RULE_OPTIONAL) != 0, "best_effort",
                     (entry->flags & RULE_BEST_EFFORT) != 0, "ask", (entry->flags & RULE_ASK) != 0,
                     "size", entry->size != 0 ? json_integer((json_int_t)entry->size) : NULL,
                     "detail", entry->detail != 0 ? exact_text(bundle, entry->detail) : NULL,
                     "rule", rule_json(arena, bundle, entry->origin));
}

static json_t *param_json(const struct bundle *bundle, const struct param *param)
{
    json_t *under = json_array();
    for (const char *at = policy_text(&bundle->policy, param->under); *at != '\0';) {
        const size_t length = strcspn(at, "\n");
        json_array_append_new(under, json_stringn(at, length));
        at += length + 1;
    }
    return json_pack("{so so so?}", "name", exact_text(bundle, param->name), "under", under,
                     "default", param->fallback != 0 ? exact_text(bundle, param->fallback) : NULL);
}

static json_t *mounts_json(struct arena *arena, const struct bundle *bundle)
{
    json_t *params = json_array();
    json_t *search = json_array();
    json_t *mounts = json_array();
    FOR_EACH(param, bundle->policy.params)
        json_array_append_new(params, param_json(bundle, param));
    FOR_EACH(directory, bundle->policy.search)
        json_array_append_new(search, exact_text(bundle, directory->path));
    FOR_EACH(entry, bundle->mounts)
        json_array_append_new(mounts, mount_json(arena, bundle, entry));
    const char *kernel = has_setting(bundle, SETTING_GVISOR) ? "gvisor"
                         : has_setting(bundle, SETTING_VM)   ? "vm"
                                                             : NULL;
    return json_pack("{si ss? sb sb so so so}", "format", 1, "own_kernel", kernel, "in_place",
                     has_setting(bundle, SETTING_IN_PLACE), "run_any",
                     has_setting(bundle, SETTING_RUN_ANY), "parameters", params, "search_path",
                     search, "mounts", mounts);
}

static size_t entry_count(const struct bundle *bundle)
{
    return bundle->ebpf_keys.count / sizeof(struct table_key);
}

static const char *hex(struct arena *arena, const void *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *text = arena_alloc(arena, size, 3);
    for (size_t i = 0; i < size; i++) {
        const uint8_t byte = ((const uint8_t *)bytes)[i];
        text[3 * i] = digits[byte >> 4];
        text[3 * i + 1] = digits[byte & 0xf];
        text[3 * i + 2] = i + 1 < size ? ' ' : '\0';
    }
    return text;
}

static struct emitted_file table_file(struct arena *arena, const struct bundle *bundle)
{
    const struct table_key *keys = (const void *)bundle->ebpf_keys.items;
    const struct table_value *values = (const void *)bundle->ebpf_values.items;
    struct buffer text = {.arena = arena};
    buffer_add(&text, "# For `bpftool batch file`, in the directory where the maps are pinned.\n");
    for (size_t i = 0; i < entry_count(bundle); i++)
        buffer_add(&text,
                   arena_format(arena, "map update pinned ./ambit_table key hex %s value hex %s\n",
                                hex(arena, &keys[i], sizeof(*keys)),
                                hex(arena, &values[i], sizeof(*values))));
    buffer_add(&text, "map freeze pinned ./ambit_table\n");
    return (struct emitted_file){"egress.table", text.bytes.items, text.bytes.count};
}

static json_t *range_json(const struct table_key *key, const struct table_value *value)
{
    const uint32_t prefix = key->bits - KEY_ADDRESS_BITS;
    const bool is_ipv4 = prefix >= IPV4_IN_IPV6_BITS && key->address[0] == 0 &&
                         key->address[1] == 0 && key->address[2] == htonl(0xffff);
    char text[INET6_ADDRSTRLEN];
    (void)inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &key->address[is_ipv4 ? 3 : 0], text,
                    sizeof(text));
    return json_pack("{so sI}", "addresses",
                     json_sprintf("%s/%u", text, is_ipv4 ? prefix - IPV4_IN_IPV6_BITS : prefix),
                     "class", (json_int_t)value->answer);
}

static json_t *route_json(struct arena *arena, const struct bundle *bundle,
                          const struct table_key *key, const struct table_value *value)
{
    static const char *const routes[] = {
        [TABLE_REFUSED] = "refused", [TABLE_INSIDE] = "inside", [TABLE_OUT] = "out"};
    const int first = ntohs(key->port);
    const int last = first + (UINT16_MAX >> (key->bits - KEY_PORT_BITS));
    return json_pack("{sI ss s[ii] ss so}", "class", (json_int_t)key->class, "transport",
                     key->transport == IPPROTO_UDP ? "udp" : "tcp", "ports", first, last, "route",
                     routes[value->answer], "rule", rule_json(arena, bundle, value->origin));
}

static json_t *stand_in_json(const struct bundle *bundle, const struct stand_in *stand_in)
{
    const uint32_t first = htonl(stand_in->first);
    char text[INET_ADDRSTRLEN];
    return json_pack("{so sb ss sI}", "name", exact_text(bundle, stand_in->name), "wildcard",
                     stand_in->kind == HOST_WILDCARD, "first",
                     inet_ntop(AF_INET, &first, text, sizeof(text)), "count",
                     (json_int_t)stand_in->count);
}

static json_t *egress_json(struct arena *arena, const struct bundle *bundle)
{
    const struct table_key *keys = (const void *)bundle->ebpf_keys.items;
    const struct table_value *values = (const void *)bundle->ebpf_values.items;
    json_t *programs = json_array();
    json_t *ranges = json_array();
    json_t *routes = json_array();
    json_t *stand_ins = json_array();
    FOR_EACH(program, bundle->ebpf_programs)
        json_array_append_new(
            programs, json_pack("{so ss}", "name", exact_text(bundle, program->name), "attach",
                                libbpf_bpf_attach_type_str(program->attach_type)));
    for (size_t i = 0; i < entry_count(bundle); i++)
        if (keys[i].kind == KEY_ADDRESS)
            json_array_append_new(ranges, range_json(&keys[i], &values[i]));
        else
            json_array_append_new(routes, route_json(arena, bundle, &keys[i], &values[i]));
    FOR_EACH(stand_in, bundle->stand_ins)
        json_array_append_new(stand_ins, stand_in_json(bundle, stand_in));
    return json_pack("{si sb so so so so}", "format", 1, "direct",
                     has_setting(bundle, SETTING_NETWORK_DIRECT), "programs", programs, "ranges",
                     ranges, "routes", routes, "stand_ins", stand_ins);
}

emitted_files emit_files(struct arena *arena, const struct bundle *bundle)
{
    struct bundle filtered = *bundle;
    if (bundle->ebpf_programs.count == 0) {
        texts_reopen(arena, &filtered.policy);
        egress_without_rules(arena, &filtered);
    }
    const bool direct = has_setting(bundle, SETTING_NETWORK_DIRECT);
    const struct emitted_file all[] = {
        {"seccomp.bpf", bundle->seccomp.items, bundle->seccomp.count * sizeof(struct sock_filter)},
        {"egress.o", direct ? direct_standalone_object : gated_standalone_object,
         direct ? direct_standalone_object_size : gated_standalone_object_size},
        table_file(arena, &filtered),
        json_file(arena, "egress.json", egress_json(arena, &filtered)),
        json_file(arena, "mounts.json", mounts_json(arena, bundle)),
    };
    emitted_files files = {0};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        *APPEND(arena, files) = all[i];
    return files;
}
