/* The gate's small parsers, and the bound on its buffers. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "enforcer/services/gate/wire/buffer.h"
#include "enforcer/services/gate/wire/proxy.h"

static void authorities_have_one_reading(void **state)
{
    (void)state;
    struct authority found;
    assert_true(authority_read("A.Test.:080", 11, &found));
    assert_string_equal(found.host, "a.test");
    assert_int_equal(found.port, 80);
    assert_false(found.is_address);

    static const char *const refused[] = {
        "",        ".",   ":80",      "a.test:", "a.test:0", "a.test:65536", "a.test:4294967376",
        "a@b",     "a b", "a%2etest", "[::1",    "[::1]x",   "[a.test]",     "::1",
        "a.test/",
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(authority_read(refused[i], strlen(refused[i]), &found));
}

static void credentials_are_decoded_and_cannot_add_headers(void **state)
{
    (void)state;
    struct proxy proxy;
    assert_null(proxy_read_url("HTTP://me:p@s%0d%0a@[::1]:3128/", &proxy));
    assert_int_equal(proxy.server.port, 3128);
    char request[PROXY_REQUEST_MAX];
    const size_t size = proxy_write_request(&proxy, "2001:db8::1", 22, request);
    assert_string_equal(request, "CONNECT [2001:db8::1]:22 HTTP/1.1\r\nHost: [2001:db8::1]:22\r\n"
                                 "Proxy-Authorization: Basic bWU6cEBzDQo=\r\n\r\n");
    assert_int_equal(size, strlen(request));

    assert_null(proxy_read_url("proxy.test", &proxy));
    assert_int_equal(proxy.server.port, 80);
    static const char *const refused[] = {"", "https://p.test", "p.test/x", "a:%4@p.test", "a@"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_non_null(proxy_read_url(refused[i], &proxy));
}

static void a_proxys_reply_ends_with_its_head_wherever_it_is_cut(void **state)
{
    (void)state;
    static const char stream[] = "HTTP/1.1 100 Wait\r\n\r\n"
                                 "HTTP/1.1 200 OK\r\nContent-Length: 3\t\r\n"
                                 "Transfer-Encoding: chunked\n\r\nSSH-2.0";
    const size_t head = strlen(stream) - strlen("SSH-2.0");
    for (size_t cut = 1; cut < head; cut++) {
        struct proxy_reply reply = {0};
        assert_int_equal(proxy_reply_read(&reply, stream, cut), cut);
        assert_false(reply.ended);
        assert_int_equal(proxy_reply_read(&reply, stream + cut, strlen(stream) - cut), head - cut);
        assert_true(reply.ended);
        assert_int_equal(reply.status, 200);
    }
}

static void buffers_share_one_bound(void **state)
{
    (void)state;
    static const uint8_t block[BUFFERS_MAX / 32];
    struct buffer buffers[32] = {0};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        assert_true(buffer_append(&buffers[i], block, sizeof(block)));
    struct buffer late = {0};
    assert_false(buffer_append(&late, block, 1));
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_drop(&buffers[i], sizeof(block));
    assert_true(buffer_append(&late, block, 1));
    buffer_free(&late);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(authorities_have_one_reading),
        cmocka_unit_test(credentials_are_decoded_and_cannot_add_headers),
        cmocka_unit_test(a_proxys_reply_ends_with_its_head_wherever_it_is_cut),
        cmocka_unit_test(buffers_share_one_bound),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
