/*
 * This file refills the token bucket, and shares it among the connections that wait. It runs in the
 * gate, which has no privilege.
 */
#include "enforcer/services/gate/relay/bandwidth.h"

#include <ev.h>
#include <sys/param.h>

#include "enforcer/services/gate/gate.h"
#include "enforcer/services/gate/send_events.h"

#define TICK_SECONDS 0.01
#define BURST_SECONDS 0.1
#define SHARE_MIN 1024.0

static const struct limit *rule;
static bool reported;
static double tokens;
static int64_t filled_at;

/* While any turn is queued, newcomers queue behind it, and each that comes gets an equal share. */
static TAILQ_HEAD(, bandwidth_turn) queue = TAILQ_HEAD_INITIALIZER(queue);
static size_t queue_length;
static const struct bandwidth_turn *current;
static double share;
static ev_timer tick;

static void fill(void)
{
    const double rate = (double)rule->value;
    const int64_t now = now_ms();
    tokens = MIN(tokens + rate * (double)(now - filled_at) / 1000, rate * BURST_SECONDS + 1);
    filled_at = now;
}

static void on_tick(struct ev_loop *loop, ev_timer *watcher, int events UNUSED)
{
    fill();
    for (size_t left = queue_length; left > 0 && queue_length > 0 && tokens >= 1; left--) {
        struct bandwidth_turn *turn = TAILQ_FIRST(&queue);
        bandwidth_cancel(turn);
        share = MAX(tokens / (double)left, SHARE_MIN);
        current = turn;
        turn->come(turn);
        current = NULL;
    }
    if (queue_length == 0)
        ev_timer_stop(loop, watcher);
}

void bandwidth_start(const struct limit *limit)
{
    rule = limit;
    ev_timer_init(&tick, on_tick, TICK_SECONDS, TICK_SECONDS);
}

size_t bandwidth_allow(struct bandwidth_turn *turn, size_t wanted)
{
    if (rule == NULL)
        return wanted;
    double available = 0;
    if (turn == current) {
        available = MIN(share, tokens);
        current = NULL;
    } else if (queue_length == 0) {
        fill();
        available = tokens;
    }
    if (available >= 1)
        return (size_t)MIN(available, (double)wanted);

    if (!turn->waiting) {
        TAILQ_INSERT_TAIL(&queue, turn, link);
        queue_length++;
        turn->waiting = true;
    }
    if (!ev_is_active(&tick))
        ev_timer_again(EV_DEFAULT, &tick);
    report_limit_once(rule->origin, &reported);
    return 0;
}

void bandwidth_count(size_t sent)
{
    tokens -= (double)sent;
}

void bandwidth_cancel(struct bandwidth_turn *turn)
{
    if (!turn->waiting)
        return;
    TAILQ_REMOVE(&queue, turn, link);
    queue_length--;
    turn->waiting = false;
}
