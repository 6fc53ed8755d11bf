/*
 * This file runs `getaddrinfo` on worker threads, and hands the answers to the loop. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/dial/lookup.h"

#include <ev.h>
#include <fcntl.h>
#include <malloc.h>
#include <netdb.h>
#include <pthread.h>
#include <resolv.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/gate.h"

enum {
    WORKERS_MAX = 256,
    STACK_SIZE = 1 << 20,
};

/* From `wake` until `answered`, its thread reads the question and alone touches `found`. */
struct worker {
    sem_t wake;
    struct addresses found;
    char name[HOST_TEXT_MAX];
    bool search;
    atomic_bool answered;

    bool busy;
    LIST_HEAD(, lookup) waiting;
};

static struct worker workers[WORKERS_MAX];
static size_t worker_count;
static ev_async answers;

#ifdef __GLIBC__
/* The resolver's state is this thread's own; res_init puts the host's options back. */
static char *prepare_query(const char *name, bool search)
{
    if (res_init() != 0)
        return NULL;
    if (!search)
        _res.options &= ~(unsigned long)(RES_DNSRCH | RES_DEFNAMES);
    return format_text("%s", name);
}
#else
static bool is_in_hosts_file(const char *name)
{
    FREEING char *const text = read_text_at(AT_FDCWD, "/etc/hosts");
    for (char *rest = text; rest != NULL;) {
        char *line = strsep(&rest, "\n");
        line[strcspn(line, "#")] = '\0';
        while (line != NULL)
            if (strcmp(strsep(&line, " \t"), name) == 0)
                return true;
    }
    return false;
}

/* musl ignores `_res`. A final dot keeps it from the search domains, but also from /etc/hosts. */
static char *prepare_query(const char *name, bool search)
{
    return format_text("%s%s", name, search || is_in_hosts_file(name) ? "" : ".");
}
#endif

/* Without `search`, the host's search domains must not make `name` lead to another name's host. */
static void resolve(const char *name, bool search, struct addresses *found)
{
    found->count = 0;
    found->error = EAI_SYSTEM;
    FREEING char *const query = prepare_query(name, search);
    if (query == NULL)
        return;

    const struct addrinfo hints = {.ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
    struct addrinfo *results = NULL;
    found->error = getaddrinfo(query, NULL, &hints, &results);
    if (found->error != 0)
        return;
    for (const struct addrinfo *result = results; result != NULL && found->count < ADDRESSES_MAX;
         result = result->ai_next) {
        uint16_t port = 0;
        if (address_from_socket(result->ai_addr, result->ai_addrlen, &found->items[found->count],
                                &port))
            found->count++;
    }
    freeaddrinfo(results);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    for (;;) {
        if (sem_wait(&worker->wake) != 0)
            continue;
        resolve(worker->name, worker->search, &worker->found);
        atomic_store(&worker->answered, true);
        ev_async_send(EV_DEFAULT, &answers);
    }
    return NULL;
}

static void on_answers(struct ev_loop *loop UNUSED, ev_async *watcher UNUSED, int events UNUSED)
{
    for (struct worker *worker = workers; worker < workers + worker_count; worker++) {
        if (!atomic_exchange(&worker->answered, false))
            continue;
        while (!LIST_EMPTY(&worker->waiting)) {
            struct lookup *lookup = LIST_FIRST(&worker->waiting);
            lookup_cancel(lookup);
            lookup->done(lookup, &worker->found);
        }
        worker->busy = false;
    }
}

void lookups_start(void)
{
#ifdef M_ARENA_MAX /* only glibc gives each thread a heap of its own */
    (void)mallopt(M_ARENA_MAX, 2);
#endif
    ev_async_init(&answers, on_answers);
    ev_async_start(EV_DEFAULT, &answers);
}

static struct worker *new_worker(void)
{
    if (worker_count == WORKERS_MAX)
        return NULL;
    struct worker *worker = &workers[worker_count];
    sem_init(&worker->wake, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_t thread;
    const int error = pthread_create(&thread, &attributes, work, worker);
    pthread_attr_destroy(&attributes);
    return error == 0 ? &workers[worker_count++] : NULL;
}

/* The worker that is on this question already, or else a free one, or else NULL. */
static struct worker *worker_for(const char *name, bool search)
{
    struct worker *idle = NULL;
    for (struct worker *worker = workers; worker < workers + worker_count; worker++) {
        if (worker->busy && worker->search == search && strcmp(worker->name, name) == 0)
            return worker;
        if (!worker->busy && idle == NULL)
            idle = worker;
    }
    return idle != NULL ? idle : new_worker();
}

const char *lookup_begin(struct lookup *lookup, const char *name, bool search)
{
    struct worker *worker = worker_for(name, search);
    if (worker == NULL && worker_count == WORKERS_MAX)
        return "the gate is waiting for the host's resolver on 256 other names; connect to fewer "
               "new names at once";
    if (worker == NULL)
        return "the gate cannot start a thread to resolve the name; raise the launcher's `ulimit "
               "-u`, or its cgroup's limit on tasks";
    LIST_INSERT_HEAD(&worker->waiting, lookup, link);
    lookup->pending = true;
    if (!worker->busy) {
        worker->busy = true;
        worker->search = search;
        (void)snprintf(worker->name, sizeof(worker->name), "%s", name);
        sem_post(&worker->wake);
    }
    return NULL;
}

void lookup_cancel(struct lookup *lookup)
{
    if (lookup->pending)
        LIST_REMOVE(lookup, link);
    lookup->pending = false;
}
