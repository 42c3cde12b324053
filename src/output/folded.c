#include "output/folded.h"

#include <ctype.h>

#include "analysis/activity.h"
#include "base/intern.h"

static void add_name(struct buffer *line, const char *before, const char *name, const char *after)
{
    if (line->size)
        buffer_add_text(line, ";");
    buffer_add_text(line, before);
    const size_t start = line->size;
    escape_for_terminal(line, *name ? name : "[unnamed]");
    for (size_t i = start; i < line->size; i++)
        if (line->data[i] == ';')
            line->data[i] = ':';
    /* flamegraph.pl would take a number at the end of a name for a count. */
    size_t end = line->size;
    while (end > start && strchr("0123456789.", line->data[end - 1]))
        end--;
    if (end > start && line->data[end - 1] == ' ')
        line->data[end - 1] = '_';
    buffer_add_text(line, after);
}

struct frame_title folded_frame_title(const struct named_frame *named)
{
    if (named->frame->is_signal)
        return (struct frame_title){"signal handler called", true};
    if (named->place->function)
        return (struct frame_title){named->place->function, false};
    if (named->path && *named->path == '[')
        return (struct frame_title){named->path, false};
    return (struct frame_title){named->path ? path_base_name(named->path) : "unknown", true};
}

const char *folded_root_title(const struct backtrace *backtrace, enum stack_end end)
{
    if (end == END_OUTERMOST || end == END_KERNEL_ONLY)
        return NULL;
    return backtrace->total ? "incomplete" : stack_end_name(end);
}

static void add_frame(struct buffer *line, const struct named_frame *named)
{
    const struct frame_title title = folded_frame_title(named);
    add_name(line, title.in_brackets ? "[" : "", title.text, title.in_brackets ? "]" : "");
    if (named->guessed)
        buffer_add_text(line, " (?)");
}

static void add_kernel_frames(struct buffer *line, const char *stack)
{
    AUTO_FREE char *copy = text_copy(stack);
    for (char *function = NULL; function != copy;) {
        char *newline = strrchr(copy, '\n');
        function = newline ? newline + 1 : copy;
        function[strcspn(function, "+")] = '\0';
        if (*function)
            add_name(line, "", function, "_[k]");
        if (newline)
            *newline = '\0';
    }
}

static void add_frames(struct buffer *line, const struct backtrace *backtrace, enum stack_end end)
{
    const char *root = folded_root_title(backtrace, end);
    if (root)
        add_name(line, "[", root, "]");
    for (size_t i = backtrace->count; i-- > 0;) {
        if (backtrace_omits_before(backtrace, i + 1))
            add_name(line, "[", "omitted", "]");
        add_frame(line, &backtrace->frames[i]);
    }
}

/* A task's state stands where a thread's name would. */
static void fold_tasks(struct buffer *line, struct printer *printer, const struct process *process,
                       const struct task_group *group)
{
    add_name(line, "", process->name, "");
    AUTO_FREE char *opening = text_format("[%s: ", task_group_noun(group));
    add_name(line, opening, group->state ? group->state : "unknown", "]");
    add_frames(line, printer_task_backtrace(printer, process, &group->stack), group->stack.end);
}

/* Turns "pool-1-thread-12" into "pool-*-thread-*", and leaves "python3" alone. */
static char *pool_name(const char *name)
{
    struct buffer pool = {0};
    for (const char *at = name; *at;) {
        const size_t digits = at > name && !isalnum((uint8_t)at[-1]) ? strspn(at, "0123456789") : 0;
        buffer_add_chars(&pool, digits ? "*" : at, 1);
        at += digits ? digits : 1;
    }
    return buffer_take_text(&pool);
}

/* Returns the hashes of the pool names that stand for more than one name. */
static struct table find_pools(const struct snapshot *snapshot)
{
    struct table names = {0}, seen = {0}, pools = {0};
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        if (!table_add_new(&names, hash_text(0, thread_given_name(thread))))
            continue;
        AUTO_FREE char *pool = pool_name(thread_given_name(thread));
        if (!table_add_new(&seen, hash_text(0, pool)))
            table_add_new(&pools, hash_text(0, pool));
    }
    table_deinit(&names);
    table_deinit(&seen);
    return pools;
}

