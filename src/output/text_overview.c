/* Prints the overview. analysis/overview_folding.c reckons with the rows that it takes. */
#include <inttypes.h>

#include "model/cgroup.h"
#include "output/overview_words.h"
#include "output/process_words.h"
#include "output/text.h"

enum {
    LABEL_WIDTH = 12,
    LONGEST_COMMAND = 110,
    LONGEST_FUNCTION = 70,
    PIDS_LISTED = 8,
    NAMES_LISTED = 8
};

struct sheet {
    struct printer *printer;
    const char *margin;
    bool has_folded;
};

static void start_row(const struct sheet *sheet, enum color color, const char *label)
{
    struct printer *printer = sheet->printer;
    print(printer, sheet->margin);
    print(printer, NOTE);
    if (*label)
        text_colored(printer, color, label);
    buffer_format(&printer->out, "%*s",
                  (int)(LABEL_WIDTH - min_size(strlen(label), LABEL_WIDTH - 1)), "");
}

/* The first column says how long they have waited, unless their state says more. */
static void start_entry(const struct sheet *sheet, const struct overview_entry *entry)
{
    static const char *const states[STANCE_COUNT] = {
        [STANCE_CRASHED] = "crashed", [STANCE_STOPPED] = "stopped", [STANCE_RUNNING] = "running",
        [STANCE_BUSY] = "busy",       [STANCE_UNKNOWN] = "unknown", [STANCE_IDLE] = "idle",
        [STANCE_INTERNAL] = "idle",
    };
    AUTO_BUFFER struct buffer label = {0};
    if (states[entry->stance]) {
        buffer_add_text(&label, states[entry->stance]);
    } else if (entry->longest_ms < LONG_WAIT_MS) {
        buffer_add_text(&label, entry->knows_time ? "under 1s" : "waiting");
    } else {
        const bool differ = entry->shortest_ms < max_u64(entry->longest_ms / 2, LONG_WAIT_MS);
        buffer_add_text(&label, differ ? "max " : "");
        duration_in_words(&label, (differ ? entry->longest_ms : entry->shortest_ms) / 1000 * 1000);
    }
    start_row(sheet, stance_is_notable(entry->stance) ? HEADING : PLAIN, buffer_text(&label));
}

static void print_members(struct printer *printer, const struct overview_entry *entry)
{
    const struct actor *example = &entry->example;
    if (entry->count == 1)
        actor_id_in_words(&printer->out, example);
    else
        buffer_format(&printer->out, "%zu %ss", entry->count, actor_noun(example));
    AUTO_FREE char *name = overview_entry_name(entry);
    if (name && !printer->settings->no_thread_names && !text_equal(name, example->process->name)) {
        print(printer, " ");
        escape_quoted(&printer->out, name);
    }
    if (entry->is_internal || entry->stance == STANCE_INTERNAL)
        print(printer, " of the runtime");
    if (entry->cpu_percent)
        buffer_format(&printer->out, " at %" PRIu64 "%% of a CPU", entry->cpu_percent);
    if (entry->stance == STANCE_UNINTERRUPTIBLE)
        print(printer, ", uninterruptible,");
    if (entry->stance == STANCE_CRASHED)
        buffer_format(&printer->out, " by signal %" PRId32, example->thread->fatal_signal);
}

/* Many files are called views.py or mod.rs, so the innermost frame keeps its folder. */
static const char *path_tail(const char *path, bool with_folder)
{
    const char *tail = path_base_name(path);
    if (with_folder && tail > path)
        for (tail--; tail > path && tail[-1] != '/';)
            tail--;
    return tail;
}

static void print_function(struct printer *printer, enum color color, const char *function)
{
    AUTO_FREE char *cut = strlen(function) > LONGEST_FUNCTION
                              ? text_format("%.*s...", LONGEST_FUNCTION - 3, function)
                              : NULL;
    text_colored(printer, color, cut ? cut : function);
}

static void print_link(struct printer *printer, const struct own_chain *chain, size_t index)
{
    const struct named_frame *named = &chain->links[index].frame;
    const struct place *place = named->place;
    print_function(printer, FUNCTION, place->function ? place->function : "??");
    print(printer, named->guessed ? " (?)" : " ()");
    if (place->source && place->line) {
        print(printer, " at ");
        text_colored(printer, PATH, path_tail(place->source, index == 0));
        if (!chain->links[index].line_varies)
            buffer_format(&printer->out, ":%" PRIu32, place->line);
    } else if (named->path &&
               (!index || !text_equal(named->path, chain->links[index - 1].frame.path))) {
        print(printer, " from ");
        text_colored(printer, PATH, path_base_name(named->path));
    }
}

