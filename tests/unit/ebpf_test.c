/* The eBPF programs on the kernel, with no gate to mask their faults. Needs root. */
#include <arpa/inet.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "bpf/egress.h"
#include "enforcer/lib/match/host.h"
#include "tests/unit/support/ebpf_bench.h"
#include "tests/unit/support/policies.h"

enum {
    ARRIVES_MS = 5000,
    SILENCE_MS = 50
};

static struct arena arena;

struct endpoint {
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    };
};

static struct endpoint at(const char *text, uint16_t port)
{
    struct endpoint end = {.six = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET, text, &end.four.sin_addr) == 1)
        end.any.sa_family = AF_INET;
    else
        assert_int_equal(inet_pton(AF_INET6, text, &end.six.sin6_addr), 1);
    return end;
}

/* Returns the socket, or the negative errno of bind. */
static int serve(int type, struct endpoint end)
{
    const int fd = socket(end.any.sa_family, type | SOCK_NONBLOCK, 0);
    if (bind(fd, &end.any, sizeof(end)) != 0)
        return -errno;
    assert_true(type == SOCK_DGRAM || listen(fd, SOMAXCONN) == 0);
    return fd;
}

static bool becomes(int fd, short event, int timeout)
{
    return poll(&(struct pollfd){fd, event, 0}, 1, timeout) == 1;
}

static bool sends(int fd, struct endpoint end)
{
    return sendto(fd, "x", 1, 0, &end.any, sizeof(end)) == 1;
}

/* Returns 0 or the errno of a connection, or of one datagram. */
static int dial(int type, struct endpoint end)
{
    const int fd = socket(end.any.sa_family, type, 0);
    const bool done = type == SOCK_DGRAM ? sends(fd, end) : connect(fd, &end.any, sizeof(end)) == 0;
    const int error = done ? 0 : errno;
    close(fd);
    return error;
}

static int keep_refusal(void *last, void *record, size_t size)
{
    memcpy(last, record, size);
    return 0;
}

/* Empties the ring. Returns how many records it had. */
static int read_refusals(struct refusal *last)
{
    struct ring_buffer *ring = ring_buffer__new(bench_map(MAP_REFUSALS), keep_refusal, last, NULL);
    const int count = ring_buffer__consume(ring);
    ring_buffer__free(ring);
    return count;
}

static void enter_network(void)
{
    if (geteuid() != 0 && getenv("CI") == NULL)
        skip();
    bench_enter_network();
}

static int leave(void **state)
{
    (void)state;
    bench_leave();
    arena_free(&arena);
    return 0;
}

static const char *random_rules(bool direct)
{
    static const char *const targets[] = {
        "localhost",   "0.0.0.0/0",     "0.0.0.0/1", "203.0.113.0/24",  "203.0.113.0/29",
        "203.0.113.5", "198.16.0.0/14", "[::]/0",    "[2001:db8::]/32", "[2001:db8::5]",
        "a.test",      "*.a.test",      "b.a.test",  "*.b.a.test",      "c.b.a.test"};
    static const char *const ports[] = {"80", "443", "50-90", "81-1024", "1-65535"};
    const size_t names = 5;
    const char *rules = direct ? "network direct\n" : "listen 81\n";
    if (!direct && random_below(3) == 0) /* at the very start of a target */
        rules = "listen 81\nnetwork stand-ins 198.16.0.0/15\n";
    for (uint32_t count = random_below(10); count > 0; count--) {
        const char *target = targets[random_below(COUNT_OF(targets) - (direct ? names : 0))];
        const bool deny = random_below(3) == 0;
        rules = arena_format(&arena, "%s%sconnect %s:%s%s\n", rules, deny ? "deny " : "", target,
                             RANDOM_OF(ports), !deny && direct && random_below(2) ? " udp" : "");
    }
    return rules;
}

/* A steered connection is accepted, while one that stays inside finds no listener. */
static void check_dial(const struct bundle *bundle, const char *rules, const int *listeners)
{
    static const char *const addresses[] = {
        "127.0.0.1",          "127.0.0.9",      "0.0.0.0",       "::1",         "::",
        "::ffff:127.0.0.1",   "::ffff:0.0.0.0", "203.0.113.5",   "203.0.113.6", "203.0.113.99",
        "::ffff:203.0.113.5", "2001:db8::5",    "2001:db8::6",   "198.18.0.1",  "198.18.0.2",
        "198.18.0.3",         "198.18.16.0",    "198.18.47.255", "198.19.0.1",  "198.16.0.1",
        "198.16.0.2",         "198.16.16.0"};
    static const uint16_t ports[] = {49, 50, 53, 80, 81, 90, 91, 443, 1024, 1025, 65535};
    const char *text = RANDOM_OF(addresses);
    const struct endpoint end = at(text, RANDOM_OF(ports));
    const bool udp = random_below(3) == 0;
    struct address address;
    uint16_t port = 0;
    origin_id origin = 0;
    assert_true(address_from_socket(&end.any, sizeof(end), &address, &port));
    const enum route route =
        match_dial(bundle, &address, port, udp ? PROTOCOL_UDP : PROTOCOL_TCP, &origin);

    const int unanswered = udp || (route == ROUTE_OUT && listeners != NULL) ? 0 : ECONNREFUSED;
    const int error = dial(udp ? SOCK_DGRAM : SOCK_STREAM, end);
    if (error != (route == ROUTE_REFUSED ? EPERM : unanswered))
        fail_msg("%s port %u, udp %d: route %d but errno %d under\n%s", text, port, udp, route,
                 error, rules);
    struct refusal refusal = {0};
    assert_int_equal(read_refusals(&refusal), route == ROUTE_REFUSED);
    assert_int_equal(refusal.origin, route == ROUTE_REFUSED ? origin : 0);
    for (size_t i = 0; listeners != NULL && i < 2; i++)
        close(accept(listeners[i], NULL, NULL));
}

