/*
 * This file writes a plan and reads it back. One function for each structure does both, so that the
 * two directions cannot differ. Plain fields travel as they are, since both ends are the same
 * program. A text travels as its size and its bytes. The planner sends with the caller's rights;
 * init reads with the workload's, and the clean-up with the caller's.
 */
#include "enforcer/services/plan/transfer.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/channel.h"
#include "enforcer/lib/base/fail.h"

struct block {
    bool is_read;
    char *bytes;
    size_t size; /* so far, when writing */
    size_t room; /* when reading, this is the block's size */
};

typedef const char *text_pointer;

#define PLAIN(block, field) transfer_bytes(block, &(field), sizeof(field))

/* Reading makes room for the records; writing leaves them as they are, though they are `const`. */
#define RECORDS(block, table, transfer_one)                                                        \
    do {                                                                                           \
        PLAIN(block, (table).count);                                                               \
        (table).items = room_for(block, (table).items, (table).count, sizeof(*(table).items));     \
        for (size_t i = 0; i < (table).count; i++)                                                 \
            transfer_one(block, (void *)&(table).items[i]);                                        \
    } while (false)

/* Returns the next `size` bytes. When writing, they are valid only until the next call. */
static char *advance(struct block *block, size_t size)
{
    if (size > block->room - block->size) {
        if (block->is_read)
            fail("the planner's plan is cut short");
        block->room = 2 * (block->size + size);
        block->bytes = realloc(block->bytes, block->room);
        if (block->bytes == NULL)
            fail("out of memory");
    }
    block->size += size;
    return block->bytes + block->size - size;
}

static void transfer_bytes(struct block *block, void *field, size_t size)
{
    char *bytes = advance(block, size);
    memcpy(block->is_read ? field : bytes, block->is_read ? bytes : field, size);
}

static const void *room_for(const struct block *block, const void *items, size_t count, size_t size)
{
    if (block->is_read && count > block->room)
        fail("the planner's plan is cut short");
    return block->is_read ? allocate((count + 1) * size) : items;
}

/* A size of 0 stands for NULL. */
static void transfer_text(struct block *block, const char **text)
{
    size_t size = block->is_read || *text == NULL ? 0 : strlen(*text) + 1;
    PLAIN(block, size);
    if (size == 0)
        return;
    char *bytes = advance(block, size);
    if (block->is_read) {
        bytes[size - 1] = '\0';
        *text = bytes;
    } else if (*text != NULL) {
        memcpy(bytes, *text, size);
    }
}

/* The symlinks that led to it matter only while planning. */
static void transfer_resolved_path(struct block *block, struct resolved_path *resolved)
{
    transfer_text(block, &resolved->path);
    PLAIN(block, resolved->error);
    PLAIN(block, resolved->mode);
}

/* A generated file's content is in the sandbox by now, so only a link's text goes along. */
static void transfer_grant(struct block *block, struct grant *grant)
{
    transfer_text(block, &grant->path);
    transfer_text(block, &grant->source);
    PLAIN(block, grant->entry);
    if (grant->entry.kind == MOUNT_LINK)
        transfer_text(block, &grant->text);
    PLAIN(block, grant->mode);
    PLAIN(block, grant->owner);
    PLAIN(block, grant->group);
    PLAIN(block, grant->served);
    PLAIN(block, grant->personal);
    PLAIN(block, grant->leads_to_hidden);
}

static void transfer_linked_denial(struct block *block, struct linked_denial *denial)
{
    transfer_text(block, &denial->path);
    PLAIN(block, denial->on_host);
}

static void transfer_gap(struct block *block, struct wildcard *gap)
{
    PLAIN(block, gap->entry);
    transfer_text(block, &gap->root);
    transfer_text(block, &gap->pattern);
    PLAIN(block, gap->literal);
}

