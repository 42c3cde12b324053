#include "formats/old_labels.h"

/* Both tables are in the order of the stored numbers. */

static const struct old_runtime {
    char keyword[LABEL_SIZE], title[LABEL_SIZE], noun[LABEL_SIZE];
} runtimes[] = {
    {"", "", ""}, {"go", "Go", "goroutine"}, {"python", "Python", ""}, {"java", "Java", ""}};

static const struct lock_kind locks[] = {
    {.use = LOCK_UNEXAMINED},
    {LOCK_WORD, .name = "word"},
    {LOCK_HELD, .keyword = "mutex", .name = "mutex", .records_holder = true},
    {LOCK_HELD, .keyword = "rwlock", .name = "rwlock"},
    {LOCK_JOIN, .keyword = "join", .name = "the end of a thread"},
    {LOCK_SIGNAL, .name = "condition variable", .spans_words = true},
    {LOCK_SIGNAL, .name = "semaphore"},
    {LOCK_SIGNAL, .name = "barrier", .spans_words = true},
    {LOCK_HELD, .name = "one-time initialisation", .is_internal = true},
    {LOCK_HELD, .name = "C library lock", .is_internal = true},
    {LOCK_HELD, .keyword = "gil", .name = "the GIL", .is_global = true},
    {LOCK_AMBIGUOUS, .keyword = "python-lock", .name = "Python Lock"},
    {LOCK_HELD, .keyword = "python-rlock", .name = "Python RLock"},
    {LOCK_HELD, .keyword = "java-monitor", .name = "Java monitor"},
    {LOCK_HELD, .keyword = "java-lock", .name = "Java lock"},
    {LOCK_HELD, .keyword = "stdio", .name = "stdio lock"},
    {LOCK_HELD, .name = "the initialisation of a static, with its guard"},
};

static const char gil[LABEL_SIZE] = "the GIL";

static const struct old_runtime *runtime_named(const char *keyword)
{
    size_t number = COUNT_OF(runtimes) - 1;
    while (number && !text_equal(keyword, runtimes[number].keyword))
        number--;
    return &runtimes[number];
}

static void add(char label[LABEL_SIZE], const char implied[LABEL_SIZE])
{
    if (!*label)
        memcpy(label, implied, LABEL_SIZE);
}

static void omit(char label[LABEL_SIZE], const char implied[LABEL_SIZE])
{
    if (text_equal(label, implied))
        *label = '\0';
}

void old_labels_add_to_thread(struct runtime_thread *thread)
{
    add(thread->title, runtime_named(thread->keyword)->title);
    if (thread->holds_global_lock)
        add(thread->global_lock, gil);
}

void old_labels_omit_from_thread(struct runtime_thread *thread)
{
    omit(thread->title, runtime_named(thread->keyword)->title);
    omit(thread->global_lock, gil);
}

void old_labels_add_to_tasks(struct task_group *group)
{
    add(group->noun, runtime_named(group->runtime)->noun);
}

void old_labels_omit_from_tasks(struct task_group *group)
{
    omit(group->noun, runtime_named(group->runtime)->noun);
}

static const char *read_keyword(const struct decoder *from)
{
    return runtimes[decode_at_most(from->in, COUNT_OF(runtimes) - 1)].keyword;
}

static void read_lock_kind(const struct decoder *from, struct lock_kind *kind)
{
    *kind = locks[decode_at_most(from->in, COUNT_OF(locks) - 1)];
}
READING_STEP(old_lock_kind, struct lock_kind, read_lock_kind);

static void read_place_runtime(const struct decoder *from, struct place *place)
{
    add(place->runtime, read_keyword(from));
}
READING_STEP(old_place_runtime, struct place, read_place_runtime);

static void read_runtime_thread(const struct decoder *from, struct runtime_thread *thread)
{
    add(thread->keyword, read_keyword(from));
    thread->name = decode_text(from->in);
    thread->holds_global_lock = reader_varint(from->in);
    old_labels_add_to_thread(thread);
}
READING_STEP(old_runtime_thread, struct runtime_thread, read_runtime_thread);

static void read_task_runtime(const struct decoder *from, struct task_group *group)
{
    add(group->runtime, read_keyword(from));
    old_labels_add_to_tasks(group);
}
READING_STEP(old_task_runtime, struct task_group, read_task_runtime);
