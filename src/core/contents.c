/* Turns the notes of a core into a process, its threads and its mappings. */
#include "core/contents.h"

#include <elf.h>
#include <signal.h>

#include "core/calls.h"
#include "core/format.h"
#include "core/link_map.h"

/* Lists the files in an NT_FILE note. The entries come out sorted and without overlaps, even if the
 * note's are not. */
static bool list_files(const struct arch *arch, struct span note, struct maps *files)
{
    const size_t word = arch->word_size;
    struct reader table = {.rest = note};
    const uint64_t count = reader_integer(&table, word), page = reader_integer(&table, word);
    if (table.failed || count > LIMIT_MAPPINGS || count * 3 * word > table.rest.size)
        return note.data == NULL;
    const struct span paths = span_from(table.rest, count * 3 * word);
    buffer_add(&files->text, paths.data, paths.size);
    char *text = buffer_text(&files->text);
    for (size_t i = 0, at = 0; i < count; i++) {
        if (!span_text(paths, at))
            return false;
        char *path = text + at;
        const size_t length = strlen(path);
        at += length + 1;
        struct map_entry entry = {.path = path, .deleted = path_strip_deleted(path)};
        entry.start = reader_integer(&table, word);
        entry.end = reader_integer(&table, word);
        entry.offset = reader_integer(&table, word) * page;
        if (length >= LIMIT_TEXT || entry.end <= entry.start ||
            (files->count && entry.start < files->entries[files->count - 1].end))
            return false;
        *PUSH(files->entries, files->count) = entry;
    }
    return true;
}

static void add_mapping(struct maps *maps, struct map_entry entry, uint32_t flags)
{
    entry.readable = flags & PF_R;
    entry.writable = flags & PF_W;
    entry.executable = flags & PF_X;
    if (!maps->count || maps->entries[maps->count - 1].end <= entry.start)
        *PUSH(maps->entries, maps->count) = entry;
}

bool core_list_mappings(const struct arch *arch, const struct core_memory *memory,
                        const struct core_notes *notes, struct maps *maps)
{
    const struct core_load *loads = memory->loads;
    const size_t load_count = memory->load_count;
    struct maps files = {0};
    const bool whole = list_files(arch, notes->files, &files);
    if (!files.count)
        core_list_linked_files(memory, arch, notes->auxv, &files);
    const uint64_t vdso = auxv_value(notes->auxv, arch, AT_SYSINFO_EHDR);
    for (size_t l = 0, f = 0; l < load_count || f < files.count;) {
        if (f < files.count && (l == load_count || files.entries[f].start < loads[l].range.end)) {
            /* gdb writes no segment for what it expects to find in the file, code above all. */
            const struct core_load *load = core_load_at(memory, files.entries[f].start);
            if (!load && l < load_count && loads[l].range.start < files.entries[f].end)
                load = &loads[l];
            add_mapping(maps, files.entries[f++], load ? load->flags : PF_R | PF_X);
        } else {
            const struct range range = loads[l].range;
            const char *path = vdso && range.start == vdso ? "[vdso]" : "";
            add_mapping(maps,
                        (struct map_entry){.start = range.start, .end = range.end, .path = path},
                        loads[l++].flags);
        }
    }
    maps->text = files.text;
    free(files.entries);
    return whole;
}

static int32_t id_at(struct span bytes, size_t offset)
{
    return (int32_t)(span_integer(bytes, offset, 4) & INT32_MAX);
}

static void set_name(char name[NAME_SIZE], struct span field)
{
    const char *text = (const char *)field.data;
    name_set(name, text, text ? strnlen(text, field.size) : 0);
}

/* The kernel keeps the start of the command line, with spaces between the arguments. */
static void split_arguments(struct span field, struct buffer *out)
{
    size_t length = field.data ? strnlen((const char *)field.data, field.size) : 0;
    while (length && field.data[length - 1] == ' ')
        length--;
    for (size_t i = 0; i < length; i++)
        buffer_add_integer(out, field.data[i] == ' ' ? 0 : field.data[i], 1);
    buffer_add_zeros(out, length > 0);
}

static void read_info(struct span info, struct process *process)
{
    const struct arch *arch = process->arch;
    process->uid = (uint32_t)span_integer(info, psinfo_uid_at(arch), psinfo_uid_size(arch));
    process->pid = id_at(info, psinfo_ids_at(arch));
    process->parent = id_at(info, psinfo_ids_at(arch) + 4);
    set_name(process->name, span_part(info, psinfo_name_at(arch), PSINFO_NAME_SIZE));
    split_arguments(span_part(info, psinfo_name_at(arch) + PSINFO_NAME_SIZE, PSINFO_ARGUMENTS_SIZE),
                    &process->command_line);
}

/* If the two ids differ, ustack saw the process from outside its PID namespace. */
static void use_outer_id(int32_t *id, int32_t *inner_id, int32_t outer_id)
{
    *inner_id = *id == outer_id ? 0 : *id;
    *id = outer_id;
}

