#include "output/text.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/intern.h"

/* These limits keep a group's heading to a line or two. The JSON report lists every task. */
enum { RANGES_LISTED = 12, NAMES_LISTED = 4, THREADS_LISTED = 8, WAITS_LISTED = 4 };

static size_t count_tasks(const struct task_group *group)
{
    size_t count = 0;
    for (size_t i = 0; i < group->member_count; i++)
        count += !task_group_repeats(group, i);
    return count;
}

/* With samples a task can be in several groups, and is still counted once. A task that has no id
 * gets a key of its own. */
static void print_heading(struct printer *printer, const struct task_group *groups, size_t count,
                          bool names_module)
{
    struct table ids = {0};
    for (size_t i = 0; i < count; i++)
        for (size_t m = 0; m < groups[i].member_count; m++)
            table_add_new(&ids, groups[i].members[m].id ? groups[i].members[m].id : ~ids.count);
    text_color(printer, HEADING);
    const char *noun = task_group_noun(groups);
    buffer_format(&printer->out, "%c%ss", toupper(*noun), noun + 1);
    if (names_module && groups->module) {
        print(printer, " of ");
        escape_quoted(&printer->out, groups->module);
    }
    buffer_format(&printer->out, ": %zu", ids.count);
    text_count(printer, ", with ", count, "distinct stack", "distinct stacks");
    text_color(printer, PLAIN);
    print(printer, "\n");
    table_deinit(&ids);
}

static void print_ids(struct printer *printer, const struct task_group *group)
{
    const struct task_member *members = group->members;
    for (size_t first = 0, last, listed = 0; first < group->member_count; first = last + 1) {
        for (last = first;
             last + 1 < group->member_count && members[last + 1].id - members[last].id <= 1;)
            last++;
        if (!text_list_item(printer, ": ", listed++, RANGES_LISTED))
            return;
        buffer_add_decimal(&printer->out, members[first].id);
        if (members[last].id != members[first].id)
            buffer_format(&printer->out, "-%" PRIu64, members[last].id);
    }
}

static void print_names(struct printer *printer, const struct task_group *group)
{
    for (size_t i = 0, listed = 0; i < group->member_count && listed <= NAMES_LISTED; i++) {
        if (group->members[i].name && !task_group_repeats(group, i) &&
            text_list_item(printer, ": ", listed++, NAMES_LISTED))
            escape_quoted(&printer->out, group->members[i].name);
    }
}

static void print_members(struct printer *printer, const struct task_group *group)
{
    buffer_format(&printer->out, NOTE "%zu", count_tasks(group));
    if (group->state) {
        buffer_format(&printer->out, " %s", task_state_preposition(group->state));
        text_colored(printer, group->urgency == TASK_WAITS_FOR_LOCK ? ALARM : HEADING,
                     group->state);
    }
    if (group->members->name)
        print_names(printer, group);
    else if (group->members->id)
        print_ids(printer, group);
    print(printer, "\n");
}

static void print_frames(struct printer *printer, const struct backtrace *backtrace,
                         const char *label)
{
    for (size_t i = 0; i < backtrace->count && printer_make_room(printer); i++) {
        if (backtrace_omits_before(backtrace, i))
            buffer_format(&printer->out, NOTE NOTE "%zu frames are omitted (see --max-frames)\n",
                          backtrace->omitted);
        print(printer, label);
        if (backtrace->frames[i].frame->is_signal)
            print(printer, "<signal handler called>");
        else
            text_frame_place(printer, &backtrace->frames[i]);
        print(printer, "\n");
    }
}

static void note_threads(struct printer *printer, const struct task_group *group)
{
    struct table listed = {0};
    for (size_t i = 0; i < group->member_count && listed.count <= THREADS_LISTED; i++) {
        const int32_t tid = group->members[i].tid;
        if (tid && table_add_new(&listed, (uint32_t)tid) &&
            text_list_item(printer, NOTE NOTE "on LWP ", listed.count - 1, THREADS_LISTED))
            print_number(printer, tid);
    }
    print(printer, listed.count ? "\n" : "");
    table_deinit(&listed);
}

static void note_wait(struct printer *printer, const struct task_group *group)
{
    uint64_t seconds = 0;
    for (size_t i = 0; i < group->member_count; i++)
        seconds = max_u64(seconds, group->members[i].waited_ms / 1000);
    if (!seconds)
        return;
    print(printer, count_tasks(group) > 1 ? NOTE NOTE "the longest has" : NOTE NOTE "it has");
    print(printer, " waited ");
    duration_in_words(&printer->out, seconds * 1000);
    print(printer, ", by the runtime's estimate\n");
}

/* Each of many tasks has a socket of its own, so they are counted by what their waits share. */
static void note_awaited(struct printer *printer, const struct process *process,
                         const struct task_group *group)
{
    const struct snapshot *snapshot = printer->snapshot;
    const bool is_alone = group->member_count == 1;
    struct intern waits = {0};
    size_t counts[WAITS_LISTED] = {0}, others = 0;
    for (const struct task_member *task = group->members;
         task < group->members + group->member_count; task++) {
        if (!task->wait || !task->diagnosis || !task->wait->endpoint_count)
            continue;
        const struct actor actor = snapshot_task_actor(snapshot, process, group, task);
        AUTO_FREE char *words = (is_alone ? wait_in_words : wait_in_brief)(snapshot, &actor);
        const size_t index =
            intern_add(&waits, (struct span){(const uint8_t *)words, strlen(words)});
        ++*(index < WAITS_LISTED ? &counts[index] : &others);
    }
    for (size_t i = 0; i < min_size(WAITS_LISTED, waits.count); i++) {
        AUTO_FREE char *some = text_format(NOTE NOTE "%zu of them ", counts[i]);
        text_line(printer,
                  is_alone                         ? NOTE NOTE "waiting: "
                  : counts[i] < count_tasks(group) ? some
                                                   : NOTE NOTE,
                  WAIT, buffer_text(&waits.items[i]));
    }
    if (others)
        buffer_format(&printer->out, NOTE NOTE "%zu of them in other waits\n", others);
    intern_deinit(&waits);
}

static void print_group(struct printer *printer, const struct process *process,
                        const struct task_group *group)
{
    print_members(printer, group);
    print_frames(printer, printer_task_backtrace(printer, process, &group->stack), NOTE NOTE);
    text_line(printer, NOTE NOTE, DOUBT, text_end_explanation(group->stack.end));
    print_frames(printer, printer_task_backtrace(printer, process, &group->creator),
                 NOTE NOTE "created by ");
    note_threads(printer, group);
    note_awaited(printer, process, group);
    note_wait(printer, group);
    if (printer->snapshot->hosts[process->host].sample_count > 1)
        text_count(printer, NOTE NOTE "seen ", task_group_weight(group), "time\n", "times\n");
}

void text_tasks(struct printer *printer, const struct process *process)
{
    const struct task_group *groups = process->tasks.groups;
    for (size_t first = 0, end; first < process->tasks.count; first = end) {
        for (end = first; end < process->tasks.count &&
                          !task_group_compare_runtimes(&groups[end], &groups[first]);)
            end++;
        const bool has_twin =
            (first && text_equal(groups[first - 1].runtime, groups[first].runtime)) ||
            (end < process->tasks.count && text_equal(groups[end].runtime, groups[first].runtime));
        print_heading(printer, &groups[first], end - first, has_twin);
        for (size_t i = first; i < end && printer_make_room(printer); i++)
            print_group(printer, process, &groups[i]);
        print(printer, "\n");
    }
}
