/* The state of the watcher, and what its files offer each other. covers.h says what each is for. */
#pragma once

#include "enforcer/lib/host/file_id.h"
#include "enforcer/lib/host/file_status.h"
#include "enforcer/services/covers/id_map.h"
#include "enforcer/services/covers/queues.h"
#include "enforcer/services/plan/cover_note.h"
#include "enforcer/services/plan/denials.h"
#include "enforcer/services/plan/pattern.h"
#include "enforcer/services/plan/plan.h"

/* Times are microseconds of CLOCK_MONOTONIC. */
#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)

/* What by_order.c has seen of one name since it was last covered. */
struct gap {
    bool is_open;
    bool is_replacement; /* it began with a rename onto the cover, which only the host can do */
    bool moved_on;       /* a file was renamed away before it was covered */
    bool was_uncovered;
    unsigned arrivals;
    uint64_t last_arrival; /* the file of the last one that fanotify has told of */
    int64_t began_at;
    /* Uses of the new file, and opens of the old one that were reported after the arrival. */
    bool is_used;
    bool stranger_used; /* by another process than the one that put it there */
    bool stranger_wrote;
    bool is_split; /* its arrival was read too early for the saver's uses to merge with it */
    /* Linux drops the mount a moment before it reports that the file is replaced or removed. */
    bool is_used_early;
    bool stranger_used_old;
};

/* A name that a rule covers, or would cover if it existed. */
struct cover_state {
    struct cover rule;   /* its `path` is not used */
    bool is_planned;     /* its directories were pinned at launch */
    bool was_laid;       /* at some time in this run */
    bool is_laid_late;   /* by the mounter */
    bool is_behind_link; /* a symlink that replaced another covered file leads to it */
    bool holds;          /* it was in place when last checked, and its name has not changed since */
    bool is_hosts;       /* the file that it last covered is known to be the host's */
    unsigned refusals;
    const char *last_warning;
    uint64_t file;       /* the id of that file */
    int64_t vacant_from; /* when the name was last removed; 0 once it is covered again */
    /* For by_mount.c. */
    LIST(uint64_t) arrivals; /* the files that have had the name, and are still to be judged */
    bool is_vacant;          /* the last event removed the name */
    bool has_one_name;       /* the covered file had no other hard link */
    bool needs_final_check;  /* of what the directory holds, when the run has ended */
    int64_t laid_at;
    struct gap gap;
};

/* A path of the host's. It stays the same path when the host replaces the file that is there. */
struct entry {
    struct entry *parent;
    struct entry *first_child;
    struct entry *next;
    struct entry *previous;
    char *name;
    struct cover_state *cover; /* or NULL */
    pattern_list patterns;     /* those that apply in it, if it is a directory */
    bool owns_patterns;        /* else they are its parent's */
    struct index_place indexed;

    /* These describe the directory that it was when last examined. */
    int top;           /* open on it, if a tree starts here; else -1 */
    uint64_t key;      /* of its watch, or 0 */
    uint64_t uses_key; /* of by_order.c's mark on it, or 0 */
    uint32_t use_events;
    uint64_t mount_id;      /* 0 until it has been examined */
    uint64_t written_since; /* a bit, by hash, for each name written since an old file was opened */
    uint64_t moved_from;    /* the bit of the name that was last renamed away */
    bool is_shown;          /* the sandbox shows the host's files in it */
    bool is_writable;       /* the workload's new files in it reach the host */
    bool is_draft;
    bool is_reported;  /* fanotify tells the workload's use of its files from the host's */
    bool is_workloads; /* the workload has made it, and it has not been listed yet */
    bool is_listed;
    bool holds_written_file;
    bool leads_to_cover; /* this entry or one beneath it is planned or was covered, so it stays */

    bool is_due;      /* in `due` */
    bool is_waiting;  /* in `waiting` */
    bool is_unlisted; /* in one of the two lists of directories to list */
    bool is_locked;   /* its permissions, or a parent's, keep the watcher out */
};

typedef LIST(struct entry *) entry_list;

struct written_file {
    const struct cover *rule;
    int file; /* as the sandbox has it */
    bool is_replaced;
    bool is_sealed;
};

struct watcher {
    const struct plan *plan;
    const struct launch *launch;
    int channel; /* to the supervisor, or to the mounter */
    int masks;   /* the sandbox's staging directory */
    int inside;  /* the sandbox's root */
    bool has_mounter;
    bool has_started; /* the workload may be running */
    bool has_ended;

    int inotify;          /* changes in the directories that are not reported */
    int uses;             /* for by_order.c: a group of fanotify without privilege */
    int reported_uses;    /* with privilege: the workload's opens and writes */
    int reported_changes; /* with privilege: changes of names, and the host's writes */
    int64_t began_at;
    int64_t quiet_at; /* when the queues were last found empty, or woke this process */

    wildcard_list denials;
    struct entry *root;
    struct id_map children;    /* by `id_of_name` */
    struct id_map directories; /* by `key` and by `uses_key` */
    entry_list due;            /* to examine at once */
    entry_list waiting;        /* to examine again shortly */
    entry_list unlisted;       /* directories that have appeared */
    entry_list unlisted_at_launch;
    struct entry *opened; /* the directory that `watched_open` gave last, and its descriptor */
    int opened_directory;
    int opened_parent; /* open on the parent of `opened`, or -1 */

