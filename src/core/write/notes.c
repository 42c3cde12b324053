/* The notes of a core, in the kernel's order and form. */
#include <elf.h>
#include <signal.h>
#include <unistd.h>

#include "base/sparse.h"
#include "core/format.h"
#include "core/write/precopy.h"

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

static void pack(struct core_job *job, struct span bytes)
{
    job->thread_notes_size += bytes.size;
    while (bytes.size) {
        const size_t plain = span_count_blocks(bytes, PACK_BLOCK, false);
        const size_t zeros = span_count_blocks(span_from(bytes, plain), PACK_BLOCK, true);
        buffer_add_varint(&job->thread_notes, plain);
        buffer_add(&job->thread_notes, bytes.data, plain);
        buffer_add_varint(&job->thread_notes, zeros);
        bytes = span_from(bytes, plain + zeros);
    }
}

bool core_notes_unpack(struct reader *packed, struct buffer *out)
{
    if (!packed->rest.size)
        return false;
    const struct span plain = reader_bytes(packed, reader_varint(packed));
    buffer_add(out, plain.data, plain.size);
    buffer_add_zeros(out, (size_t)reader_varint(packed));
    return true;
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

static void add_other_regsets(struct buffer *out, const struct arch *arch, const struct hold *hold)
{
    uint8_t bytes[LARGEST_REGSET];
    for (size_t i = 0; i < arch->core_regset_count; i++) {
        const struct core_regset *regset = &arch->core_regsets[i];
        const struct span data = read_regset(hold, regset->note_type, bytes);
        if (data.size)
            add_note(out, regset->note_owner, regset->note_type, data);
    }
}

/* Ids are those that the process itself sees, as in the kernel's cores: a debugger matches them
 * with the ones in libc's memory. */
static void add_ids(const struct core_job *job, struct buffer *out, int32_t id, int32_t inner_id)
{
    buffer_add_integer(out, (uint32_t)(inner_id ? inner_id : id), 4);
    for (size_t i = 0; i < COUNT_OF(job->ids); i++)
        buffer_add_integer(out, (uint32_t)job->ids[i], 4);
}

static void add_status(const struct core_job *job, struct buffer *out, const struct thread *thread,
                       struct span general, bool has_fpu)
{
    const struct arch *arch = job->process->arch;
    AUTO_BUFFER struct buffer status = {0};
    pad_to(&status, prstatus_ids_at(arch));
    add_ids(job, &status, thread->tid, thread->inner_tid);
    pad_to(&status, prstatus_registers_at(arch));
    buffer_add(&status, general.data, general.size);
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

static void add_thread_record(struct buffer *out, const struct thread *thread, uint32_t detail,
                              bool held, uint64_t call)
{
    buffer_add_integer(out, (uint32_t)thread->tid, 4);
    buffer_add_integer(out, detail, 4);
    buffer_add_integer(out, (uint8_t)thread->state, 1);
    buffer_add_integer(out, !held, 1);
    buffer_add_integer(out, call, 2);
    add_fixed_text(out, thread->name, THREAD_RECORD_NAME_SIZE);
}

void core_notes_add_absent_thread(struct core_job *job, const struct thread *thread)
{
    add_thread_record(&job->absent_records, thread,
                      (uint32_t)(thread->inner_tid ? thread->inner_tid : thread->tid), false, 0);
}

void core_notes_add_thread(struct core_job *job, const struct thread *thread,
                           const struct hold *hold)
{
    const struct arch *arch = job->process->arch;
    uint8_t bytes[MAX_REGSET_SIZE];
    const struct span general = {bytes, arch->regset_size};
    if (!hold || hold_read_regset(hold, NT_PRSTATUS, bytes, general.size) != general.size)
        registers_to_regset(&thread->registers, arch, bytes);
    AUTO_BUFFER struct buffer notes = {0};
    add_status(job, job->thread_count ? &notes : &job->first_status, thread, general, hold != NULL);
    if (hold)
        add_other_regsets(&notes, arch, hold);
    pack(job, buffer_span(&notes));
    add_thread_record(&job->thread_records, thread, thread->registers.known, hold != NULL,
                      recorded_call(arch, &thread->wait));
    *PUSH(job->threads, job->thread_count) = (struct core_thread){
        .is_main = thread->tid == job->process->pid,
        .pc = arch_code_address(arch, thread->registers.pc),
        .sp = thread->registers.value[arch->sp],
        .thread_pointer = thread->thread_pointer,
    };
}

static void add_process_info(const struct core_job *job, struct buffer *out)
{
    enum { OVERFLOW_ID = 65534 };
    static const char states[] = "RSDTZW";
    const struct process *process = job->process;
    const struct arch *arch = process->arch;
    const uint8_t letter = job->thread_records.data[THREAD_RECORD_STATE];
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
    buffer_add_integer(&record, (uint64_t)clock_wall(), 8);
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

void core_notes_add_process(const struct core_job *job, struct buffer *out)
{
    /* The process was stopped, as in gdb's cores. Without a signal lldb 21 tries to resume the
     * core, and hangs. */
    static const uint8_t stop_signal[SIGINFO_SIZE] = {SIGSTOP};
    buffer_add(out, job->first_status.data, job->first_status.size);
    add_process_info(job, out);
    add_note(out, "CORE", NT_SIGINFO, (struct span){stop_signal, sizeof stop_signal});
    add_note(out, "CORE", NT_AUXV, buffer_span(&job->auxv));
    add_files(job, out);
    add_process_record(job, out);
    add_note(out, USTACK_NOTE_OWNER, NT_USTACK_THREADS, buffer_span(&job->thread_records));
    if (precopy_heap_is_older(job->precopy))
        add_heap_age(job->precopy, out);
    if (job->absent_records.size)
        add_note(out, USTACK_NOTE_OWNER, NT_USTACK_ABSENT_THREADS,
                 buffer_span(&job->absent_records));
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

void core_notes_prepare(struct core_job *job)
{
    const struct remote *remote = &job->remote;
    const struct process *process = job->process;
    const size_t word = process->arch->word_size;
    if (!proc_read_all(proc_path(remote->task, remote->tid, "auxv"), &job->auxv, AUXV_LIMIT))
        read_auxv_from_stack(job);
    size_t size = 0;
    while (span_integer(buffer_span(&job->auxv), size, word))
        size += 2 * word;
    job->auxv.size = min_size(size, job->auxv.size);
    pad_to(&job->auxv, size + 2 * word);

    struct proc_status status;
    if (proc_read_status(remote->task, remote->tid, &status))
        job->gid = status.gids[1];
    if (!process->inner_pid) {
        job->ids[0] = process->parent;
        job->ids[1] = getpgid(process->pid);
        job->ids[2] = getsid(process->pid);
    }
}