static void transfer_guarded(struct block *block, const struct policy *policy,
                             struct guarded *guarded)
{
    size_t index = block->is_read ? 0 : (size_t)(guarded->guard - policy->guards.items);
    PLAIN(block, index);
    if (index >= policy->guards.count)
        fail("the planner's plan names a guard that the policy lacks");
    guarded->guard = &policy->guards.items[index];
    transfer_text(block, &guarded->path);
    PLAIN(block, guarded->on_host);
}

static void transfer_work_tree(struct block *block, struct git_work_tree *tree)
{
    transfer_text(block, &tree->path);
    transfer_text(block, &tree->git_directory);
    PLAIN(block, tree->device);
    PLAIN(block, tree->inode);
}

static void transfer_move(struct block *block, struct move *move)
{
    PLAIN(block, move->origin);
    PLAIN(block, move->is_image);
    transfer_text(block, &move->source);
    transfer_text(block, &move->place);
}

static void transfer_view(struct block *block, struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    struct roots *roots = &view->roots;
    transfer_resolved_path(block, &roots->home);
    roots->params =
        room_for(block, roots->params, policy->params.count, sizeof(struct resolved_path));
    for (size_t i = 0; i < policy->params.count; i++)
        transfer_resolved_path(block, (struct resolved_path *)&roots->params[i]);
    transfer_text(block, &roots->cwd);
    PLAIN(block, roots->resolved_at);
    RECORDS(block, roots->moves, transfer_move);

    view->grants.run_any = view->mounted.run_any = policy_setting(policy, SETTING_RUN_ANY);
    RECORDS(block, view->grants, transfer_grant);
    RECORDS(block, view->mounted, transfer_grant);
    RECORDS(block, view->search, transfer_resolved_path);
    RECORDS(block, view->linked_denials, transfer_linked_denial);
    RECORDS(block, view->protect_gaps, transfer_gap);
    RECORDS(block, view->git.work_trees, transfer_work_tree);
    PLAIN(block, view->git.signs_commits);
    PLAIN(block, view->guarded.count);
    view->guarded.items =
        room_for(block, view->guarded.items, view->guarded.count, sizeof(struct guarded));
    for (size_t i = 0; i < view->guarded.count; i++)
        transfer_guarded(block, policy, (struct guarded *)&view->guarded.items[i]);
}

/* The services look only at which mounts there are. */
static void transfer_step(struct block *block, struct step *step)
{
    PLAIN(block, step->kind);
    PLAIN(block, step->origin);
    transfer_text(block, &step->path);
    if (step->kind == STEP_REBIND)
        transfer_text(block, &step->text);
    PLAIN(block, step->mode);
    PLAIN(block, step->flags);
    PLAIN(block, step->on_disk);
    PLAIN(block, step->attributes);
    PLAIN(block, step->access);
    PLAIN(block, step->mapped);
    PLAIN(block, step->owner);
    PLAIN(block, step->group);
    PLAIN(block, step->size);
}

static void transfer_kept_item(struct block *block, struct kept_item *item)
{
    PLAIN(block, item->origin);
    PLAIN(block, item->type);
    transfer_text(block, &item->path);
    transfer_text(block, &item->stored);
    transfer_text(block, &item->target);
    transfer_text(block, &item->tmpfs);
    PLAIN(block, item->size);
}

static void transfer_plan(struct block *block, struct plan *plan)
{
    transfer_view(block, &plan->view);
    RECORDS(block, plan->layout.steps, transfer_step);
    PLAIN(block, plan->layout.is_watched);
    RECORDS(block, plan->kept, transfer_kept_item);
    transfer_text(block, &plan->command.file);
    transfer_text(block, &plan->command.grant);
    transfer_text(block, &plan->command.directory);
    PLAIN(block, plan->streams);
    transfer_text(block, &plan->directory);

    TABLE(struct cores) cores = {plan->cores, plan->cores != NULL};
    PLAIN(block, cores.count);
    plan->cores = cores.count == 0 ? NULL : room_for(block, cores.items, 1, sizeof(struct cores));
    if (plan->cores != NULL)
        transfer_bytes(block, (void *)plan->cores, sizeof(struct cores));

    TABLE(text_pointer) variables = {plan->environment, 0};
    while (plan->environment != NULL && plan->environment[variables.count] != NULL)
        variables.count++;
    RECORDS(block, variables, transfer_text);
    plan->environment = variables.items;
}

