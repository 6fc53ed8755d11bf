/*
 * This file maps the eBPF ring buffer, and turns its records into reports. The monitor calls it,
 * without privilege.
 */
#include "enforcer/services/monitor/ring.h"

#include <linux/bpf.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/egress.h"
#include "enforcer/lib/base/fail.h"

static void *map(int descriptor, size_t size, int protection, size_t offset)
{
    void *memory = mmap(NULL, size, protection, MAP_SHARED, descriptor, (off_t)offset);
    if (memory == MAP_FAILED)
        fail("cannot map the eBPF ring buffer: %m");
    return memory;
}

/* A page for each position, then the records, mapped twice over so that none wraps. */
struct ring ring_open(int refusals, int lost)
{
    if (refusals < 0)
        return (struct ring){0};
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const uint8_t *produced = map(refusals, page + 2 * (size_t)REFUSAL_RING_SIZE, PROT_READ, page);
    return (struct ring){
        .consumed = map(refusals, page, PROT_READ | PROT_WRITE, 0),
        .produced = (const _Atomic uint64_t *)produced,
        .records = produced + page,
        .lost = map(lost, page, PROT_READ, 0),
    };
}

static struct report describe(struct ring *ring, const struct refusal *refusal)
{
    struct report report = {
        .event = {.kind = refusal->call == REFUSED_BIND ? EVENT_INBOUND : EVENT_CONNECT,
                  .cause = refusal->origin == ORIGIN_BASELINE ? CAUSE_NO_RULE : CAUSE_DENIED,
                  .origin = refusal->origin,
                  .pid = (int32_t)refusal->pid,
                  .port = refusal->port,
                  .protocol = refusal->transport == IPPROTO_UDP ? PROTOCOL_UDP : PROTOCOL_TCP},
        .text = "",
        .process = ring->process,
    };
    memcpy(&report.event.address, refusal->address, sizeof(refusal->address));
    (void)snprintf(ring->process, sizeof(ring->process), "%.*s", (int)sizeof(refusal->comm),
                   refusal->comm);
    return report;
}

static bool next_loss(struct ring *ring, struct report *report)
{
    const uint64_t count = *ring->lost - ring->lost_reported;
    ring->lost_reported += count;
    *report = (struct report){.event = {.kind = EVENT_LOST, .count = count}, .text = ""};
    return count > 0;
}

bool ring_next(struct ring *ring, struct report *report)
{
    if (ring->consumed == NULL)
        return false;
    const uint64_t position = *ring->consumed;
    if (position == *ring->produced)
        return next_loss(ring, report);
    const uint8_t *record = ring->records + position % REFUSAL_RING_SIZE;
    const uint32_t length = *(const _Atomic uint32_t *)record;
    if (length & BPF_RINGBUF_BUSY_BIT)
        return false;
    *report = describe(ring, (const struct refusal *)(record + BPF_RINGBUF_HDR_SZ));
    *ring->consumed = position + BPF_RINGBUF_HDR_SZ + ((length + 7) & ~7U);
    return true;
}