static void check_random_policies(bool direct, const int *listeners)
{
    bench_enter_cgroup();
    int checked = 0;
    for (int round = 0; round < 30; round++) {
        const char *rules = random_rules(direct);
        const struct bundle *bundle = try_rules(&arena, ARCH_NATIVE, rules);
        if (bundle == NULL) /* some rules contradict each other */
            continue;
        checked++;
        bench_load(bundle, listeners);
        for (int i = 0; i < 120; i++)
            check_dial(bundle, rules, listeners);
    }
    assert_true(checked >= 20);
}

static void gated_kernel_agrees_with_match_dial(void **state)
{
    (void)state;
    enter_network();
    const int listeners[] = {serve(SOCK_STREAM, at("127.0.0.1", 7)),
                             serve(SOCK_STREAM, at("::1", 7))};
    check_random_policies(false, listeners);
}

static void direct_kernel_agrees_with_match_dial(void **state)
{
    (void)state;
    enter_network();
    check_random_policies(true, NULL);
}

static void refusals_are_recorded_or_counted(void **state)
{
    (void)state;
    enter_network();
    bench_enter_cgroup();
    bench_load(compile_rules(&arena, ARCH_NATIVE, "connect a.test"), NULL);
    const int attempts = 2000;
    for (int i = 0; i < attempts; i++)
        assert_int_equal(dial(SOCK_STREAM, at("203.0.113.5", 25)), EPERM);

    struct refusal last = {0};
    uint64_t lost = 0;
    assert_int_equal(bpf_map_lookup_elem(bench_map(MAP_LOST), &(uint32_t){0}, &lost), 0);
    assert_true(lost > 0);
    assert_int_equal(read_refusals(&last) + lost, attempts);
    assert_memory_equal(last.address, at("::ffff:203.0.113.5", 0).six.sin6_addr.s6_addr, 16);
    assert_int_equal(last.port, 25);
    assert_int_equal(last.transport, IPPROTO_TCP);
    assert_string_equal(last.comm, "ebpf_test");
}

static bool connects(int fd, struct endpoint end, int timeout)
{
    assert_true(connect(fd, &end.any, sizeof(end)) == 0 || errno == EINPROGRESS);
    return becomes(fd, POLLOUT, timeout) && connect(fd, &end.any, sizeof(end)) == 0;
}

static void direct_lets_in_only_listen_ports_on_loopback(void **state)
{
    (void)state;
    enter_network();
    int clients[4];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = socket(i == 0 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    bench_enter_cgroup();
    bench_load(compile_rules(&arena, ARCH_NATIVE, "network direct\nlisten 8080"), NULL);

    assert_int_equal(serve(SOCK_STREAM, at("127.0.0.1", 8081)), -EPERM);
    assert_int_equal(serve(SOCK_DGRAM, at("::1", 8080)), -EPERM);
    assert_true(serve(SOCK_STREAM, at("::", 8080)) >= 0);
    assert_true(connects(clients[0], at("::1", 8080), ARRIVES_MS));
    assert_true(connects(clients[1], at("127.0.0.1", 8080), ARRIVES_MS));
    assert_false(connects(clients[2], at("203.0.113.5", 8080), SILENCE_MS));

    struct endpoint ephemeral = at("127.0.0.1", 0);
    assert_int_equal(
        getsockname(serve(SOCK_STREAM, ephemeral), &ephemeral.any, &(socklen_t){sizeof(ephemeral)}),
        0);
    assert_false(connects(clients[3], ephemeral, SILENCE_MS));
}

static void direct_talks_only_to_allowed_peers(void **state)
{
    (void)state;
    enter_network();
    const struct endpoint allowed = at("203.0.113.5", 53);
    const int peer = serve(SOCK_DGRAM, allowed);
    const int stranger = serve(SOCK_DGRAM, at("203.0.113.6", 53));
    assert_true(serve(SOCK_STREAM, at("203.0.113.5", 80)) >= 0);
    bench_enter_cgroup();
    bench_load(compile_rules(&arena, ARCH_NATIVE,
                             "network direct\nconnect 203.0.113.5:53 udp\nconnect 203.0.113.5:80"),
               NULL);
    assert_int_equal(dial(SOCK_STREAM, at("203.0.113.5", 80)), 0);

    struct endpoint own = at("203.0.113.9", 0);
    const int fd = serve(SOCK_DGRAM, own);
    assert_int_equal(getsockname(fd, &own.any, &(socklen_t){sizeof(own)}), 0);
    assert_true(sends(fd, allowed) && becomes(peer, POLLIN, ARRIVES_MS));
    assert_true(sends(stranger, own) && !becomes(fd, POLLIN, SILENCE_MS));
    assert_true(sends(peer, own) && becomes(fd, POLLIN, ARRIVES_MS));

    const uint8_t padding[4] = {1, 1, 1, 1};
    assert_int_equal(setsockopt(fd, IPPROTO_IP, IP_OPTIONS, padding, sizeof(padding)), 0);
    assert_false(sends(fd, allowed));
    assert_int_equal(errno, EPERM);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(gated_kernel_agrees_with_match_dial, leave),
        cmocka_unit_test_teardown(direct_kernel_agrees_with_match_dial, leave),
        cmocka_unit_test_teardown(refusals_are_recorded_or_counted, leave),
        cmocka_unit_test_teardown(direct_lets_in_only_listen_ports_on_loopback, leave),
        cmocka_unit_test_teardown(direct_talks_only_to_allowed_peers, leave),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
