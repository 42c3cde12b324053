#include "output/text.h"

#include "model/cgroup.h"
#include "output/admissions.h"

static void print_labelled(struct printer *printer, const char *label, const char *value)
{
    if (!value || !*value)
        return;
    print(printer, label);
    escape_for_terminal(&printer->out, value);
}

static void print_opening(struct printer *printer, uint32_t index)
{
    const struct host *host = &printer->snapshot->hosts[index];
    const bool named = host->is_survey || printer->snapshot->host_count > 1;
    if (named) {
        text_color(printer, HEADING);
        print_labelled(printer, "Host ", host_label(host));
        text_color(printer, PLAIN);
        print_labelled(printer, ", kernel ", host->kernel);
        if (host->time) {
            print(printer, ", time ");
            format_time(&printer->out, host->time);
        }
        print_labelled(printer, ", load ", host->load);
        print(printer, "\n");
    }
    if (host->sample_count > 1)
        buffer_format(&printer->out, "Sampled %zu times in %.3f s\n", host->sample_count,
                      host_sampled_seconds(host));
    AUTO_FREE char *unfairness =
        index == 0 && host->sample_count > 1 ? unfairness_in_words(printer->snapshot) : NULL;
    text_line(printer, "", DOUBT, unfairness);
    if (named || host->sample_count > 1)
        print(printer, "\n");
}

void text_command_line(struct printer *printer, const struct process *process, const char *lead)
{
    const char *separator = lead;
    size_t offset = 0;
    for (char *argument; (argument = command_line_next(process, &offset)); free(argument)) {
        print_labelled(printer, separator, argument);
        separator = *argument ? " " : separator;
    }
}

static void print_process_heading(struct printer *printer, const struct process *process)
{
    text_color(printer, HEADING);
    text_process_label(printer, "Process ", process);
    text_color(printer, PLAIN);
    if (process->arch)
        buffer_format(&printer->out, " (%s)", process->arch->name);
    text_command_line(printer, process, ": ");
    print(printer, "\n");
    if (printer->snapshot->hosts[process->host].is_survey)
        buffer_format(&printer->out, NOTE "parent %d\n", process->parent);
    AUTO_FREE char *workload = cgroup_in_words(process->cgroup);
    text_line(printer, NOTE "in ", PLAIN, workload);
    if (process->inner_pid && process->inner_pid != process->pid)
        buffer_format(&printer->out, NOTE "pid %d in its own namespace\n", process->inner_pid);
    if (process->status != PROCESS_OK) {
        print(printer, NOTE);
        text_colored(printer, DOUBT,
                     process->status == PROCESS_KERNEL ? "kernel thread"
                                                       : process_status_name(process->status));
        if (process->status == PROCESS_PARTIAL || process->status == PROCESS_DENIED)
            print_labelled(printer, ": ", process->problem);
        print(printer, "\n");
    } else {
        text_line(printer, NOTE, PLAIN, process->problem);
    }
    text_line(printer, NOTE, PLAIN, process->runtime_note);
    AUTO_BUFFER struct buffer notes = {0};
    descriptor_notes(&notes, printer->snapshot, process, false);
    for (size_t at = 0; at < notes.size; at += strlen((const char *)notes.data + at) + 1)
        text_line(printer, NOTE, WAIT, (const char *)notes.data + at);
    print(printer, "\n");
}

static void print_thread(struct text *text, struct thread_ref ref)
{
    struct printer *printer = text->printer;
    const struct process *process = &printer->snapshot->processes[ref.process];
    text_stack(text, ref);
    if (!printer->settings->frames_only) {
        const struct actor actor = snapshot_actor(printer->snapshot, ref);
        text_activity_lines(printer, &actor, 1, NOTE);
        text_wait_notes(printer, ref);
        text_runtime_note(printer, &process->threads[ref.thread].runtime);
        text_circumstances(printer, ref);
        if (printer->snapshot->hosts[process->host].sample_count > 1)
            text_sample_note(printer, ref);
    }
    print(printer, "\n");
}

/* Threads are printed with the highest number first, as in gdb. */
static void print_threads(struct text *text, uint32_t index, bool crashed)
{
    const struct process *process = &text->printer->snapshot->processes[index];
    for (size_t i = process->thread_count; i-- > 0 && printer_make_room(text->printer);) {
        const struct thread *thread = &process->threads[i];
        if (!thread->hidden && (thread->fatal_signal != 0) == crashed)
            print_thread(text, (struct thread_ref){index, (uint32_t)i});
    }
}

/* A process whose threads are all hidden is left out. Otherwise hundreds of headings would bury the
 * few threads that were asked for. */
static bool is_filtered_out(const struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++)
        if (!process->threads[i].hidden)
            return false;
    return process->thread_count && !process->tasks.count && !process->named &&
           process->status != PROCESS_PARTIAL;
}

