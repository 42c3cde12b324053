#include "commands/run.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "analysis/brief.h"
#include "commands/summary.h"
#include "formats/raw.h"
#include "formats/snapshot_file.h"
#include "output/admissions.h"
#include "output/report.h"
#include "runtime/runtime.h"
#include "worker/parent/name_jobs.h"
#include "worker/parent/stack_jobs.h"
#include "worker/protocol/libraries.h"

enum { GRACE_SECONDS = 3, USUAL_ROWS = 24 };

void run_fail(struct run *run, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    complain("%s", buffer_text(&text));
    run->status = STATUS_FAILED;
}

static void give_up(int number)
{
    (void)number;
    static const char text[] =
        "ustack: the deadline of --timeout passed while the input or the output was blocked\n";
    struct pollfd errors = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (poll(&errors, 1, 0) == 1)
        (void)!write(STDERR_FILENO, text, sizeof text - 1);
    _exit(STATUS_FAILED);
}

/* Opening a FIFO or writing to a stalled reader blocks the main thread, and only an alarm can
 * end that. */
static void guard_input_and_output(const struct options *options)
{
    if (options->timeout && !options->command) {
        signal(SIGALRM, give_up);
        alarm((unsigned)min_u64((uint64_t)(options->timeout / SECOND) + GRACE_SECONDS, INT_MAX));
    }
}

bool run_init(struct run *run, const struct options *options, int default_fd)
{
    *run = (struct run){
        .options = options,
        .deadline = options->timeout ? deadline_after(options->timeout) : NO_DEADLINE,
        .output = {.fd = -1, .folder = -1},
        .default_fd = default_fd,
        .stage_start = clock_now(),
    };
    const bool prints_names = !options->save && options->report.format != FORMAT_RAW;
    /* A summary does not know which files it needs until the stacks have been walked. */
    const bool needs_c_library =
        !options->report.summary &&
        (!options->report.brief || format_numbers_frames(options->report.format));
    struct worker_settings settings = {.lookup = options->lookup,
                                       .unwind = options->unwind,
                                       .works_ahead = prints_names && needs_c_library};
    settings.lookup.inputs = options->inputs;
    workers_init(&run->workers, &run->snapshot, &settings);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    guard_input_and_output(options);
    const char *path = options->save ? options->save : options->output;
    struct error error;
    if (path && !new_file_open(&run->output, path, &error))
        run_fail(run, "%s", error.text);
    else if (options->save && isatty(run->output.fd))
        run_fail(run, "will not write a snapshot to a terminal; name a file, or use --format raw");
    else if (options->report.format == FORMAT_PPROF && isatty(path ? run->output.fd : default_fd))
        run_fail(run, "will not write a pprof profile to a terminal; name a file with -o");
    return run->status == STATUS_OK;
}

int run_deinit(struct run *run)
{
    workers_dismiss(&run->workers);
    new_file_deinit(&run->output);
    /* Exiting frees a large snapshot much faster than we can. Only under --after does the
     * process go on. */
    if (run->options->command || CHECKS_FOR_LEAKS)
        snapshot_deinit(&run->snapshot);
    workers_deinit(&run->workers);
    return run->status;
}

void run_end_stage(struct run *run, enum stage stage, bool whole)
{
    const int64_t now = clock_now();
    run->stage_time[stage] += now - run->stage_start;
    run->stage_start = now;
    run->timed_out |= !whole;
    run->snapshot.cut_short |= !whole;
}

void run_refuse_other_abis(struct run *run)
{
    const enum unwinder unwinder = run->options->unwind.unwinder;
    for (size_t i = 0; (unwinder == UNWINDER_LIBUNWIND || unwinder == UNWINDER_LIBUNWIND_PTRACE) &&
                       i < run->snapshot.process_count;
         i++) {
        struct process *process = &run->snapshot.processes[i];
        if (!process->arch || process->arch == arch_host())
            continue;
        process_clear_threads(process);
        process->status = PROCESS_DENIED;
        process->named |= run->options->input_count > 0;
        text_replace(&process->problem, text_format("libunwind walks only %s here, and this "
                                                    "process is %s; use --unwinder libdw or auto",
                                                    arch_host()->name, process->arch->name));
    }
}