static void print_place(struct printer *printer, const struct overview_entry *entry)
{
    const struct own_chain *chain = &entry->chain;
    for (size_t i = 0; i < chain->count; i++) {
        print(printer, i ? " < " : " in ");
        print_link(printer, chain, i);
    }
    if (chain->through) {
        print(printer, ", through ");
        print_function(printer, PLAIN, chain->through);
    }
    const struct thread *thread = entry->example.thread;
    const char *excuse = thread && !thread->stack.count && thread->stack.end != END_KERNEL_ONLY
                             ? text_end_explanation(thread->stack.end)
                             : NULL;
    if (excuse) {
        print(printer, ", ");
        text_colored(printer, DOUBT, excuse);
    }
}

static void print_waits(const struct sheet *sheet, const struct overview_entry *entry)
{
    struct printer *printer = sheet->printer;
    const bool shares_line = !overview_wait_rows(entry);
    size_t left = entry->count;
    for (size_t i = 0; i < min_size(entry->wait_count, OVERVIEW_WAITS_LISTED); i++) {
        const struct overview_wait *wait = &entry->waits[i];
        AUTO_FREE char *words = overview_wait_in_words(printer->snapshot, &wait->example);
        left -= wait->count;
        if (!words || (shares_line && wait_is_for_lock(wait->example.wait)))
            continue;
        if (shares_line) {
            print(printer, "; ");
        } else {
            print(printer, "\n");
            start_row(sheet, PLAIN, "");
        }
        if (wait->count < entry->count)
            buffer_format(&printer->out, "%zu of them: ", wait->count);
        text_colored(printer, WAIT, words);
        if (wait->varies)
            buffer_format(&printer->out, " (and %zu like it)", wait->count - 1);
    }
    if (left)
        buffer_format(&printer->out, "; %zu more in other waits", left);
    print(printer, "\n");
}

static void print_folded_count(struct printer *printer, const struct overview_section *section,
                               enum stance first, enum stance last, bool *any)
{
    struct headcount count = {0};
    size_t places = 0;
    for (size_t i = 0; i < section->entry_count; i++) {
        const struct overview_entry *entry = &section->entries[i];
        if (entry->shown || entry->stance < first || entry->stance > last)
            continue;
        headcount_add(&count, &entry->example, 1);
        *(entry->example.thread ? &count.threads : &count.tasks) += entry->count - 1;
        places++;
    }
    if (!places)
        return;
    text_headcount(printer, *any ? "; " : "", &count,
                   first == STANCE_WAITING        ? "waiting "
                   : *any && first == STANCE_IDLE ? "idle "
                                                  : "",
                   "");
    if (first == STANCE_INTERNAL)
        print(printer, " of the runtime");
    else if (count.threads + count.tasks > 1)
        text_count(printer, " at ", places, "place", "places");
    *any = true;
}

static void print_folded_entries(struct sheet *sheet, const struct overview_section *section)
{
    bool has_folded = false, all_idle = true, any = false;
    for (size_t i = 0; i < section->entry_count; i++) {
        has_folded |= !section->entries[i].shown;
        all_idle &= section->entries[i].shown || stance_is_idle(section->entries[i].stance);
    }
    if (!has_folded)
        return;
    sheet->has_folded = true;
    start_row(sheet, PLAIN, all_idle ? "idle" : "also");
    print_folded_count(sheet->printer, section, STANCE_WAITING, STANCE_UNKNOWN, &any);
    print_folded_count(sheet->printer, section, STANCE_IDLE, STANCE_IDLE, &any);
    print_folded_count(sheet->printer, section, STANCE_INTERNAL, STANCE_INTERNAL, &any);
    print(sheet->printer, "\n");
}

static void print_heading(const struct sheet *sheet, const struct process *process,
                          const char *lead)
{
    struct printer *printer = sheet->printer;
    print(printer, sheet->margin);
    text_color(printer, HEADING);
    text_process_label(printer, lead, process);
    text_color(printer, PLAIN);
    AUTO_FREE char *workload = cgroup_in_words(process->cgroup);
    print(printer, workload ? " in " : "");
    escape_for_terminal(&printer->out, workload ? workload : "");
    AUTO_BUFFER struct buffer command = {0};
    command_in_words(&command, process, LONGEST_COMMAND);
    print(printer, command.size ? ": " : "");
    escape_for_terminal(&printer->out, buffer_text(&command));
    print(printer, "\n");
}

