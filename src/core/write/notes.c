#include "core/write/notes.h"

#include <elf.h>
#include <signal.h>
#include <unistd.h>

#include "base/sparse.h"
#include "core/format.h"
#include "core/write/precopy_state.h"

enum { LARGEST_REGSET = 32 << 10, SIGINFO_SIZE = 128, PACK_BLOCK = 32, AUXV_LIMIT = 4096 };

static void add_note(struct buffer *out, const char *owner, uint32_t type, struct span data)
{
    const size_t owner_size = strlen(owner) + 1;
    buffer_add_integer(out, owner_size, 4);
    buffer_add_integer(out, data.size, 4);
    buffer_add_integer(out, type, 4);
    buffer_add_chars(out, owner, owner_size);
    buffer_add_zeros(out, -owner_size % 4);
    buffer_add(out, data.data, data.size);
    buffer_add_zeros(out, -data.size % 4);
}

static void pad_to(struct buffer *out, size_t size)
{
    buffer_add_zeros(out, size - out->size);
}

/* Adds `text` as a field of `size` bytes that always ends with a zero byte. */
static void add_fixed_text(struct buffer *out, const char *text, size_t size)
{
    const size_t length = strnlen(text, size - 1);
    buffer_add_chars(out, text, length);
    buffer_add_zeros(out, size - length);
}

/* Vector registers are large and mostly zero, and a process may have thousands of threads. */
static void pack(struct buffer *packed, struct span bytes)
{
    while (bytes.size) {
        const size_t plain = span_count_blocks(bytes, PACK_BLOCK, false);
        const size_t zeros = span_count_blocks(span_from(bytes, plain), PACK_BLOCK, true);
        buffer_add_varint(packed, plain);
        buffer_add(packed, bytes.data, plain);
        buffer_add_varint(packed, zeros);
        bytes = span_from(bytes, plain + zeros);
    }
}

static void unpack(struct span bytes, struct buffer *out)
{
    for (struct reader packed = {.rest = bytes}; packed.rest.size;) {
        const struct span plain = reader_bytes(&packed, reader_varint(&packed));
        buffer_add(out, plain.data, plain.size);
        buffer_add_zeros(out, (size_t)reader_varint(&packed));
    }
}

/* AMD CPUs leave no gap for MPX in the XSAVE area. Older debuggers know only Intel's offsets, and
 * newer ones tell the two layouts apart by size, so we always write Intel's. */
static size_t use_intel_offsets(uint8_t *state, size_t size)
{
    enum { AVX_END = 832, MPX_SIZE = 256, AMD_KEYS = 2432, KEYS_SIZE = 8 };
    if (size != AMD_KEYS && size != AMD_KEYS + KEYS_SIZE)
        return size;
    memmove(state + AVX_END + MPX_SIZE, state + AVX_END, size - AVX_END);
    memset(state + AVX_END, 0, MPX_SIZE);
    return size + MPX_SIZE;
}

/* gdb knows no AMX tiles, and misjudges an XSAVE area that has room for them. So that room is left
 * out, unless the thread has something in it. */
static size_t drop_unused_tiles(uint8_t *state, size_t size)
{
    enum { ENABLED_AT = 464, IN_USE_AT = 512, KEYS = 1 << 9, TILES = 3 << 17 };
    enum { AVX512_END = 2688, KEYS_END = 2696, TILES_END = 11008 };
    if (size != TILES_END || load_integer(state + IN_USE_AT, 8) & TILES)
        return size;
    const uint64_t enabled = load_integer(state + ENABLED_AT, 8) & ~(uint64_t)TILES;
    store_integer(state + ENABLED_AT, enabled, 8);
    return enabled & KEYS ? KEYS_END : AVX512_END;
}

static struct span read_regset(const struct hold *hold, uint32_t type, uint8_t *bytes)
{
    size_t size = hold_read_regset(hold, type, bytes, LARGEST_REGSET);
    if (type == NT_X86_XSTATE)
        size = drop_unused_tiles(bytes, use_intel_offsets(bytes, size));
    /* ptrace reports the largest possible size for the SVE set; the set's header has the real
     * size. */
    if (type == NT_ARM_SVE && size)
        size = min_size(load_integer(bytes, 4), size);
    return (struct span){bytes, size};
}

void notes_take_other_registers(const struct core_job *job, struct core_thread *thread,
                                const struct hold *hold)
{
    const struct arch *arch = job->process->arch;
    uint8_t bytes[LARGEST_REGSET];
    AUTO_BUFFER struct buffer notes = {0};
    for (size_t i = 0; i < arch->core_regset_count; i++) {
        const struct core_regset *regset = &arch->core_regsets[i];
        const struct span data = read_regset(hold, regset->note_type, bytes);
        if (data.size)
            add_note(&notes, regset->note_owner, regset->note_type, data);
    }
    pack(&thread->other_notes, buffer_span(&notes));
    thread->other_notes_size = notes.size;
}