/* Threads that were asked for by name are shown, whoever they work for. */
static void analyse(struct run *run)
{
    const struct options *options = run->options;
    const bool is_brief = options->report.brief && !options->report.summary;
    runtime_label_origins(&run->snapshot);
    if (is_brief)
        brief_drop_tasks(&run->snapshot);
    analysis_run(&run->snapshot);
    if (is_brief && !options->capture.filter.pattern_count)
        brief_hide_threads(&run->snapshot);
}

static bool add_names(struct run *run)
{
    const struct options *options = run->options;
    const bool wants_arguments = options->lookup.arguments && !options->lookup.no_lines;
    if (options->save) /* The strings that arguments point to go into the snapshot. */
        return identify_files(&run->workers, run->deadline) &&
               (!wants_arguments || resolve_arguments(&run->workers, run->deadline));
    const bool raw = options->report.format == FORMAT_RAW;
    if (options->report.summary)
        summary_limit_lookups(&run->snapshot);
    else if (options->report.brief)
        brief_limit_lookups(&run->snapshot, format_numbers_frames(options->report.format));
    want_frame_symbols(&run->snapshot, raw);
    if (!raw)
        analysis_want_symbols(&run->snapshot);
    struct tail_call_gaps tail_calls;
    tail_call_gaps_init(&tail_calls, &run->snapshot, !raw && !options->lookup.no_lines);
    const bool whole = (!raw || identify_files(&run->workers, run->deadline)) &&
                       resolve_symbols(&run->workers, &tail_calls, run->deadline) &&
                       (raw || !wants_arguments || resolve_arguments(&run->workers, run->deadline));
    tail_call_gaps_apply(&tail_calls);
    tail_call_gaps_deinit(&tail_calls);
    if (!raw)
        analyse(run);
    return whole;
}

static bool wants_color(const struct options *options, int fd)
{
    const char *refusal = getenv("NO_COLOR");
    if (options->color_mode != COLOR_AUTO)
        return options->color_mode == COLOR_ALWAYS;
    return !(refusal && *refusal) && !options->report.frames_only &&
           !text_equal(getenv("TERM"), "dumb") && isatty(fd);
}

static void write_output(struct run *run)
{
    const struct options *options = run->options;
    const int fd = run->output.fd >= 0 ? run->output.fd : run->default_fd;
    struct report_settings settings = options->report;
    settings.color = wants_color(options, fd);
    struct winsize screen;
    if (ioctl(fd, TIOCGWINSZ, &screen) == 0)
        settings.screen_rows = screen.ws_row ? screen.ws_row : USUAL_ROWS;
    /* A slow disk is waited for even past the deadline, or the whole dump would be lost. */
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        alarm(0);
    const bool written = options->save ? snapshot_file_write(fd, &run->snapshot)
                         : settings.format == FORMAT_RAW
                             ? raw_write(fd, &run->snapshot)
                             : report_write(fd, &run->snapshot, &settings);
    struct error error;
    /* A reader such as head closes the pipe on purpose, so that needs no message. */
    if (!written && errno == EPIPE)
        run->status = STATUS_FAILED;
    else if (!written)
        run_fail(run, "cannot write %s: %s", run->output.path ? run->output.path : "the report",
                 strerror(errno));
    else if (run->output.fd >= 0 && !new_file_commit(&run->output, options->save != NULL, &error))
        run_fail(run, "%s", error.text);
}

static void explain_lack_of_workers(struct run *run)
{
    const char *loader_error = libraries_load_for_worker(&run->options->unwind);
    run_fail(run, "cannot start a worker, so the report is partial: %s",
             loader_error ? loader_error : "out of processes, descriptors or memory");
}

/* Digits alone are always a pid, which may surprise whoever has a core of that name. */
static void hint_at_file(int32_t pid)
{
    AUTO_FREE char *path = text_format("./%d", pid);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        complain("%d was taken for a pid; write %s for the file", pid, path);
}

static void report_failures(struct run *run)
{
    const struct thread_filter *filter = &run->options->capture.filter;
    bool any_stacks = false;
    for (size_t i = 0; i < run->snapshot.process_count; i++) {
        const struct process *process = &run->snapshot.processes[i];
        any_stacks |= process->thread_count > 0;
        if (!process->named || process->status == PROCESS_OK)
            continue;
        const int32_t id = process->named_tid ? process->named_tid : process->pid;
        if (process->status != PROCESS_KERNEL)
            run_fail(run, "process %d: %s", id,
                     process->problem ? process->problem : process_status_name(process->status));
        else if (!run->options->capture.kernel_stacks)
            run_fail(run,
                     "process %d: it is a kernel thread, which has no user stack; ask for its "
                     "kernel stack with --kernel",
                     id);
        if (process->status == PROCESS_EXITED && !run->options->input_count)
            hint_at_file(id);
    }
    struct thread_ref ref = THREAD_REF_START;
    if (any_stacks && filter->pattern_count && !snapshot_next_thread(&run->snapshot, &ref))
        run_fail(run, "no thread matches --thread");
    if (run->workers.cannot_start && run->timed_out)
        explain_lack_of_workers(run);
    else if (run->timed_out)
        run_fail(run, "the deadline of --timeout cut the run short, so the report is partial");
}