static void read_process_record(struct span record, struct process *process, struct host *host)
{
    const struct span strings = span_from(record, PROCESS_RECORD_STRINGS);
    const char *name = span_text(strings, 0);
    const char *kernel = name ? span_text(strings, strlen(name) + 1) : NULL;
    if (!kernel || strings.size > (size_t)2 * LIMIT_TEXT)
        return;
    host->name = text_copy(name);
    host->kernel = text_copy(kernel);
    host->time = (int64_t)(span_integer(record, PROCESS_RECORD_TIME, 8) & INT64_MAX);
    process->time = host->time;
    use_outer_id(&process->pid, &process->inner_pid, id_at(record, PROCESS_RECORD_PID));
    const struct span arguments = span_from(strings, strlen(name) + strlen(kernel) + 2);
    if (arguments.size && arguments.size <= LIMIT_TEXT && !arguments.data[arguments.size - 1]) {
        process->command_line.size = 0;
        buffer_add(&process->command_line, arguments.data, arguments.size);
    }
}

static void read_thread_record(struct span record, struct thread *thread)
{
    use_outer_id(&thread->tid, &thread->inner_tid, id_at(record, THREAD_RECORD_TID));
    const uint8_t state = record.data[THREAD_RECORD_STATE];
    thread->state = (char)(state >= 'A' && state <= 'z' ? state : 0);
    set_name(thread->name, span_part(record, THREAD_RECORD_NAME, THREAD_RECORD_NAME_SIZE));
}

static void read_thread(const struct arch *arch, const struct core_notes *notes, size_t index,
                        struct memory_reader *reader, struct thread *thread)
{
    const struct core_status *own = &notes->statuses[index];
    const struct span general = span_from(own->status, prstatus_registers_at(arch));
    const struct span record =
        span_part(notes->thread_records, index * THREAD_RECORD_SIZE, THREAD_RECORD_SIZE);
    thread->tid = id_at(own->status, prstatus_ids_at(arch));
    registers_from_block(&thread->capture.registers, arch, &arch->regset, general);
    thread->capture.thread_pointer = arch->thread_pointer(general, own->tls);
    if (record.data) {
        read_thread_record(record, thread);
        thread->capture.registers.known &=
            (uint32_t)span_integer(record, THREAD_RECORD_KNOWN, 4) | UINT32_C(1) << arch->sp;
    }
    const bool stood_still = core_thread_was_held(arch, record) ||
                             span_integer(record, THREAD_RECORD_STANDING, 1) == STANDING_SLEPT;
    const bool of_one_moment = !notes->heap_age.size && stood_still;
    thread->capture.method = of_one_moment ? CAPTURE_CORE : CAPTURE_CORE_IN_PARTS;
    core_read_wait(reader, arch, general, record, thread);
    thread->wait.confirmed = thread->wait.in_call && of_one_moment;
}

/* A lock's owner that the core lacks must not be taken for one that has exited. */
static void add_absent_threads(struct span records, struct process *process)
{
    for (; records.size >= THREAD_RECORD_SIZE && process->thread_count < LIMIT_THREADS;
         records = span_from(records, THREAD_RECORD_SIZE)) {
        struct thread *thread = PUSH(process->threads, process->thread_count);
        thread->tid = id_at(records, THREAD_RECORD_INNER_TID);
        thread->hidden = true;
        read_thread_record(records, thread);
    }
}

/* A stop signal is not a fatal one: gdb's cores record the stop by which gdb attached. */
static int32_t fatal_signal(struct span status)
{
    const int32_t number = (int32_t)span_integer(status, PRSTATUS_SIGNAL, 2);
    return number >= NSIG || (number >= SIGSTOP && number <= SIGTTOU) ? 0 : number;
}

static int compare_threads(const void *a, const void *b)
{
    return compare_u64((uint32_t)((const struct thread *)a)->tid,
                       (uint32_t)((const struct thread *)b)->tid);
}

/* Orders threads as /proc does: the main thread, then the others by age as far as their ids
 * tell. */
static void order_threads(struct process *process)
{
    struct thread *threads = process->threads;
    SORT(threads, process->thread_count, compare_threads);
    for (size_t i = 0; i < process->thread_count; i++) {
        if (threads[i].tid != process->pid)
            continue;
        const struct thread main_thread = threads[i];
        memmove(threads + 1, threads, i * sizeof *threads);
        threads[0] = main_thread;
        if (!main_thread.name[0])
            name_set(threads[0].name, process->name, strlen(process->name));
        return;
    }
}

struct process *core_add_process(const struct arch *arch, const struct core_notes *notes,
                                 struct memory_reader *reader, struct snapshot *snapshot)
{
    struct host *host = PUSH(snapshot->hosts, snapshot->host_count);
    struct process *process = PUSH(snapshot->processes, snapshot->process_count);
    process->host = (uint32_t)snapshot->host_count - 1;
    process->arch = arch;
    process->named = true;
    read_info(notes->info, process);
    read_process_record(notes->process_record, process, host);
    for (size_t i = 0; i < notes->status_count; i++)
        read_thread(arch, notes, i, reader, PUSH(process->threads, process->thread_count));
    add_absent_threads(notes->absent_threads, process);
    /* Every thread's note carries the signal number, but the thread that took it comes first. */
    process->threads[0].fatal_signal = fatal_signal(notes->statuses[0].status);
    if (!process->pid)
        process->pid = process->threads[0].tid;
    order_threads(process);
    return process;
}
