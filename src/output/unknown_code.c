#include "output/unknown_code.h"

#include <inttypes.h>

#include "analysis/unknown_code.h"
#include "output/text.h"

static void note_mapping(struct printer *printer, const struct process *process,
                         const struct code_mapping *code)
{
    print(printer, "Note: ");
    if (code->path && code->path[0] != '[') {
        escape_for_terminal(&printer->out, code->path);
        print(printer,
              ": it is mapped executable but is not loaded as an ELF file, so its code has "
              "no symbols or unwind tables\n");
        return;
    }
    buffer_format(&printer->out, "0x%" PRIx64 "-0x%" PRIx64, code->range.start, code->range.end);
    if (printer->snapshot->process_count > 1) {
        print(printer, " in process ");
        text_process_label(printer, process);
    }
    print(printer,
          ": this executable memory belongs to no file, and nothing names some of its code\n");
}

/* A file is mentioned once, however often it is mapped. */
static bool is_new(struct table *paths, const struct code_mapping *code)
{
    if (!code->path || code->path[0] == '[')
        return true;
    const uint64_t key = hash_text(0, code->path);
    if (table_find(paths, key) != NOT_FOUND)
        return false;
    table_add(paths, key, 0);
    return true;
}

bool text_unknown_code(struct printer *printer)
{
    struct table paths = {0};
    bool any = false;
    for (size_t p = 0; p < printer->snapshot->process_count; p++) {
        const struct process *process = &printer->snapshot->processes[p];
        if (process->hidden)
            continue;
        const struct unknown_code list = unknown_code_list(process);
        for (size_t i = 0; i < list.count && printer_make_room(printer); i++)
            if (is_new(&paths, list.mappings[i]))
                note_mapping(printer, process, list.mappings[i]);
        any |= list.count > 0;
        free(list.mappings);
    }
    table_deinit(&paths);
    return any;
}

void json_unknown_code(struct json *json, const struct process *process)
{
    const struct unknown_code list = unknown_code_list(process);
    if (!list.count)
        return;
    json_open(json, "unknown_code", "[");
    for (size_t i = 0; i < list.count && printer_make_room(json->printer); i++) {
        json_open(json, NULL, "{");
        json_text(json, "path", list.mappings[i]->path);
        json_address(json, "start", true, list.mappings[i]->range.start);
        json_address(json, "end", true, list.mappings[i]->range.end);
        json_close(json, "}");
    }
    json_close(json, "]");
    free(list.mappings);
}
