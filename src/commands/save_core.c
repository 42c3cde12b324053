#include "commands/save_core.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "base/budget.h"
#include "base/escape.h"
#include "core/write/size_text.h"
#include "worker/parent/stack_jobs.h"

static volatile sig_atomic_t ending_signal;

static void on_signal(int number)
{
    ending_signal = number;
    core_interrupt();
}

/* Signals are caught so that we can clean up. Dying at once would release the target too, but could
 * leave a temporary file behind. */
static void catch_signals(void)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    const struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct sigaction old;
        if (sigaction(endings[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(endings[i], &action, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

/* "%p" is the pid, and "%%" a percent sign. */
static char *expand_path(const char *pattern, int32_t pid)
{
    struct buffer path = {0};
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && at[1] == 'p')
            buffer_add_decimal(&path, (uint64_t)pid);
        else
            buffer_add_chars(&path, at, 1);
        at += at[0] == '%' && (at[1] == 'p' || at[1] == '%');
    }
    return buffer_take_text(&path);
}

static bool has_pid_field(const char *pattern)
{
    AUTO_FREE char *one = expand_path(pattern, 1);
    AUTO_FREE char *other = expand_path(pattern, 2);
    return strcmp(one, other) != 0;
}

static void add_shell_word(struct buffer *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,:@%";
    const char *quote = word[strspn(word, plain)] ? "'" : "";
    buffer_format(out, " %s", quote);
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add_chars(out, word, 1);
    }
    buffer_add_text(out, quote);
}

static void print_line(FILE *stream, const char *opening, const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    escape_for_terminal(&line, text);
    fprintf(stream, "%s%s\n", opening, buffer_text(&line));
    fflush(stream);
}

static void print_moment(const struct core_result *result)
{
    if (result->ran_count)
        fprintf(stderr, "The core is not of one moment: %zu thread%s ran while memory was copied\n",
                result->ran_count, result->ran_count == 1 ? "" : "s");
    if (result->exactness)
        print_line(stderr, "The core ", result->exactness);
}

static void print_summary(const char *path, const struct core_result *result)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_format(&text, "process %" PRId32 " to %s: %s", result->pid,
                  strcmp(path, "-") == 0 ? "standard output" : path,
                  size_in_words(result->size).text);
    if (result->stored < result->size)
        buffer_format(&text, " (%s on disk)", size_in_words(result->stored).text);
    buffer_format(&text, ", %zu thread%s, paused for %.1f ms", result->thread_count,
                  result->thread_count == 1 ? "" : "s", result->pause_us / 1000.0);
    print_line(stderr, "Saved ", buffer_text(&text));

    print_moment(result);

    text.size = 0;
    if (result->sysroot)
        buffer_format(&text, " -iex 'set sysroot %s'", result->sysroot);
    if (result->program)
        add_shell_word(&text, result->program);
    /* Without -c, gdb would take the core for a program, or a name that starts with a digit or "-"
     * for a pid or an option. */
    if (!result->program || (!result->streamed && strchr("-0123456789", path[0])))
        buffer_add_text(&text, " -c");
    add_shell_word(&text, result->streamed ? "CORE" : path);
    print_line(stderr, "Open it with: gdb", buffer_text(&text));
}

struct walker {
    struct stack_walker interface;
    struct workers workers;
};

static void complete_registers(struct stack_walker *interface, struct snapshot *snapshot,
                               struct peeked_thread *threads, size_t count,
                               struct deadline deadline)
{
    struct workers *workers = &CONTAINER_OF(interface, struct walker, interface)->workers;
    AUTO_FREE struct thread_job *jobs = ALLOCATE(struct thread_job, count);
    for (size_t i = 0; i < count; i++)
        jobs[i].thread.thread = (uint32_t)threads[i].index;
    workers_change_snapshot(workers, snapshot);
    find_first_registers(workers, jobs, count, deadline);
    workers_change_snapshot(workers, NULL);
    for (size_t i = 0; i < count; i++)
        threads[i].guessed = jobs[i].guessed_registers;
}

enum save_outcome { OUTCOME_OK, OUTCOME_FAILED, OUTCOME_MUST_EXIT };

