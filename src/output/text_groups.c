#include "output/text.h"

#include <inttypes.h>

#include "analysis/groups.h"
#include "base/clock.h"
#include "base/intern.h"

/* These limits keep a group's description short. The JSON report lists every member. */
enum { PROCESSES_LISTED = 10, NAMES_LISTED = 4, TASK_RANGES_LISTED = 12 };

static int64_t id_of(const struct actor *actor)
{
    return actor->thread ? actor->thread->tid : (int64_t)min_u64(actor->task->id, INT64_MAX);
}

/* The actors have one noun, and either all have ids or none has. */
static void print_id_ranges(struct printer *printer, const struct actor *actors, size_t count)
{
    if (!actors->thread && !actors->task->id) {
        struct headcount nameless = {0};
        headcount_add(&nameless, actors, count);
        text_headcount(printer, "", &nameless, "", "");
        return;
    }
    print(printer, actors->thread ? "LWP" : actor_noun(actors));
    for (size_t first = 0, last, listed = 0; first < count; first = last + 1) {
        for (last = first;
             last + 1 < count && id_of(&actors[last + 1]) - 1 == id_of(&actors[last]);)
            last++;
        if (!text_list_item(printer, " ", listed++, actors->thread ? SIZE_MAX : TASK_RANGES_LISTED))
            return;
        print_number(printer, id_of(&actors[first]));
        if (last > first) {
            print(printer, "-");
            print_number(printer, id_of(&actors[last]));
        }
    }
}

static void print_names(struct printer *printer, const struct actor *actors, size_t count)
{
    const char *names[NAMES_LISTED + 1] = {0};
    size_t listed = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = actor_name(&actors[i]);
        if (!*name || text_among(name, names))
            continue;
        if (!text_list_item(printer, " ", listed, NAMES_LISTED))
            return;
        escape_quoted(&printer->out, name);
        names[listed++] = name;
    }
}

static bool are_listed_together(const struct actor *a, const struct actor *b)
{
    return text_equal(actor_noun(a), actor_noun(b)) && (a->thread || !id_of(a) == !id_of(b));
}

void text_actor_ids(struct printer *printer, struct actor *actors, size_t count)
{
    SORT(actors, count, compare_actors);
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && are_listed_together(&actors[first], &actors[end]);)
            end++;
        print(printer, first ? "; " : "");
        print_id_ranges(printer, actors + first, end - first);
        if (!printer->settings->no_thread_names)
            print_names(printer, actors + first, end - first);
    }
}

void text_headcount(struct printer *printer, const char *lead, const struct headcount *count,
                    const char *adjective, const char *after)
{
    print(printer, lead);
    headcount_in_words(&printer->out, count, adjective);
    print(printer, after);
}

void text_actor_list(struct printer *printer, const struct actor *actors, size_t count,
                     bool with_commands)
{
    AUTO_FREE struct actor *sorted = ALLOCATE(struct actor, count);
    memcpy(sorted, actors, count * sizeof *sorted);
    SORT(sorted, count, compare_actors);
    size_t processes = 0;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && sorted[end].process == sorted[first].process;)
            end++;
        if (++processes > PROCESSES_LISTED)
            continue;
        const struct process *process = sorted[first].process;
        text_process_label(printer, NOTE "process ", process);
        print(printer, ": ");
        text_actor_ids(printer, sorted + first, end - first);
        if (with_commands)
            text_command_line(printer, process, "\n" NOTE NOTE);
        print(printer, "\n");
    }
    if (processes > PROCESSES_LISTED)
        text_count(printer, NOTE "and ", processes - PROCESSES_LISTED, "more process\n",
                   "more processes\n");
}

static void print_heading(struct printer *printer, const struct group *group, bool sampled)
{
    const struct snapshot *snapshot = printer->snapshot;
    struct intern hosts = {0};
    text_color(printer, HEADING);
    text_count(printer, "", group->member_count, "thread", "threads");
    if (sampled)
        text_count(printer, ", seen ", group->samples, "time", "times");
    for (size_t i = 0; snapshot->host_count > 1 && i < group->member_count; i++) {
        const char *name = host_label(&snapshot->hosts[group->members[i].process->host]);
        const size_t known = hosts.count;
        if (intern_add(&hosts, (struct span){(const uint8_t *)name, strlen(name)}) == known) {
            print(printer, known ? ", " : " on ");
            escape_for_terminal(&printer->out, name);
        }
    }
    intern_deinit(&hosts);
    print(printer, ":");
    text_color(printer, PLAIN);
    print(printer, "\n");
    text_actor_list(printer, group->members, group->member_count, true);
}

static void note_sleep(struct printer *printer, const struct group *group)
{
    uint64_t asleep_ms = UINT64_MAX;
    for (size_t i = 0; i < group->member_count; i++)
        asleep_ms = min_u64(asleep_ms, group->members[i].thread->asleep_ms);
    if (group->member_count == 1) {
        text_wait_notes(printer, group->members->ref);
    } else if (asleep_ms >= LONG_WAIT_MS) {
        print(printer, NOTE "each asleep for at least ");
        duration_in_words(&printer->out, asleep_ms / 1000 * 1000);
        print(printer, "\n");
    }
}

static void note_samples(struct printer *printer, const struct group *group)
{
    size_t still = 0;
    uint64_t cpu_ns = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct history *history = printer_history(printer, group->members[i].ref);
        still += history->never_moved;
        cpu_ns += history->cpu_ns;
    }
    buffer_format(&printer->out, NOTE "%zu of %zu never moved; %s used %.2f ms of CPU in all\n",
                  still, group->member_count, group->member_count == 1 ? "it" : "they",
                  (double)cpu_ns / (double)MILLISECOND);
}

static void print_group(struct text *text, const struct group *group)
{
    struct printer *printer = text->printer;
    const struct snapshot *snapshot = printer->snapshot;
    const struct thread_ref first = group->members->ref;
    const bool sampled = snapshot->hosts[snapshot->processes[first.process].host].sample_count > 1;
    print_heading(printer, group, sampled);
    text_stack(text, first);
    text_activity_lines(printer, group->members, group->member_count, NOTE);
    note_sleep(printer, group);
    text_circumstances(printer, first);
    if (sampled)
        note_samples(printer, group);
    print(printer, "\n");
}

void text_groups(struct text *text)
{
    const struct snapshot *snapshot = text->printer->snapshot;
    struct groups groups = groups_find(snapshot, text->printer->settings->brief);
    for (size_t i = 0; i < groups.count && printer_make_room(text->printer); i++)
        print_group(text, &groups.items[i]);
    groups_deinit(&groups);
}
