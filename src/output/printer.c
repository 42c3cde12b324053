#include "output/printer.h"

#include <errno.h>
#include <time.h>

#include "analysis/brief.h"
#include "analysis/own_code.h"
#include "base/io.h"

enum { FLUSH_SIZE = 60 << 10 };

void printer_flush(struct printer *printer)
{
    for (size_t i = 0; printer->settings->screen_rows && i < printer->out.size; i++)
        printer->lines_flushed += printer->out.data[i] == '\n';
    if (!printer->error && printer->out.size && !write_all(printer->fd, buffer_span(&printer->out)))
        printer->error = errno ? errno : EIO;
    printer->out.size = 0;
}

bool printer_make_room(struct printer *printer)
{
    if (printer->out.size >= FLUSH_SIZE)
        printer_flush(printer);
    return !printer->error;
}

const struct named_frame *printer_own_frame(struct printer *printer, const struct actor *actor)
{
    backtrace_fill_actor(&printer->backtrace, printer->snapshot, actor);
    return own_code_frame(&printer->backtrace);
}

static const struct backtrace *as_printed(struct printer *printer)
{
    if (printer->settings->brief)
        brief_drop_frames(&printer->backtrace);
    return &printer->backtrace;
}

const struct backtrace *printer_backtrace(struct printer *printer, struct thread_ref ref)
{
    const struct process *process = &printer->snapshot->processes[ref.process];
    backtrace_fill(&printer->backtrace, printer->snapshot, process, &process->threads[ref.thread],
                   printer->settings->max_frames);
    return as_printed(printer);
}

const struct backtrace *printer_task_backtrace(struct printer *printer,
                                               const struct process *process,
                                               const struct stack *stack)
{
    backtrace_fill_stack(&printer->backtrace, printer->snapshot, process, stack, NULL, 0,
                         printer->settings->max_frames);
    return as_printed(printer);
}

const char *printer_kernel_stack(const struct printer *printer, struct thread_ref ref)
{
    const struct process *process = &printer->snapshot->processes[ref.process];
    const struct thread *thread = &process->threads[ref.thread];
    const bool wanted = printer->settings->kernel_stacks || thread->state == 'D' ||
                        process->status == PROCESS_KERNEL || thread->stack.end == END_KERNEL_ONLY;
    return wanted && thread->kernel_stack && *thread->kernel_stack ? thread->kernel_stack : NULL;
}

char *command_line_next(const struct process *process, size_t *offset)
{
    if (*offset >= process->command_line.size)
        return NULL;
    const char *start = (const char *)process->command_line.data + *offset;
    const size_t length = strnlen(start, process->command_line.size - *offset);
    *offset += length + 1;
    return text_copy_part(start, length);
}

void format_time(struct buffer *out, int64_t time)
{
    time = time < 0 ? 0 : time;
    const time_t seconds = (time_t)(time / SECOND);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    char text[32];
    buffer_add_chars(out, text, strftime(text, sizeof text, "%FT%T", &parts));
    buffer_format(out, ".%03dZ", (int)(time % SECOND / MILLISECOND));
}

const char *host_label(const struct host *host)
{
    return host->name && *host->name ? host->name : "(unknown)";
}

double host_sampled_seconds(const struct host *host)
{
    const int64_t *times = host->sample_times;
    return ((double)times[host->sample_count - 1] - (double)times[0]) / (double)SECOND;
}