static void add_thread_name(struct buffer *line, const struct thread *thread,
                            const struct table *pools)
{
    const char *name = pools ? thread_given_name(thread) : thread->name;
    AUTO_FREE char *pool = pools ? pool_name(name) : NULL;
    add_name(line, "", pool && table_find(pools, hash_text(0, pool)) != NOT_FOUND ? pool : name,
             "");
}

/* `pools` is NULL under FOLD_EXACT. */
static void fold_thread(struct buffer *line, struct printer *printer, struct thread_ref ref,
                        const struct table *pools)
{
    const struct process *process = &printer->snapshot->processes[ref.process];
    const struct thread *thread = &process->threads[ref.thread];
    const struct backtrace *backtrace = printer_backtrace(printer, ref);
    add_name(line, "", process->name, "");
    if (!printer->settings->no_thread_names)
        add_thread_name(line, thread, pools);
    add_frames(line, backtrace, thread->stack.end);
    const char *kernel_stack = printer_kernel_stack(printer, ref);
    if (kernel_stack)
        add_kernel_frames(line, kernel_stack);
}

/* The separator sorts before any other character, so that stacks with a common start are
 * adjacent. */
static unsigned sort_rank(char c)
{
    return c == ';' ? 1 : (uint8_t)c;
}

static int compare_stacks(const void *a, const void *b)
{
    const char *left = ((const struct folded_stack *)a)->line;
    const char *right = ((const struct folded_stack *)b)->line;
    for (; *left && *left == *right; left++)
        right++;
    return compare_u64(sort_rank(*left), sort_rank(*right));
}

/* Adds `weight` to the count of the stack in `line`, and empties `line` for the next stack. */
static void count_line(struct folded *folded, struct intern *lines, struct buffer *line,
                       uint64_t weight, bool running)
{
    const size_t index = intern_add(lines, buffer_span(line));
    if (index >= folded->count)
        *PUSH(folded->stacks, folded->count) = (struct folded_stack){0};
    folded->stacks[index].count += weight;
    folded->stacks[index].running += running ? weight : 0;
    line->size = 0;
}

static bool is_left_out(struct printer *printer, const struct actor *actor, enum folding folding)
{
    if (folding != FOLD_BUSY)
        return false;
    backtrace_fill_actor(&printer->backtrace, printer->snapshot, actor);
    return actor_is_idle(actor, &printer->backtrace);
}

struct folded folded_collect(struct printer *printer, enum folding folding)
{
    struct folded folded = {0};
    struct intern lines = {0};
    struct table pools = find_pools(printer->snapshot);
    AUTO_BUFFER struct buffer line = {0};
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(printer->snapshot, &ref));) {
        const struct actor actor = snapshot_actor(printer->snapshot, ref);
        if (is_left_out(printer, &actor, folding)) {
            folded.left_out += thread_weight(thread);
            continue;
        }
        fold_thread(&line, printer, ref, folding == FOLD_EXACT ? NULL : &pools);
        count_line(&folded, &lines, &line, thread_weight(thread), thread->state == 'R');
    }
    for (size_t p = 0; p < printer->snapshot->process_count; p++) {
        const struct process *process = &printer->snapshot->processes[p];
        for (size_t i = 0; !process->hidden && i < process->tasks.count; i++) {
            const struct task_group *group = &process->tasks.groups[i];
            if (is_left_out(printer, &(struct actor){.process = process, .group = group},
                            folding)) {
                folded.left_out += task_group_weight(group);
                continue;
            }
            fold_tasks(&line, printer, process, group);
            count_line(&folded, &lines, &line, task_group_weight(group),
                       group->urgency == TASK_ACTIVE);
        }
    }
    for (size_t i = 0; i < folded.count; i++)
        folded.stacks[i].line = buffer_take_text(&lines.items[i]);
    intern_deinit(&lines);
    table_deinit(&pools);
    SORT(folded.stacks, folded.count, compare_stacks);
    return folded;
}

void folded_deinit(struct folded *folded)
{
    for (size_t i = 0; i < folded->count; i++)
        free(folded->stacks[i].line);
    free(folded->stacks);
    *folded = (struct folded){0};
}

void print_folded(struct printer *printer)
{
    struct folded folded = folded_collect(printer, FOLD_EXACT);
    for (size_t i = 0; i < folded.count && printer_make_room(printer); i++) {
        print(printer, folded.stacks[i].line);
        print(printer, " ");
        buffer_add_decimal(&printer->out, folded.stacks[i].count);
        print(printer, "\n");
    }
    folded_deinit(&folded);
}
