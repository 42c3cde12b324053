#include "formats/raw_process.h"

#include "formats/encoding.h"
#include "formats/raw_records.h"

void raw_process_begin(struct raw_process *builder, struct raw_record *record, uint32_t host)
{
    struct process process = {.host = host, .pointer_mask = UINT64_MAX};
    process.pid = (int32_t)raw_subject(record, 10, UINT32_MAX);
    raw_expect_no_list(record);
    RAW_READ(record, raw_process_keys, &process);
    builder->maps_left = raw_number(record, "maps", UINT32_MAX, RAW_NO_COUNT);
    builder->threads_left = raw_number(record, "threads", LIMIT_THREADS, RAW_NO_COUNT);
    builder->task_groups_left = raw_number(record, "groups", LIMIT_TASKS, 0);
    builder->damaged = false;
    if (record->failed) {
        process_deinit(&process);
        return;
    }
    builder->process = PUSH(builder->snapshot->processes, builder->snapshot->process_count);
    *builder->process = process;
}

/* A record past the promised count belongs to a process whose own line was lost. */
static bool admit(struct raw_process *builder, struct raw_record *record, uint64_t *left,
                  bool has_room)
{
    if (!builder->process || !*left) {
        raw_reject(record, "no process that expects this", record->keyword);
        return false;
    }
    *left -= *left != RAW_NO_COUNT;
    if (!has_room)
        raw_reject(record, "more than the limits allow of", record->keyword);
    builder->damaged |= record->failed;
    return !record->failed;
}

static bool admit_mapping(struct raw_process *builder, struct raw_record *record)
{
    const struct process *process = builder->process;
    raw_expect_no_list(record);
    return admit(builder, record, &builder->maps_left,
                 process && process->module_count + process->code_count < LIMIT_MAPPINGS &&
                     builder->snapshot->file_count < LIMIT_FILES);
}

static void check_range(struct raw_record *record, uint64_t start, uint64_t end)
{
    if (end < start)
        raw_reject(record, "an end before the start,", raw_text(record, "end"));
}

void raw_process_add_module(struct raw_process *builder, struct raw_record *record)
{
    struct process *process = builder->process;
    const uint64_t base = raw_subject(record, 16, UINT64_MAX);
    struct raw_module keys = {.file.arch = process ? process->arch : NULL, .end = UINT64_MAX};
    RAW_READ(record, raw_module_keys, &keys);
    check_range(record, base, keys.end);
    if (!keys.file.path)
        raw_reject(record, "no path for a", record->keyword);
    if (admit_mapping(builder, record) && process)
        *PUSH(process->modules, process->module_count) = (struct module){
            base, keys.end, snapshot_add_file(builder->snapshot, &keys.file), keys.copied_from};
    else
        file_deinit(&keys.file);
}

void raw_process_add_code(struct raw_process *builder, struct raw_record *record)
{
    struct code_mapping code = {.range = {raw_subject(record, 16, UINT64_MAX), UINT64_MAX}};
    RAW_READ(record, raw_code_keys, &code);
    check_range(record, code.range.start, code.range.end);
    if (admit_mapping(builder, record))
        *PUSH(builder->process->code, builder->process->code_count) = code;
    else
        free(code.path);
}

void raw_process_add_symbol(struct raw_process *builder, struct raw_record *record)
{
    struct jit_symbol symbol = {.address = raw_subject(record, 16, UINT64_MAX)};
    RAW_READ(record, raw_symbol_keys, &symbol);
    if (!symbol.place.function)
        raw_reject(record, "no name for a", record->keyword);
    if (admit_mapping(builder, record))
        *PUSH(builder->process->jit_symbols, builder->process->jit_symbol_count) = symbol;
    else
        place_deinit(&symbol.place);
}

void raw_process_add_tasks(struct raw_process *builder, struct raw_record *record)
{
    struct task_group group;
    raw_read_tasks(record, &group);
    if (admit(builder, record, &builder->task_groups_left, true))
        tasks_add(&builder->process->tasks, &group);
    task_group_deinit(&group);
}

void raw_process_add_thread(struct raw_process *builder, struct raw_record *record)
{
    struct process *process = builder->process;
    struct thread thread;
    raw_read_thread(record, &thread);
    if (process && !sightings_fit(&thread, builder->snapshot->hosts[process->host].sample_count))
        raw_reject(record, "samples that its host does not list, in a", record->keyword);
    const bool has_room = process && process->thread_count < LIMIT_THREADS;
    if (admit(builder, record, &builder->threads_left, has_room) && process)
        *PUSH(process->threads, process->thread_count) = thread;
    else
        thread_deinit(&thread);
    /* A writer that gives counts puts all mappings before the threads. Any that are still due were
     * lost, and later ones belong to another process. */
    if (builder->maps_left != RAW_NO_COUNT && builder->maps_left) {
        builder->maps_left = 0;
        builder->damaged = true;
    }
}

static int compare_code(const void *a, const void *b)
{
    return compare_u64(((const struct code_mapping *)a)->range.start,
                       ((const struct code_mapping *)b)->range.start);
}

/* Each mapping ends where the next begins, at the latest. */
static void order_mappings(struct process *process)
{
    process_sort_modules(process);
    SORT(process->code, process->code_count, compare_code);
    SORT(process->jit_symbols, process->jit_symbol_count, compare_jit_symbols);
    struct code_mapping *code = process->code;
    for (size_t i = 1; i < process->code_count; i++)
        code[i - 1].range.end = min_u64(code[i - 1].range.end, code[i].range.start);
    for (size_t i = 0, next_code = 0; i < process->module_count; i++) {
        struct module *module = &process->modules[i];
        while (next_code < process->code_count && code[next_code].range.start <= module->base)
            next_code++;
        if (module->end == UINT64_MAX && next_code < process->code_count)
            module->end = code[next_code].range.start;
        if (i + 1 < process->module_count)
            module->end = min_u64(module->end, module[1].base);
    }
}

static void name_vdso_functions(struct snapshot *snapshot, const struct process *process)
{
    for (size_t i = 0; i < process->jit_symbol_count; i++) {
        const struct jit_symbol *given = &process->jit_symbols[i];
        const struct module *module = process_module_at(process, given->address);
        struct file *file = module ? snapshot->files[module->file] : NULL;
        if (!file || !file_is_only_in_memory(file) ||
            file_symbol(file, given->address - module->base))
            continue;
        file_want_symbol(file, given->address - module->base);
        struct symbol *symbol = &file->symbols[file->symbol_count - 1];
        PUSH(symbol->places, symbol->place_count)->function = text_copy(given->place.function);
    }
}

static bool is_settled(uint64_t left)
{
    return left == 0 || left == RAW_NO_COUNT;
}

bool raw_process_finish(struct raw_process *builder)
{
    struct process *process = builder->process;
    if (!process)
        return true;
    builder->process = NULL;
    order_mappings(process);
    name_vdso_functions(builder->snapshot, process);
    tasks_sort(&process->tasks);
    const bool whole = !builder->damaged && !builder->task_groups_left &&
                       is_settled(builder->maps_left) && is_settled(builder->threads_left);
    if (!whole)
        process_mark_partial(process, "some of its lines in the raw report are damaged or missing");
    return whole;
}