/* The first few that were started in another way, or elsewhere, get headings of their own. */
static void print_headings(const struct sheet *sheet, const struct overview_section *section)
{
    struct printer *printer = sheet->printer;
    struct table commands = {0};
    AUTO_FREE int32_t *others = NULL;
    size_t other_count = 0;
    for (size_t i = 0; i < section->process_count; i++) {
        const struct process *process = section->processes[i];
        const uint64_t key = hash_bytes(process->host, buffer_span(&process->command_line));
        const size_t most = section->relevance == RELEVANCE_NOTABLE ? OVERVIEW_COMMANDS_LISTED : 1;
        if ((commands.count < most || section->process_count == 2) && table_add_new(&commands, key))
            print_heading(sheet, process, i ? "    and process " : "Process ");
        else
            *PUSH(others, other_count) = process->pid;
    }
    table_deinit(&commands);
    if (!other_count)
        return;
    buffer_format(&printer->out, "%s" NOTE "and %zu more like it", sheet->margin, other_count);
    for (size_t i = 0; i < other_count && text_list_item(printer, ": ", i, PIDS_LISTED); i++)
        print_number(printer, others[i]);
    print(printer, "\n");
}

static void print_descriptors(const struct sheet *sheet, const struct process *process)
{
    AUTO_BUFFER struct buffer notes = {0};
    descriptor_notes(&notes, sheet->printer->snapshot, process, true);
    for (size_t at = 0; at < notes.size; at += strlen((const char *)notes.data + at) + 1) {
        print(sheet->printer, sheet->margin);
        text_line(sheet->printer, NOTE "it ", WAIT, (const char *)notes.data + at);
    }
}

/* A full report has these notes under the process's heading and its stacks. */
static void print_gaps(struct printer *printer, const struct overview_section *section)
{
    const struct process *process = section->processes[0];
    if (process->status == PROCESS_PARTIAL)
        text_line(printer, NOTE "partial: ", DOUBT, process->problem);
    text_line(printer, NOTE, PLAIN, process->runtime_note);
    if (section->leads_outside)
        print(printer, NOTE FOLLOW_HINT "\n");
}

static void print_section(struct sheet *sheet, const struct overview_section *section)
{
    struct printer *printer = sheet->printer;
    print_headings(sheet, section);
    for (size_t i = 0; i < section->entry_count && printer_make_room(printer); i++) {
        const struct overview_entry *entry = &section->entries[i];
        if (!entry->shown)
            continue;
        start_entry(sheet, entry);
        print_members(printer, entry);
        print_place(printer, entry);
        print_waits(sheet, entry);
    }
    print_folded_entries(sheet, section);
    print_descriptors(sheet, section->processes[0]);
    if (printer->settings->summary)
        print_gaps(printer, section);
    if (section->children_left_out)
        buffer_format(&printer->out, "%s" NOTE "%s not dumped; --tree adds %s\n", sheet->margin,
                      section->children_left_out > 1 ? "it has children that were"
                                                     : "it has a child that was",
                      section->children_left_out > 1 ? "them" : "it");
}

static void print_folded_processes(struct sheet *sheet, const struct overview *overview)
{
    struct printer *printer = sheet->printer;
    struct folded_processes folded = folded_processes_list(overview);
    if (folded.count) {
        sheet->has_folded = true;
        print(printer, sheet->margin);
        text_count(printer, folded.all_idle ? "Idle: " : "Waiting or idle: ", folded.count,
                   "process", "processes");
        for (size_t i = 0; i < folded.name_count && text_list_item(printer, " (", i, NAMES_LISTED);
             i++) {
            escape_for_terminal(&printer->out, folded.names[i].processes[0]->name);
            if (folded.names[i].count > 1)
                buffer_format(&printer->out, " %zu", folded.names[i].count);
        }
        print(printer, ")\n");
    }
    folded_processes_deinit(&folded);
}

void text_overview(struct printer *printer)
{
    struct overview overview = overview_build(printer->snapshot);
    /* In a full report a line that starts with "Process" heads that process's stacks. */
    const bool alone = printer->settings->summary;
    struct sheet sheet = {printer, alone ? "" : "  ", false};
    if (overview.count && !alone)
        text_line(printer, "", HEADING, "Overview:");
    else if (overview.count && !printer->snapshot->finding_count)
        print(printer, "\n");
    for (size_t i = 0; i < overview.count && printer_make_room(printer); i++)
        if (overview.sections[i].shown)
            print_section(&sheet, &overview.sections[i]);
    print_folded_processes(&sheet, &overview);
    if (alone && sheet.has_folded)
        print(printer, "To see what is only counted here, use --group instead of --summary.\n");
    if (overview.count && !alone)
        print(printer, "\n");
    overview_deinit(&overview);
}
