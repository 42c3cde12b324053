#include "output/overview_words.h"

#include <ctype.h>
#include <inttypes.h>

#include "output/words.h"

char *overview_entry_name(const struct overview_entry *entry)
{
    enum { SHORTEST_PREFIX = 3 };
    size_t length = entry->name_length;
    if (!entry->names_differ)
        return length ? text_copy_part(entry->name, length) : NULL;
    while (length && isdigit((unsigned char)entry->name[length - 1]))
        length--;
    return length >= SHORTEST_PREFIX ? text_format("%.*s*", (int)length, entry->name) : NULL;
}

static void add_call(struct buffer *out, const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    if (actor->task && actor->group->state)
        buffer_add_text(out, actor->group->state);
    else if (wait->in_call && wait->call)
        buffer_add_text(out, wait->call->name);
    else if (wait->in_call)
        buffer_format(out, "system call %" PRId64, wait->number);
}

/* The words for a lock have said whether it has a timeout. That of an event loop, or of a client
 * that has already waited for longer, only makes it poll again. */
static bool timeout_ends_wait(const struct wait *wait)
{
    bool polls_again = wait_is_epoll(wait) || (wait->polled_count && !wait_is_notable(wait));
    for (size_t i = 0; i < wait->endpoint_count; i++)
        polls_again |= wait->endpoints[i].quiet_ms > wait->timeout_ms;
    return wait->timeout_ms && !wait->timeout_is_rest && !wait_is_for_lock(wait) && !polls_again;
}

/* A timeout that was worked out from a deadline is a little short. */
static uint64_t round_timeout(uint64_t milliseconds)
{
    const uint64_t step = milliseconds > 9000 ? 1000 : milliseconds > 900 ? 100 : 1;
    return (milliseconds + step / 2) / step * step;
}

char *overview_wait_in_words(const struct snapshot *snapshot, const struct actor *actor)
{
    const struct wait *wait = actor->wait;
    AUTO_BUFFER struct buffer out = {0};
    AUTO_FREE char *brief = wait_in_brief(snapshot, actor);
    if (brief)
        buffer_add_text(&out, brief);
    else
        add_call(&out, actor);
    if (out.size && timeout_ends_wait(wait)) {
        buffer_add_text(&out, brief ? ", timeout " : " for ");
        duration_in_words(&out, round_timeout(wait->timeout_ms));
    }
    return out.size ? buffer_take_text(&out) : NULL;
}

static int compare_names(const void *a, const void *b)
{
    const struct process *left = *(const struct process *const *)a;
    const struct process *right = *(const struct process *const *)b;
    const int order = strcmp(left->name, right->name);
    return order ? order : (left > right) - (left < right);
}

static int compare_namesakes(const void *a, const void *b)
{
    const struct namesakes *left = a, *right = b;
    return left->count != right->count ? compare_u64(right->count, left->count)
                                       : compare_names(left->processes, right->processes);
}

struct folded_processes folded_processes_list(const struct overview *overview)
{
    struct folded_processes folded = {.all_idle = true};
    for (size_t i = 0; i < overview->count; i++) {
        const struct overview_section *section = &overview->sections[i];
        for (size_t p = 0; !section->shown && p < section->process_count; p++)
            *PUSH(folded.all, folded.count) = section->processes[p];
        folded.all_idle &= section->shown || section->relevance > RELEVANCE_AT_WORK;
    }
    array_sort(folded.all, folded.count, sizeof(const struct process *), compare_names);
    for (size_t i = 0; i < folded.count; i++) {
        if (!i || !text_equal(folded.all[i]->name, folded.all[i - 1]->name))
            PUSH(folded.names, folded.name_count)->processes = &folded.all[i];
        folded.names[folded.name_count - 1].count++;
    }
    SORT(folded.names, folded.name_count, compare_namesakes);
    return folded;
}

void folded_processes_deinit(struct folded_processes *folded)
{
    free(folded->all);
    free(folded->names);
}