    struct id_map files;  /* for by_mount.c */
    struct id_map pids;   /* of the workload's processes that have opened a file */
    int64_t lost_at;      /* when it last missed or forgot some of the workload's uses */
    bool saw_denied_name; /* the workload has opened a file whose name a denial ends in */
    size_t unread_uses;   /* for by_order.c */
    LIST(struct written_file) written_files;
    LIST(char *) unsaid; /* messages that wait for room on standard error */
    size_t warnings;
};

/* What lies at an entry now. */
struct sighting {
    struct entry *entry;
    uint64_t file; /* 0 if nothing does */
    struct file_status status;
};

/* covers.c */

int64_t now_us(void);
/* Takes the events about names from the queues. It only marks entries, and frees none. */
void watcher_read_changes(struct watcher *watcher);

/* entries.c */

/* Makes the entries of the plan's covers and of its denials, and marks them to be examined. */
void entries_open(struct watcher *watcher);
/* Makes the entry of an absolute path, which is kept for the whole run. */
struct entry *watched_at(struct watcher *watcher, const char *path);
struct entry *watched_find(const struct watcher *watcher, const struct entry *parent,
                           const char *name);
struct entry *watched_make(struct watcher *watcher, struct entry *parent, const char *name);
/* Finds the entry, or makes it if a rule leads to this name. Else returns NULL. */
struct entry *watched_for(struct watcher *watcher, struct entry *parent, const char *name,
                          bool is_directory);
/* Applies a part of a pattern in this directory from now on. */
void watched_add_pattern(struct watcher *watcher, struct entry *directory, struct pattern pattern);
/* Gives the entry a cover, or widens the one that it has. */
void watched_add_cover(struct entry *entry, struct cover rule);
/* Frees the entry, and then its parents, for as long as nothing needs them. */
void watched_prune(struct watcher *watcher, struct entry *entry);
/* On the heap. */
char *watched_path(const struct entry *entry);
/* An O_PATH descriptor that holds until the next call; or -1 with errno set. */
int watched_open(struct watcher *watcher, struct entry *directory);
void watched_mark_due(struct watcher *watcher, struct entry *entry);
void watched_mark_waiting(struct watcher *watcher, struct entry *entry);
/* Keeps the entry and its parents for the rest of the run. */
void watched_keep(struct entry *entry);
/* Calls `visit` on every entry, parents first. It must free none. */
void entries_visit(struct watcher *watcher, void (*visit)(struct watcher *, struct entry *));

/* examine.c */

/* Brings the entry, its cover and its watch up to date. It may free the entry. */
void watched_examine(struct watcher *watcher, struct entry *entry);
/* Returns false if the name is seen to have lost that file since. */
bool sighting_is_current(struct watcher *watcher, const struct sighting *sighting);
/* Examines the names in it that the rules lead to, and adds the directories to `unlisted`. */
void watched_list_directory(struct watcher *watcher, struct entry *directory, entry_list *unlisted);

/* requests.c */

/* Whether it takes away more than the right to write, so that any open of the file matters. */
bool cover_withholds(const struct cover_state *cover);
/* If it returns false because permissions are in the way, errno is EACCES. */
bool cover_is_in_place(const struct watcher *watcher, const struct entry *entry);
/* Asks the mounter. `mask` is a staged file's name, or NULL. Returns 0 or an errno. */
int mounter_ask(struct watcher *watcher, const char *path, uint32_t restrictions, const char *mask);
/* Covers the file. Returns false if its name has changed again; it is then examined again. */
bool cover_lay(struct watcher *watcher, const struct sighting *sighting);
/* Records what the cover now lies on, and tells the clean-up whether to leave that alone. */
void cover_adopt(struct watcher *watcher, const struct sighting *sighting, bool is_hosts);
/* Records that the name no longer holds the file that was covered. */
void cover_release(struct watcher *watcher, struct entry *entry);
void cleanup_tell(const struct watcher *watcher, struct cover_note note, const char *path);
/* In both, the rule and the path come before `text`. The second ends the run. */
void watcher_warn(struct watcher *watcher, origin_id origin, const char *path, const char *text);
_Noreturn void watcher_fail(struct watcher *watcher, origin_id origin, const char *path,
                            const char *text);
/* `text` is a constant, and is not repeated for one entry. */
void cover_warn(struct watcher *watcher, struct entry *entry, const char *text);
/* Prints the messages that wait, for as long as standard error has room within `wait_ms`. */
void watcher_speak(struct watcher *watcher, int wait_ms);

/* by_mount.c and by_order.c. `entry` is NULL for a name that no rule leads to. */

void by_mount_hear(struct watcher *watcher, struct entry *entry, const struct file_event *event);
/* Returns whether the workload has used any file. */
bool by_mount_read_uses(struct watcher *watcher);
void by_mount_settle(struct watcher *watcher, const struct sighting *sighting);
/* Whether the workload has made this directory. It reads changes, so register the watch first. */
bool by_mount_is_workloads(struct watcher *watcher, const struct entry *directory, uint64_t id);
/* For each entry, once the workload is gone. */
void by_mount_finish(struct watcher *watcher, struct entry *entry);

/* The events that it needs from the directory of this cover. */
uint32_t by_order_events(const struct watcher *watcher, const struct cover_state *cover);
void by_order_hear(struct watcher *watcher, struct entry *directory, struct entry *entry,
                   const struct file_event *event);
void by_order_settle(struct watcher *watcher, const struct sighting *sighting);
/* Empties its own queue now and then. Call it when no entry is due. */
void by_order_rest(struct watcher *watcher);

/* written_files.c */

void written_files_open(struct watcher *watcher);
/* Returns whether it must be called again shortly, even if nothing happens. */
bool written_files_check(struct watcher *watcher);