/* Ids are those that the process itself sees, as in the kernel's cores: a debugger matches them
 * with the ones in libc's memory. */
static void add_ids(const struct core_job *job, struct buffer *out, int32_t id, int32_t inner_id)
{
    buffer_add_integer(out, (uint32_t)(inner_id ? inner_id : id), 4);
    for (size_t i = 0; i < COUNT_OF(job->ids); i++)
        buffer_add_integer(out, (uint32_t)job->ids[i], 4);
}

static void add_status(const struct core_job *job, struct buffer *out,
                       const struct core_thread *recorded)
{
    const struct arch *arch = job->process->arch;
    const struct thread *thread = &job->process->threads[recorded->index];
    const bool has_fpu = recorded->standing == STANDING_HELD;
    AUTO_BUFFER struct buffer status = {0};
    pad_to(&status, prstatus_ids_at(arch));
    add_ids(job, &status, thread->tid, thread->inner_tid);
    pad_to(&status, prstatus_registers_at(arch));
    buffer_add(&status, recorded->general, arch->regset_size);
    buffer_add_integer(&status, has_fpu, arch->word_size);
    add_note(out, "CORE", NT_PRSTATUS, buffer_span(&status));
}

/* The table's number is taken, since that of a resumed call is restart_syscall's. */
static uint64_t recorded_call(const struct arch *arch, const struct wait *wait)
{
    if (!wait->in_call)
        return 0;
    const int64_t number = wait->call && wait_kind(wait) == CALL_FUTEX
                               ? wait->call->number[arch->id - 1]
                               : wait->number;
    return number >= 0 && number < UINT16_MAX ? (uint64_t)number + 1 : 0;
}

static void add_thread_records(const struct core_job *job, struct buffer *out, bool absent)
{
    const struct core_thread *list = absent ? job->absent_threads : job->threads;
    AUTO_BUFFER struct buffer records = {0};
    for (size_t i = 0; i < (absent ? job->absent_count : job->thread_count); i++) {
        const struct thread *thread = &job->process->threads[list[i].index];
        const uint32_t inner_tid = (uint32_t)(thread->inner_tid ? thread->inner_tid : thread->tid);
        buffer_add_integer(&records, (uint32_t)thread->tid, 4);
        buffer_add_integer(&records, absent ? inner_tid : thread->capture.registers.known, 4);
        buffer_add_integer(&records, (uint8_t)thread->state, 1);
        buffer_add_integer(&records, list[i].standing, 1);
        buffer_add_integer(&records, absent ? 0 : recorded_call(job->process->arch, &thread->wait),
                           2);
        add_fixed_text(&records, thread->name, THREAD_RECORD_NAME_SIZE);
    }
    add_note(out, USTACK_NOTE_OWNER, absent ? NT_USTACK_ABSENT_THREADS : NT_USTACK_THREADS,
             buffer_span(&records));
}

/* The first thread's status stands before the notes of the process. */
void notes_add_thread(const struct core_job *job, size_t index, struct buffer *out)
{
    if (index)
        add_status(job, out, &job->threads[index]);
    unpack(buffer_span(&job->threads[index].other_notes), out);
}

uint64_t notes_size_of_threads(const struct core_job *job)
{
    AUTO_BUFFER struct buffer status = {0};
    add_status(job, &status, &job->threads[0]);
    uint64_t size = (uint64_t)status.size * (job->thread_count - 1);
    for (size_t i = 0; i < job->thread_count; i++)
        size += job->threads[i].other_notes_size;
    return size;
}

static void add_process_info(const struct core_job *job, struct buffer *out)
{
    enum { OVERFLOW_ID = 65534 };
    static const char states[] = "RSDTZW";
    const struct process *process = job->process;
    const struct arch *arch = process->arch;
    const uint8_t letter = (uint8_t)process->threads[job->threads[0].index].state;
    const char *state = letter ? strchr(states, letter) : NULL;
    AUTO_BUFFER struct buffer info = {0};
    buffer_add_integer(&info, state ? (uint64_t)(state - states) : 0, 1);
    buffer_add_chars(&info, state ? state : ".", 1);
    pad_to(&info, psinfo_uid_at(arch));
    const uint64_t owners[] = {process->uid, job->gid};
    for (size_t i = 0, size = psinfo_uid_size(arch); i < COUNT_OF(owners); i++)
        buffer_add_integer(&info, owners[i] >> (8 * size) ? OVERFLOW_ID : owners[i], size);
    add_ids(job, &info, process->pid, process->inner_pid);
    add_fixed_text(&info, process->name, PSINFO_NAME_SIZE);
    char arguments[PSINFO_ARGUMENTS_SIZE] = "";
    for (size_t i = 0; i + 1 < sizeof arguments && i < process->command_line.size; i++)
        arguments[i] = (char)(process->command_line.data[i] ? process->command_line.data[i] : ' ');
    add_fixed_text(&info, arguments, sizeof arguments);
    add_note(out, "CORE", NT_PRPSINFO, buffer_span(&info));
}