char *transfer_pack_plan(const struct plan *plan, size_t *size)
{
    struct block block = {0};
    struct plan copy = *plan;
    transfer_plan(&block, &copy);
    *size = block.size;
    return block.bytes;
}

void transfer_send_plan(int channel, const struct plan *plan)
{
    size_t size = 0;
    char *bytes = transfer_pack_plan(plan, &size);
    channel_send_block(channel, bytes, size);
    free(bytes);
}

/* Only the core knows whether the workload writes as another user, since it made the mounts. */
struct plan transfer_unpack_plan(char *bytes, size_t size, const struct launch *launch)
{
    static struct block block; /* the plan's texts point into its bytes */
    block = (struct block){.is_read = true, .room = size};
    block.bytes = bytes;
    struct plan plan = {.view.roots.launch = launch,
                        .layout.writes_as_another = launch->writes_as_another};
    transfer_plan(&block, &plan);
    return plan;
}

struct plan transfer_await_plan(int channel, const struct launch *launch)
{
    static char *bytes; /* they last as long as the plan, which is to the end */
    size_t size = 0;
    bytes = channel_await_block(channel, &size);
    return transfer_unpack_plan(bytes, size, launch);
}

static void transfer_directory(struct block *block, struct indexed_directory *directory)
{
    transfer_text(block, &directory->name);
    PLAIN(block, directory->holds);
    PLAIN(block, directory->stamp);
    PLAIN(block, directory->children.count);
    if (block->is_read && directory->children.count > 0)
        directory->children.items =
            (void *)room_for(block, NULL, directory->children.count, sizeof(*directory));
    FOR_EACH(child, directory->children)
        transfer_directory(block, child);
}

static void transfer_indexes(struct block *block, struct directory_indexes *indexes)
{
    PLAIN(block, indexes->count);
    indexes->items =
        (void *)room_for(block, indexes->items, indexes->count, sizeof(*indexes->items));
    FOR_EACH(index, *indexes) {
        TABLE(text_pointer) names = {index->names.items, index->names.count};
        RECORDS(block, names, transfer_text);
        index->names = (word_list){(const char **)names.items, names.count};
        transfer_directory(block, &index->top);
    }
}

void transfer_send_indexes(int channel, struct directory_indexes indexes)
{
    struct block block = {0};
    transfer_indexes(&block, &indexes);
    channel_send_block(channel, block.bytes, block.size);
    free(block.bytes);
}

struct directory_indexes transfer_await_indexes(int channel)
{
    static struct block block = {.is_read = true}; /* the names point into its bytes */
    struct directory_indexes indexes = {0};
    block.bytes = channel_await_block(channel, &block.room);
    transfer_indexes(&block, &indexes);
    indexes_mark_stale(&indexes);
    return indexes;
}

static uint64_t add_text(struct block *texts, const char *text, size_t size)
{
    if (text == NULL)
        return 0;
    const size_t offset = texts->size;
    size = size != 0 ? size : strlen(text);
    *(char *)mempcpy(advance(texts, size + 1), text, size) = '\0';
    return offset;
}

void transfer_send_steps(int channel, const step_table *steps)
{
    struct block block = {0};
    struct block texts = {0};
    uint64_t count = steps->count;
    PLAIN(&block, count);
    *advance(&texts, 1) = '\0';
    FOR_EACH(step, *steps) {
        struct step flat = *step;
        flat.path_offset = add_text(&texts, step->path, 0);
        flat.text_offset = add_text(&texts, step->text, step->kind == STEP_NODE ? step->size : 0);
        PLAIN(&block, flat);
    }
    transfer_bytes(&block, texts.bytes, texts.size);
    channel_send_block(channel, block.bytes, block.size);
    free(texts.bytes);
    free(block.bytes);
}
