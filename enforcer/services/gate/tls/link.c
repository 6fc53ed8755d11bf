/*
 * This file drives the handshake, the reads and the writes of one TLS connection. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/tls/link.h"

#include <sys/socket.h>

#include "enforcer/services/gate/gate.h"

static void on_ready(struct ev_loop *loop UNUSED, ev_io *watcher, int events UNUSED)
{
    struct tls_link *link = watcher->data;
    link->drained = false;
    link->wake(link->owner);
}

void link_start(struct tls_link *link, SSL *ssl, int socket, void (*wake)(void *owner), void *owner)
{
    const bool usable = ssl != NULL && openssl.SSL_set_fd(ssl, socket);
    *link = (struct tls_link){.ssl = ssl,
                              .state = usable ? LINK_HANDSHAKE : LINK_FAILED,
                              .fault = "the gate is out of memory",
                              .is_full = !usable,
                              .wake = wake,
                              .owner = owner};
    ev_io_init(&link->readable, on_ready, socket, EV_READ);
    ev_io_init(&link->writable, on_ready, socket, EV_WRITE);
    link->readable.data = link->writable.data = link;
}

void link_stop(struct tls_link *link)
{
    ev_io_stop(EV_DEFAULT, &link->readable);
    ev_io_stop(EV_DEFAULT, &link->writable);
    openssl.SSL_free(link->ssl);
    *link = (struct tls_link){.state = LINK_ABSENT};
}

/* Returns LINK_OPEN if the call only has to wait. Leaves OpenSSL's errors for the caller to clear.
 */
static enum link_state state_after(struct tls_link *link, int result)
{
    const int error = openssl.SSL_get_error(link->ssl, result);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE) {
        link->awaited |= error == SSL_ERROR_WANT_READ ? EV_READ : EV_WRITE;
        return LINK_OPEN;
    }
    if (error == SSL_ERROR_ZERO_RETURN)
        return LINK_CLOSED;
    const int reason = ERR_GET_REASON(openssl.ERR_peek_error());
    return reason == SSL_R_UNEXPECTED_EOF_WHILE_READING ? LINK_DROPPED : LINK_FAILED;
}

static void note_fault(struct tls_link *link)
{
    const long verdict = openssl.SSL_get_verify_result(link->ssl);
    const unsigned long error = openssl.ERR_peek_error();
    link->reason = ERR_GET_LIB(error) == ERR_LIB_SSL ? ERR_GET_REASON(error) : 0;
    link->peer_objected = link->reason >= SSL_AD_REASON_OFFSET;
    link->fault =
        verdict != X509_V_OK ? openssl.X509_verify_cert_error_string(verdict) : openssl_reason();
}

void link_handshake(struct tls_link *link)
{
    if (link->state != LINK_HANDSHAKE)
        return;
    const int result = openssl.SSL_do_handshake(link->ssl);
    const enum link_state after = result == 1 ? LINK_OPEN : state_after(link, result);
    if (result == 1) {
        link->state = LINK_OPEN;
    } else if (after != LINK_OPEN) {
        link->peer_left = after != LINK_FAILED || openssl.ERR_peek_error() == 0;
        link->state = LINK_FAILED;
        note_fault(link);
    }
    openssl.ERR_clear_error();
}

bool link_read(struct tls_link *link, struct buffer *into)
{
    static uint8_t record[LINK_RECORD_SIZE];
    if (link->state != LINK_OPEN)
        return false;
    if (link->drained) {
        link->awaited |= EV_READ;
        return false;
    }
    const int got = openssl.SSL_read(link->ssl, record, sizeof(record));
    if (got > 0) {
        /* After a short record the socket is most likely empty; if not, the loop will say so. */
        link->drained = got < LINK_RECORD_SIZE && !openssl.SSL_has_pending(link->ssl);
        link->is_full = !buffer_append(into, record, (size_t)got);
        return true;
    }
    link->state = state_after(link, got);
    if (link->state == LINK_OPEN)
        return false;
    note_fault(link);
    openssl.ERR_clear_error();
    return true;
}

bool link_write(struct tls_link *link, struct buffer *from)
{
    if (!link->shut) {
        const int sent = openssl.SSL_write(link->ssl, from->bytes, (int)link->committed);
        if (sent <= 0 && state_after(link, sent) == LINK_OPEN)
            return false;
        link->shut = sent <= 0;
    }
    if (link->shut)
        openssl.ERR_clear_error();
    buffer_drop(from, link->committed);
    link->committed = 0;
    return true;
}

bool link_shut(struct tls_link *link, bool with_alert)
{
    if (with_alert && !link->shut && (link->state == LINK_OPEN || link->state == LINK_CLOSED)) {
        const int result = openssl.SSL_shutdown(link->ssl);
        if (result < 0 && state_after(link, result) == LINK_OPEN)
            return false;
        openssl.ERR_clear_error();
    }
    if (!link->shut)
        (void)shutdown(link->writable.fd, SHUT_WR);
    link->shut = true;
    return true;
}

void link_watch(struct tls_link *link)
{
    (link->awaited & EV_READ ? ev_io_start : ev_io_stop)(EV_DEFAULT, &link->readable);
    (link->awaited & EV_WRITE ? ev_io_start : ev_io_stop)(EV_DEFAULT, &link->writable);
    link->awaited = 0;
}
