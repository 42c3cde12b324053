#include "runtime/kit/roster.h"

static struct known_thread *add(struct roster *roster, struct thread *thread, int32_t tid)
{
    table_add(&roster->by[BY_TID], (uint32_t)tid, roster->count);
    *PUSH(roster->items, roster->count) = (struct known_thread){.thread = thread, .tid = tid};
    return &roster->items[roster->count - 1];
}

void roster_reset(struct roster *roster, const struct process *process)
{
    roster_deinit(roster);
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        add(roster, thread, thread->inner_tid ? thread->inner_tid : thread->tid);
    }
}

void roster_deinit(struct roster *roster)
{
    free(roster->items);
    for (size_t i = 0; i < THREAD_KEY_COUNT; i++)
        table_deinit(&roster->by[i]);
    *roster = (struct roster){0};
}

struct known_thread *roster_enrol(struct roster *roster, uint64_t tid, uint64_t address)
{
    struct known_thread *known = roster_find(roster, BY_TID, tid);
    if (!tid || tid > INT32_MAX || (known && known->address))
        return NULL;
    known = known ? known : add(roster, NULL, (int32_t)tid);
    known->address = address;
    return known;
}

void roster_link(struct roster *roster, const struct known_thread *known, enum thread_key key,
                 uint64_t value)
{
    table_add(&roster->by[key], value, (size_t)(known - roster->items));
}

struct known_thread *roster_find(const struct roster *roster, enum thread_key key, uint64_t value)
{
    const size_t index = table_find(&roster->by[key], value);
    return index == NOT_FOUND ? NULL : &roster->items[index];
}