static void print_stats(const struct run *run)
{
    uint64_t threads = 0, stopped = 0, longest = 0, total = 0,
             by_method[CAPTURE_METHOD_COUNT] = {0};
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(&run->snapshot, &ref));) {
        threads += thread_weight(thread);
        by_method[thread->capture.method] += thread_weight(thread);
        stopped += thread->tally.stops;
        total += thread->tally.stopped_us;
        longest = max_u64(longest, thread->tally.longest_stop_us);
        for (size_t i = 0; i < max_u64(thread->sighting_count, 1); i++) {
            const uint64_t pause = thread->sighting_count ? thread->sightings[i].stopped_us
                                                          : thread->capture.stopped_us;
            stopped += pause > 0;
            total += pause;
            longest = max_u64(longest, pause);
        }
    }
    double times[STAGE_COUNT];
    for (size_t i = 0; i < STAGE_COUNT; i++)
        times[i] = (double)run->stage_time[i] / MILLISECOND;
    fprintf(stderr,
            "threads stopped: %" PRIu64 " of %" PRIu64 "\n"
            "pause: longest %" PRIu64 " us, total %" PRIu64 " us\n"
            "table steps: %" PRIu64 " by libunwind, %" PRIu64 " by libdw\n"
            "time: capture %.1f ms, unwind %.1f ms, symbols %.1f ms, write %.1f ms\n",
            stopped, threads, longest, total, run->workers.libunwind_steps,
            run->workers.libdw_steps, times[STAGE_CAPTURE], times[STAGE_UNWIND],
            times[STAGE_SYMBOLS], times[STAGE_WRITE]);
    fprintf(stderr,
            "threads read: %" PRIu64 " by peek, %" PRIu64 " by perf, %" PRIu64 " by stop, %" PRIu64
            " not at all\n",
            by_method[CAPTURE_PEEK], by_method[CAPTURE_PERF],
            by_method[CAPTURE_STOP] + by_method[CAPTURE_IN_PLACE], by_method[CAPTURE_NONE]);
}

static bool has_anything_to_keep(const struct run *run)
{
    bool any = run->status == STATUS_OK && run->snapshot.process_count == 0;
    for (size_t i = 0; i < run->snapshot.process_count; i++)
        any |= !run->snapshot.processes[i].named || run->snapshot.processes[i].thread_count > 0 ||
               process_has_stacks(&run->snapshot.processes[i]);
    return any;
}

void run_add_names(struct run *run)
{
    run_end_stage(run, STAGE_SYMBOLS, add_names(run));
    workers_dismiss(&run->workers);
}

/* Only the full text and JSON have room to say that a thread's call was disturbed. */
static void admit_on_stderr(const struct run *run)
{
    const struct options *options = run->options;
    const enum format format = options->report.format;
    const bool full_text = format == FORMAT_GDB && !options->report.frames_only;
    const bool has_room = !options->save && !options->report.summary &&
                          (full_text || format == FORMAT_JSON || format == FORMAT_RAW);
    admit_disturbed_calls(&run->snapshot, has_room);
    AUTO_FREE char *unfairness = unfairness_in_words(&run->snapshot);
    if (unfairness && !options->save &&
        (format == FORMAT_FOLDED || format == FORMAT_PPROF || options->report.frames_only))
        complain("warning: %s", unfairness);
}

void run_write(struct run *run)
{
    /* If every process refused us, a file that is there already is worth more than the new one,
     * and stays. */
    const bool replaces_file = run->output.folder >= 0 || run->options->save;
    if (has_anything_to_keep(run) || (!replaces_file && run->snapshot.process_count))
        write_output(run);
    run_end_stage(run, STAGE_WRITE, true);
    admit_on_stderr(run);
    report_failures(run);
    if (run->options->stats)
        print_stats(run);
}