static void add_files(const struct core_job *job, struct buffer *out)
{
    const size_t word = job->process->arch->word_size;
    AUTO_BUFFER struct buffer table = {0};
    AUTO_BUFFER struct buffer paths = {0};
    uint64_t count = 0;
    buffer_add_zeros(&table, word);
    buffer_add_integer(&table, job->page, word);
    for (size_t i = 0; i < job->maps.count; i++) {
        const struct map_entry *entry = &job->maps.entries[i];
        /* Devices are left out, because gdb opens every file in this list. */
        if (!map_entry_is_file(entry) || map_entry_is_device(entry))
            continue;
        buffer_add_integer(&table, entry->start, word);
        buffer_add_integer(&table, entry->end, word);
        buffer_add_integer(&table, entry->offset / job->page, word);
        buffer_add_text(&paths, entry->path);
        buffer_add_text(&paths, entry->deleted ? " (deleted)" : "");
        buffer_add_zeros(&paths, 1);
        count++;
    }
    store_integer(table.data, count, word);
    buffer_add(&table, paths.data, paths.size);
    add_note(out, "CORE", NT_FILE, buffer_span(&table));
}

static void add_process_record(const struct core_job *job, struct buffer *out)
{
    const struct host *host = &job->snapshot.hosts[0];
    AUTO_BUFFER struct buffer record = {0};
    buffer_add_integer(&record, (uint64_t)job->time, 8);
    buffer_add_integer(&record, (uint32_t)job->process->pid, 4);
    buffer_add_chars(&record, host->name, strlen(host->name) + 1);
    buffer_add_chars(&record, host->kernel, strlen(host->kernel) + 1);
    buffer_add(&record, job->process->command_line.data, job->process->command_line.size);
    add_note(out, USTACK_NOTE_OWNER, NT_USTACK_PROCESS, buffer_span(&record));
}

static void add_heap_age(const struct precopy *precopy, struct buffer *out)
{
    uint8_t age[8];
    store_integer(age, (uint64_t)(precopy->hold_time - precopy->start_time), sizeof age);
    add_note(out, USTACK_NOTE_OWNER, NT_USTACK_HEAP_AGE, (struct span){age, sizeof age});
}

void notes_add_process(const struct core_job *job, struct buffer *out)
{
    /* The process was stopped, as in gdb's cores. Without a signal lldb 21 tries to resume the
     * core, and hangs. */
    static const uint8_t stop_signal[SIGINFO_SIZE] = {SIGSTOP};
    add_status(job, out, &job->threads[0]);
    add_process_info(job, out);
    add_note(out, "CORE", NT_SIGINFO, (struct span){stop_signal, sizeof stop_signal});
    add_note(out, "CORE", NT_AUXV, buffer_span(&job->auxv));
    add_files(job, out);
    add_process_record(job, out);
    add_thread_records(job, out, false);
    if (precopy_heap_is_older(job->precopy))
        add_heap_age(job->precopy, out);
    if (job->absent_count)
        add_thread_records(job, out, true);
}

/* Finds the auxiliary vector on the stack, for when /proc/PID/auxv is closed to us, as it is with
 * CAP_SYS_PTRACE alone. The vector follows the arguments and the environment, and begins with a
 * number too small to be an address. */
static void read_auxv_from_stack(struct core_job *job)
{
    enum { MOST = 1 << 20 };
    const size_t word = job->process->arch->word_size;
    AUTO_FREE uint8_t *bytes = ALLOCATE(uint8_t, MOST);
    const struct span stack = {
        bytes, remote_read(&job->remote, job->process->space.first_frame, bytes, MOST)};
    for (size_t at = word; at < stack.size; at += word) {
        const uint64_t value = span_integer(stack, at, word);
        if (value && value < job->page) {
            buffer_add(&job->auxv, bytes + at, min_size(stack.size - at, AUXV_LIMIT));
            return;
        }
    }
}

void notes_prepare(struct core_job *job)
{
    const struct remote *remote = &job->remote;
    const struct process *process = job->process;
    const size_t word = process->arch->word_size;
    if (!proc_read_all(proc_path(remote->folder, remote->tid, "auxv"), &job->auxv, AUXV_LIMIT))
        read_auxv_from_stack(job);
    size_t size = 0;
    while (span_integer(buffer_span(&job->auxv), size, word))
        size += 2 * word;
    job->auxv.size = min_size(size, job->auxv.size);
    pad_to(&job->auxv, size + 2 * word);

    struct proc_status status;
    if (proc_read_status(remote->folder, remote->tid, &status))
        job->gid = status.gids[1];
    if (!process->inner_pid) {
        job->ids[0] = process->parent;
        job->ids[1] = getpgid(process->pid);
        job->ids[2] = getsid(process->pid);
    }
}
