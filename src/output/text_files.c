/* The notes at the end of the text report, on files and memory whose code could not be named. */
#include "output/text.h"

#include <inttypes.h>

#include "analysis/unknown_code.h"

static bool is_file(const struct code_mapping *code)
{
    return code->path && code->path[0] != '[';
}

static void note_mapping(struct printer *printer, const struct process *process,
                         const struct code_mapping *code)
{
    print(printer, "Note: ");
    if (is_file(code)) {
        escape_for_terminal(&printer->out, code->path);
        print(printer,
              ": it is mapped executable but is not loaded as an ELF file, so its code has "
              "no symbols or unwind tables\n");
        return;
    }
    buffer_format(&printer->out, "0x%" PRIx64 "-0x%" PRIx64, code->range.start, code->range.end);
    if (printer->snapshot->process_count > 1)
        text_process_label(printer, " in process ", process);
    print(printer,
          ": this executable memory belongs to no file, and nothing names some of its code\n");
}

/* Returns whether there was any. A file is mentioned once, however often it is mapped. */
static bool note_unknown_code(struct printer *printer)
{
    struct table paths = {0};
    bool any = false;
    for (size_t p = 0; p < printer->snapshot->process_count; p++) {
        const struct process *process = &printer->snapshot->processes[p];
        if (process->hidden)
            continue;
        const struct unknown_code list = unknown_code_list(process);
        for (size_t i = 0; i < list.count && printer_make_room(printer); i++)
            if (!is_file(list.mappings[i]) ||
                table_add_new(&paths, hash_text(0, list.mappings[i]->path)))
                note_mapping(printer, process, list.mappings[i]);
        any |= list.count > 0;
        free(list.mappings);
    }
    table_deinit(&paths);
    return any;
}

static void print_path(struct printer *printer, const char *lead, const struct file *file)
{
    print(printer, lead);
    escape_for_terminal(&printer->out, file->path ? file->path : "");
}

static void print_identity(struct printer *printer, const struct file *file)
{
    print(printer, file->build_id.size ? "build-id " : "no build-id");
    build_id_format(&file->build_id, &printer->out);
}

static void print_unnamed_modules(const struct text *text)
{
    struct printer *printer = text->printer;
    if (!text->unnamed_count)
        return;
    print(printer, "Modules with unnamed frames:\n");
    for (size_t i = 0; i < text->unnamed_count && printer_make_room(printer); i++) {
        const struct unnamed_module *unnamed = &text->unnamed[i];
        const struct file *file = printer->snapshot->files[unnamed->module->file];
        print_path(printer, NOTE, file);
        print(printer, file->deleted ? " (deleted), " : ", ");
        print_identity(printer, file);
        buffer_format(&printer->out, ", loaded at 0x%" PRIx64, unnamed->module->base);
        if (printer->snapshot->process_count > 1) {
            text_process_label(printer, " in process ", unnamed->process);
            print(printer, unnamed->is_in_others ? ", and in others" : "");
        }
        print(printer, "\n");
    }
    print(printer, "\n");
}

static void mark_files(const struct process *process, const struct stack *stack, bool *has_frames)
{
    for (size_t i = 0; i < stack->count; i++) {
        const struct module *module =
            process_module_at(process, frame_lookup_address(&stack->frames[i]));
        if (module)
            has_frames[module->file] = true;
    }
}

/* Files are also opened ahead of need, and to search for symbols. What is wrong with those is of no
 * interest. The caller frees the result, which has a flag for each file. */
static bool *find_files_with_frames(const struct snapshot *snapshot)
{
    bool *has_frames = ALLOCATE(bool, snapshot->file_count);
    for (size_t p = 0; p < snapshot->process_count; p++) {
        const struct process *process = &snapshot->processes[p];
        for (size_t i = 0; !process->hidden && i < process->thread_count; i++)
            if (!process->threads[i].hidden)
                mark_files(process, &process->threads[i].stack, has_frames);
        for (size_t i = 0; !process->hidden && i < process->tasks.count; i++)
            mark_files(process, &process->tasks.groups[i].stack, has_frames);
    }
    return has_frames;
}

void text_file_notes(const struct text *text)
{
    struct printer *printer = text->printer;
    bool any = note_unknown_code(printer);
    AUTO_FREE bool *has_frames = find_files_with_frames(printer->snapshot);
    for (size_t i = 0; i < printer->snapshot->file_count && printer_make_room(printer); i++) {
        const struct file *file = printer->snapshot->files[i];
        /* A missing file may hold the frames at which a walk could not arrive. */
        if (!has_frames[i] && !file->missing)
            continue;
        if (file->note) {
            print_path(printer, "Note: ", file);
            text_line(printer, ": ", PLAIN, file->note);
        }
        if (file->missing) {
            print_path(printer, "Missing: ", file);
            print(printer, " (");
            print_identity(printer, file);
            if (!file->build_id.size && file->size)
                buffer_format(&printer->out, ", %" PRIu64 " bytes", file->size);
            print(printer,
                  file->build_id.size
                      ? "): fetch it and use --sysroot or --debug-dir, or try --debuginfod\n"
                      : "): fetch it and use --sysroot\n");
        }
        any |= file->note || file->missing;
    }
    if (any)
        print(printer, "\n");
    print_unnamed_modules(text);
}