/* A named process with nothing to show is not listed; it is reported on standard error instead. */
static bool is_listed(const struct process *process)
{
    const bool has_kernel_stack = process->status == PROCESS_KERNEL && process->thread_count &&
                                  process->threads->kernel_stack;
    return !process->hidden && !is_filtered_out(process) &&
           (!process->named || process_has_stacks(process) || has_kernel_stack);
}

static void print_process(struct text *text, uint32_t index)
{
    struct printer *printer = text->printer;
    const struct process *process = &printer->snapshot->processes[index];
    const bool has_threads = process_has_stacks(process) || process->status == PROCESS_KERNEL;
    const bool grouped = printer->settings->group;
    const bool groups_say_all = grouped && has_threads && process->status != PROCESS_PARTIAL &&
                                !process->tasks.count && !process->runtime_note;
    if (!is_listed(process) || groups_say_all)
        return;
    if (!printer->settings->frames_only)
        print_process_heading(printer, process);
    if (has_threads && !grouped) {
        print_threads(text, index, true);
        print_threads(text, index, false);
    }
    if (!printer->settings->frames_only)
        text_tasks(printer, process);
}

static void print_counts(struct printer *printer)
{
    const struct snapshot *snapshot = printer->snapshot;
    size_t counts[PROCESS_STATUS_COUNT] = {0}, total = 0;
    for (size_t i = 0; i < snapshot->process_count; i++) {
        counts[snapshot->processes[i].status] += !snapshot->processes[i].hidden;
        total += !snapshot->processes[i].hidden;
    }
    text_count(printer, "End of report: ", total, "process", "processes");
    buffer_format(&printer->out,
                  ", %zu whole, %zu partial, %zu denied, %zu exited, %zu zombie, %zu kernel",
                  counts[PROCESS_OK], counts[PROCESS_PARTIAL], counts[PROCESS_DENIED],
                  counts[PROCESS_EXITED], counts[PROCESS_ZOMBIE], counts[PROCESS_KERNEL]);
    if (snapshot->finding_count) {
        text_count(printer, "; ", snapshot->finding_count, "finding", "findings");
    }
    print(printer, "\n");
}

/* A summary shows no stacks, so its reader must be told what the findings could not take in. */
static void print_blind_spots(struct printer *printer)
{
    const struct snapshot *snapshot = printer->snapshot;
    bool any_sleeper = false, any_timed = false;
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        const struct host *host = &snapshot->hosts[snapshot->processes[ref.process].host];
        any_sleeper |= thread->state != 'R' && thread->state != 'Z';
        any_timed |= thread->sleep_known || host->sample_count > 1;
    }
    if (any_sleeper && !any_timed)
        print(printer,
              "How long the threads have waited is not known, so a hang may have been missed.\n");
}

/* A reader takes in a few stacks as fast as an overview of them. */
static bool has_many_stacks(const struct snapshot *snapshot)
{
    enum { FEW_STACKS = 3 };
    size_t count = 0;
    struct thread_ref ref = THREAD_REF_START;
    while (count <= FEW_STACKS && snapshot_next_thread(snapshot, &ref))
        count += process_has_stacks(&snapshot->processes[ref.process]);
    for (size_t i = 0; i < snapshot->process_count; i++)
        count += snapshot->processes[i].hidden ? 0 : snapshot->processes[i].tasks.count;
    return count > FEW_STACKS;
}

static void print_first_screen(struct printer *printer)
{
    const struct snapshot *snapshot = printer->snapshot;
    for (uint32_t i = 0; i < snapshot->host_count; i++)
        print_opening(printer, i);
    text_findings(printer);
    if (printer->settings->summary) {
        print(printer, snapshot->finding_count ? "" : "No findings.\n");
        print_blind_spots(printer);
    }
    if (printer->settings->summary || has_many_stacks(snapshot))
        text_overview(printer);
}

static void print_closing(const struct text *text)
{
    struct printer *printer = text->printer;
    if (!printer->settings->summary) {
        text_file_notes(text);
        printer_flush(printer);
        if (printer->settings->screen_rows &&
            printer->lines_flushed >= printer->settings->screen_rows)
            text_findings_again(printer);
    }
    if (printer->snapshot->cut_short)
        print(printer,
              "This report is partial: time or resources ran out, or a file was damaged.\n");
    bool any_survey = false;
    for (size_t i = 0; i < printer->snapshot->host_count; i++)
        any_survey |= printer->snapshot->hosts[i].is_survey;
    if (any_survey)
        print_counts(printer);
}

void print_text(struct printer *printer)
{
    const struct snapshot *snapshot = printer->snapshot;
    struct text text = {.printer = printer};
    if (!printer->settings->frames_only)
        print_first_screen(printer);
    if (printer->settings->group)
        text_groups(&text);
    for (uint32_t i = 0;
         !printer->settings->summary && i < snapshot->process_count && printer_make_room(printer);
         i++)
        print_process(&text, i);
    if (!printer->settings->frames_only)
        print_closing(&text);
    buffer_deinit(&text.last_frames);
    free(text.unnamed);
    table_deinit(&text.unnamed_index);
}
