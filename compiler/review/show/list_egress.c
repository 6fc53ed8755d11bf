/* This file prints a bundle's eBPF programs, stand-ins and table. */
#include "compiler/review/show/listings.h"

#include <arpa/inet.h>
#include <string.h>

#include "compiler/back/egress/egress_table.h"
#include "enforcer/lib/base/printable.h"
#include "enforcer/lib/match/host.h"

enum {
    TEXT_SIZE = 1024
};

/* One entry of the table, or several that continue each other's ports. */
struct row {
    struct table_key key;
    struct table_value value;
    uint32_t low;
    uint32_t high;
};

static size_t row_count(const struct bundle *bundle)
{
    const size_t keys = bundle->ebpf_keys.count / sizeof(struct table_key);
    const size_t values = bundle->ebpf_values.count / sizeof(struct table_value);
    return keys < values ? keys : values;
}

static struct row row_at(const struct bundle *bundle, size_t index)
{
    struct row row;
    memcpy(&row.key, bundle->ebpf_keys.items + index * sizeof(row.key), sizeof(row.key));
    memcpy(&row.value, bundle->ebpf_values.items + index * sizeof(row.value), sizeof(row.value));
    const uint32_t fixed_bits = row.key.bits - KEY_PORT_BITS;
    row.low = ntohs(row.key.port);
    row.high = row.low | (fixed_bits < 16 ? UINT16_MAX >> fixed_bits : 0);
    return row;
}

static bool continues(const struct row *row, const struct row *next)
{
    return next->key.kind == KEY_PORT && next->key.class == row->key.class &&
           next->key.transport == row->key.transport && next->low == row->high + 1 &&
           next->value.answer == row->value.answer && next->value.origin == row->value.origin;
}

static void list_class(const struct bundle *bundle, const struct row *row, FILE *out)
{
    char text[TEXT_SIZE];
    struct address address;
    memcpy(address.bytes, row->key.address, sizeof(address.bytes));
    const uint32_t skipped = KEY_ADDRESS_BITS + (address_is_ipv4(&address) ? IPV4_PREFIX : 0);
    (void)fprintf(out, "%s/%u", address_format(&address, text, sizeof(text)),
                  row->key.bits - skipped);

    const struct stand_in *entry = stand_in_at(bundle, &address);
    if (entry != NULL)
        (void)fprintf(out, "  stands in for %s%s",
                      host_wildcard_prefix(entry->kind, policy_text(&bundle->policy, entry->name)),
                      printable(policy_text(&bundle->policy, entry->name), text, sizeof(text)));
    (void)fputc('\n', out);
}

static void list_route(const struct policy *policy, const struct row *row, FILE *out)
{
    static const char *const routes[] = {
        [TABLE_REFUSED] = "refuse", [TABLE_INSIDE] = "inside", [TABLE_OUT] = "allow"};
    char ports[sizeof("4294967295-4294967295")];
    (void)snprintf(ports, sizeof(ports), row->low == row->high ? "%u" : "%u-%u", row->low,
                   row->high);

    char citation[TEXT_SIZE] = "?";
    char text[TEXT_SIZE];
    if (row->value.origin < policy->origins.count)
        policy_cite(policy, row->value.origin, citation, sizeof(citation));
    (void)fprintf(out, "    %s %-11s  %-6s  # %s\n",
                  row->key.transport == IPPROTO_UDP ? "udp" : "tcp", ports,
                  row->value.answer < COUNT_OF(routes) ? routes[row->value.answer] : "?",
                  printable(citation, text, sizeof(text)));
}

static void list_table(const struct bundle *bundle, FILE *out)
{
    const size_t count = row_count(bundle);
    bool in_listens = false;
    for (size_t i = 0; i < count; i++) {
        struct row row = row_at(bundle, i);
        if (row.key.kind == KEY_ADDRESS) {
            list_class(bundle, &row, out);
            continue;
        }
        if (row.key.class == CLASS_LISTEN && !in_listens)
            (void)fputs("inbound, on loopback\n", out);
        in_listens = row.key.class == CLASS_LISTEN;
        for (; i + 1 < count; i++) {
            const struct row next = row_at(bundle, i + 1);
            if (!continues(&row, &next))
                break;
            row.high = next.high;
        }
        list_route(&bundle->policy, &row, out);
    }
}

void list_egress(const struct bundle *bundle, FILE *out)
{
    const struct policy *policy = &bundle->policy;
    if (policy_setting(policy, SETTING_SHARED_NETWORK) != NULL) {
        (void)fputs("# The network is shared: only an outer filter restricts it.\n", out);
        return;
    }
    if (bundle->ebpf_programs.count == 0) {
        (void)fputs("# No network rule: nothing gets in or out, with no eBPF and no gate.\n", out);
        return;
    }

    char text[TEXT_SIZE];
    FOR_EACH(program, bundle->ebpf_programs)
        (void)fprintf(out, "# eBPF program %s: %u instructions\n",
                      printable(policy_text(policy, program->name), text, sizeof(text)),
                      program->count);
    (void)fprintf(out,
                  "# The longest prefix decides, and a port that it does not list is refused.\n# "
                  "What is allowed goes %s.\n",
                  policy_setting(policy, SETTING_NETWORK_DIRECT) != NULL
                      ? "straight out"
                      : "to the gate; `inside` stays in the sandbox");
    list_table(bundle, out);
}