/* In a bulk selection, a process that has no core to give is no failure. */
static enum save_outcome save_one(const struct options *options, const struct process *process,
                                  struct walker *walker, struct deadline deadline)
{
    const bool as_gcore = options->personality == AS_GCORE;
    AUTO_FREE char *path = as_gcore ? text_format("%s.%" PRId32, options->save_core, process->pid)
                                    : expand_path(options->save_core, process->pid);
    const struct core_request request = {.pid = process->pid,
                                         .start_time = process->start_time,
                                         .path = path,
                                         .mode = options->core_mode,
                                         .precopy = options->precopy,
                                         .deadline = deadline,
                                         .walker = &walker->interface,
                                         .stops_all = options->capture.stop == STOP_ALL,
                                         .no_spool = options->no_spool,
                                         .our_command = options->capture.our_command};
    struct core_result result;
    struct error error;
    const bool saved = core_write(&request, &result, &error);
    for (size_t i = 0; saved && i < result.warning_count; i++)
        complain("warning: process %" PRId32 ": %s", result.pid, result.warnings[i]);
    if (!saved && (process->named || result.status != PROCESS_KERNEL))
        complain("no core of process %" PRId32 ": %s", process->pid, error.text);
    if (as_gcore && saved)
        print_moment(&result);
    if (as_gcore)
        print_line(stdout, saved ? "Saved corefile " : "gcore: failed to create ", path);
    else if (saved)
        print_summary(path, &result);
    const bool excused = !process->named && !deadline_passed(deadline) &&
                         result.status != PROCESS_OK && result.status != PROCESS_PARTIAL;
    const bool must_exit = as_gcore || result.held_until_exit || deadline_passed(deadline);
    core_result_deinit(&result);
    if (saved || excused)
        return OUTCOME_OK;
    return must_exit ? OUTCOME_MUST_EXIT : OUTCOME_FAILED;
}

static int save_each(const struct options *options, const struct snapshot *selected,
                     struct walker *walker, struct deadline deadline)
{
    const bool as_gcore = options->personality == AS_GCORE;
    const bool lacks_field =
        !as_gcore && selected->process_count > 1 && !has_pid_field(options->save_core);
    /* Under --after the user could not know how many processes there would be, and cannot try
     * again, so the pid is added to the name instead of failing. */
    if (lacks_field && options->command && strcmp(options->save_core, "-") != 0) {
        AUTO_FREE char *pattern = text_format("%s.%%p", options->save_core);
        struct options numbered = *options;
        numbered.save_core = pattern;
        return save_each(&numbered, selected, walker, deadline);
    }
    if (lacks_field) {
        complain("%zu processes are selected, so the name for --save-core needs %%p",
                 selected->process_count);
        return STATUS_USAGE;
    }
    int status = STATUS_OK;
    for (size_t i = 0; i < selected->process_count && !ending_signal; i++) {
        const enum save_outcome outcome =
            save_one(options, &selected->processes[i], walker, deadline);
        if (outcome != OUTCOME_OK)
            status = STATUS_FAILED;
        if (outcome != OUTCOME_MUST_EXIT)
            continue;
        if (!as_gcore && i + 1 < selected->process_count)
            complain("the processes after %" PRId32 " were not tried", selected->processes[i].pid);
        break;
    }
    return status;
}

int save_cores(const struct options *options)
{
    budget_init();
    struct walker walker = {.interface.complete_registers = complete_registers};
    workers_init(&walker.workers, NULL,
                 &(struct worker_settings){.lookup = options->lookup, .unwind = options->unwind});
    /* Under --after, signals are forwarded to the command instead. */
    if (!options->command)
        catch_signals();
    const struct deadline deadline =
        options->timeout ? deadline_after(options->timeout) : NO_DEADLINE;
    struct snapshot selected = {0};
    struct id_list helpers = workers_list(&walker.workers);
    struct error error;
    const bool found = select_processes(&options->selection, &helpers, &selected, deadline, &error);
    free(helpers.ids);
    if (!found)
        complain("%s", error.text);
    const int status = save_each(options, &selected, &walker, deadline);
    workers_deinit(&walker.workers);
    snapshot_deinit(&selected);
    if (ending_signal)
        raise(ending_signal);
    return status == STATUS_OK && !found ? STATUS_FAILED : status;
}
