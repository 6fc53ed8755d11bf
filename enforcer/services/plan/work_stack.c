/* This file hands jobs to threads. Where no thread can be made, the caller's does all the work. */
#include "enforcer/services/plan/work_stack.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "enforcer/lib/base/system.h"

enum {
    JOBS_ALONE = 32, /* so few are done before another thread could have started */
    MOST_HELPERS = 3,
    HELPER_STACK_SIZE = 256 << 10
};

struct work_stack {
    work_function *work;
    pthread_mutex_t lock; /* for the next three */
    pthread_cond_t has_changed;
    LIST(void *) jobs;
    size_t running;
};

void work_stack_add(struct work_stack *stack, void *job)
{
    pthread_mutex_lock(&stack->lock);
    *PUSH(stack->jobs) = job;
    pthread_mutex_unlock(&stack->lock);
    pthread_cond_signal(&stack->has_changed);
}

/* Returns false if all the work is done. */
static bool do_one_job(struct work_stack *stack)
{
    pthread_mutex_lock(&stack->lock);
    while (stack->jobs.count == 0 && stack->running > 0)
        pthread_cond_wait(&stack->has_changed, &stack->lock);
    const bool has_job = stack->jobs.count > 0;
    if (has_job) {
        void *job = stack->jobs.items[--stack->jobs.count];
        stack->running++;
        pthread_mutex_unlock(&stack->lock);
        stack->work(stack, job);
        pthread_mutex_lock(&stack->lock);
        if (--stack->running == 0)
            pthread_cond_broadcast(&stack->has_changed);
    }
    pthread_mutex_unlock(&stack->lock);
    return has_job;
}

static void *do_all_jobs(void *stack)
{
    while (do_one_job(stack)) {
    }
    return NULL;
}

/* Starts one for each further core that this process may use. Returns how many have started. */
static int start_helpers(struct work_stack *stack, pthread_t helpers[MOST_HELPERS])
{
    cpu_set_t cores;
    pthread_attr_t attributes;
    if (sched_getaffinity(0, sizeof(cores), &cores) < 0 || pthread_attr_init(&attributes) != 0)
        return 0;
    pthread_attr_setstacksize(&attributes, HELPER_STACK_SIZE);
    int count = 0;
    while (count < MOST_HELPERS && count < CPU_COUNT(&cores) - 1 &&
           pthread_create(&helpers[count], &attributes, do_all_jobs, stack) == 0)
        count++;
    pthread_attr_destroy(&attributes);
    return count;
}

void work_stack_run(work_function *work, void *first_job)
{
    struct work_stack stack = {
        .work = work, .lock = PTHREAD_MUTEX_INITIALIZER, .has_changed = PTHREAD_COND_INITIALIZER};
    work_stack_add(&stack, first_job);
    for (int done = 0; done < JOBS_ALONE && do_one_job(&stack);)
        done++;
    pthread_t helpers[MOST_HELPERS];
    const int count = stack.jobs.count > 0 ? start_helpers(&stack, helpers) : 0;
    do_all_jobs(&stack);
    for (int i = 0; i < count; i++)
        pthread_join(helpers[i], NULL);
    free((void *)stack.jobs.items);
}
