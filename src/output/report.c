#include "output/report.h"

#include <errno.h>

#include "output/printer.h"

bool report_write(int fd, const struct snapshot *snapshot, const struct report_settings *settings)
{
    static void (*const formats[])(struct printer *) = {
        [FORMAT_GDB] = print_text,      [FORMAT_JSON] = print_json,
        [FORMAT_FOLDED] = print_folded, [FORMAT_FLAMEGRAPH] = print_flamegraph,
        [FORMAT_PPROF] = print_pprof,
    };
    struct printer printer = {.snapshot = snapshot, .settings = settings, .fd = fd};
    printer.histories = ALLOCATE(struct history *, snapshot->process_count);
    for (size_t i = 0; i < snapshot->process_count; i++)
        printer.histories[i] = history_list(&snapshot->processes[i]);
    formats[settings->format](&printer);
    printer_flush(&printer);
    for (size_t i = 0; i < snapshot->process_count; i++)
        free(printer.histories[i]);
    free(printer.histories);
    buffer_deinit(&printer.out);
    backtrace_deinit(&printer.backtrace);
    errno = printer.error;
    return !printer.error;
}
