#include "formats/snapshot_file.h"

#include <inttypes.h>

#include "formats/encoding.h"
#include "formats/snapshot_file_records.h"

/* How far to look for a record when the start of the file is destroyed. */
enum { RECOGNITION_RANGE = 1 << 20 };

/* What a process's record says before its files and the process itself. */
struct process_entry {
    uint64_t number;
    uint32_t host, thread_count;
    bool named, hidden;
};

struct file_end {
    uint64_t process_count;
    bool cut_short;
};

// clang-format off
static TABLE(process_entry_flags, struct process_entry,
    {BIT(named)},
    {BIT(hidden)});

static TABLE(process_entry_fields, struct process_entry,
    {NUMBER(number)},
    {NUMBER(host)},
    {FLAGS(process_entry_flags)},
    {NUMBER(thread_count)});

static TABLE(file_end_fields, struct file_end,
    {NUMBER(process_count)},
    {NUMBER(cut_short)});
// clang-format on

static void write_shared(struct record_writer *writer, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->host_count; i++) {
        struct buffer *out = record_begin(writer);
        buffer_add_varint(out, i);
        ENCODE(out, host_fields, &snapshot->hosts[i]);
        record_end(writer, RECORD_HOST);
    }
    for (size_t i = 0; i < snapshot->file_count; i++) {
        if (snapshot->files[i]->image.size) {
            encode_file(record_begin(writer), snapshot->files[i]);
            record_end(writer, RECORD_IMAGE);
        }
    }
}

/* The record lists a file for each module, so that it depends on no other record. */
static void write_process(struct record_writer *writer, const struct snapshot *snapshot,
                          size_t number)
{
    struct process process = snapshot->processes[number];
    struct buffer *out = record_begin(writer);
    const struct process_entry entry = {number, process.host, (uint32_t)process.thread_count,
                                        process.named, process.hidden};
    ENCODE(out, process_entry_fields, &entry);
    buffer_add_varint(out, process.module_count);
    AUTO_FREE struct module *renumbered = ALLOCATE(struct module, process.module_count);
    AUTO_BUFFER struct buffer identity = {0};
    for (size_t i = 0; i < process.module_count; i++) {
        const struct module *module = &process.modules[i];
        struct file file = *snapshot->files[module->file];
        file.image.size = identity.size = 0;
        encode_file(&identity, &file);
        encode_bytes(out, buffer_span(&identity));
        renumbered[i] = *module;
        renumbered[i].file = (uint32_t)i;
    }
    process.modules = renumbered;
    encode_process(out, &process);
    record_end(writer, RECORD_PROCESS);

    for (size_t i = 0; i < process.thread_count && !writer->failure; i++) {
        buffer_add_varint(record_begin(writer), number);
        encode_thread(out, &process.threads[i]);
        record_end(writer, RECORD_THREAD);
    }
}

bool snapshot_file_write(int fd, const struct snapshot *snapshot)
{
    struct record_writer writer;
    record_writer_init(&writer, fd, FORMAT_VERSION);
    /* The records that processes share are written twice, so that losing one does not damage every
     * process. */
    write_shared(&writer, snapshot);
    for (size_t i = 0; i < snapshot->process_count && !writer.failure; i++)
        write_process(&writer, snapshot, i);
    write_shared(&writer, snapshot);
    const struct file_end end = {snapshot->process_count, snapshot->cut_short};
    ENCODE(record_begin(&writer), file_end_fields, &end);
    record_end(&writer, RECORD_END);
    return record_writer_finish(&writer);
}

struct loader {
    struct snapshot *snapshot;
    struct table hosts; /* maps a host's number in the file to its index */
    size_t invalid_records;
    size_t processes, partial_processes;
    bool ended;
    struct file_end end;

    /* The process that threads are being added to, which is the snapshot's last. */
    bool in_process;
    struct process_entry entry;
};

static bool load_host(struct loader *loader, const struct decoder *from)
{
    const uint64_t number = decode_at_most(from->in, UINT32_MAX);
    if (table_find(&loader->hosts, number) != NOT_FOUND)
        return true;
    struct host host = {0};
    if (!DECODE(from, host_fields, &host)) {
        free(host.name);
        free(host.kernel);
        free(host.load);
        free(host.sample_times);
        return false;
    }
    table_add(&loader->hosts, number, loader->snapshot->host_count);
    *PUSH(loader->snapshot->hosts, loader->snapshot->host_count) = host;
    return true;
}

/* A host whose records were lost has no name. */
static uint32_t find_host(struct loader *loader, uint64_t number)
{
    size_t index = table_find(&loader->hosts, number);
    if (index == NOT_FOUND) {
        index = loader->snapshot->host_count;
        table_add(&loader->hosts, number, index);
        *PUSH(loader->snapshot->hosts, loader->snapshot->host_count) = (struct host){0};
    }
    return (uint32_t)index;
}

static bool load_file(struct snapshot *snapshot, const struct decoder *from, uint32_t *index)
{
    struct file file = {0};
    if (!DECODE(from, file_fields, &file) || snapshot->file_count >= LIMIT_FILES) {
        file_deinit(&file);
        return false;
    }
    /* An equal file may be known already, but without its image. */
    AUTO_BUFFER struct buffer image = file.image;
    file.image = (struct buffer){0};
    *index = snapshot_add_file(snapshot, &file);
    struct buffer *kept = &snapshot->files[*index]->image;
    if (!kept->size)
        buffer_add(kept, image.data, image.size);
    return true;
}

static void finish_process(struct loader *loader)
{
    if (!loader->in_process)
        return;
    loader->in_process = false;
    struct process *process = &loader->snapshot->processes[loader->snapshot->process_count - 1];
    const size_t promised = loader->entry.thread_count;
    if (process->thread_count == promised)
        return;
    AUTO_FREE char *problem =
        text_format("%zu of its %zu threads were lost to damage in the snapshot",
                    promised - process->thread_count, promised);
    process_mark_partial(process, problem);
    loader->partial_processes++;
}

static bool load_process(struct loader *loader, const struct decoder *from)
{
    struct snapshot *snapshot = loader->snapshot;
    struct reader *in = from->in;
    finish_process(loader);
    loader->entry = (struct process_entry){0};
    DECODE(from, process_entry_fields, &loader->entry);
    AUTO_FREE uint32_t *files = NULL;
    size_t file_count = 0;
    for (uint64_t left = decode_at_most(in, LIMIT_MAPPINGS); left && !in->failed; left--) {
        struct reader bytes = {.rest = decode_bytes(in, LIMIT_RECORD)};
        const struct decoder identity = {&bytes, from->version};
        decode_require(in, load_file(snapshot, &identity, PUSH(files, file_count)));
    }
    struct process process = {.named = loader->entry.named, .hidden = loader->entry.hidden};
    DECODE(from, process_fields, &process);
    for (size_t i = 0; i < process.module_count && !in->failed; i++) {
        uint32_t *file = &process.modules[i].file;
        if (*file < file_count)
            *file = files[*file];
        else
            in->failed = true;
    }
    if (in->failed) {
        process_deinit(&process);
        return false;
    }
    process.host = find_host(loader, loader->entry.host);
    *PUSH(snapshot->processes, snapshot->process_count) = process;
    loader->in_process = true;
    loader->processes++;
    return true;
}

static bool load_thread(struct loader *loader, const struct decoder *from)
{
    struct snapshot *snapshot = loader->snapshot;
    if (reader_varint(from->in) != loader->entry.number || !loader->in_process)
        return false;
    struct process *process = &snapshot->processes[snapshot->process_count - 1];
    struct thread thread = {0};
    if (process->thread_count >= min_u64(loader->entry.thread_count, LIMIT_THREADS) ||
        !DECODE(from, thread_fields, &thread) ||
        !sightings_fit(&thread, snapshot->hosts[process->host].sample_count)) {
        thread_deinit(&thread);
        return false;
    }
    *PUSH(process->threads, process->thread_count) = thread;
    return true;
}

static bool load_record(struct loader *loader, const struct record *record)
{
    const struct decoder from = {&(struct reader){.rest = record->payload}, record->version};
    if (record->version > FORMAT_VERSION)
        return false;
    switch (record->kind) {
    case RECORD_HOST:
        return load_host(loader, &from);
    case RECORD_IMAGE:
        return load_file(loader->snapshot, &from, &(uint32_t){0});
    case RECORD_PROCESS:
        return load_process(loader, &from);
    case RECORD_THREAD:
        return load_thread(loader, &from);
    case RECORD_END:
        loader->ended = DECODE(&from, file_end_fields, &loader->end);
        loader->snapshot->cut_short |= loader->end.cut_short;
        return loader->ended;
    default:
        return true;
    }
}

static void load_records(struct loader *loader, struct record_scanner *scanner)
{
    AUTO_FREE struct record *records = NULL;
    size_t count = 0;
    struct record record = {0};
    while (record.kind != RECORD_END && record_next(scanner, &record)) {
        /* Hosts are loaded first, since a host's only intact record may follow its processes. */
        if (record.kind == RECORD_HOST)
            loader->invalid_records += !load_record(loader, &record);
        else
            *PUSH(records, count) = record;
    }
    for (size_t i = 0; i < count; i++)
        loader->invalid_records += !load_record(loader, &records[i]);
    finish_process(loader);
    table_deinit(&loader->hosts);
}

static bool describe_damage(const struct loader *loader, const struct record_scanner *scanner,
                            struct error *error)
{
    AUTO_BUFFER struct buffer text = {0};
    if (scanner->damaged_bytes)
        buffer_format(&text, "is damaged at byte %zu%s", scanner->first_damage,
                      loader->ended ? "" : " and has no end");
    else if (!loader->ended)
        buffer_format(&text, "is truncated after %zu bytes", scanner->file.size);
    else
        buffer_add_text(&text, "is damaged: a record is invalid or exceeds a limit");
    buffer_format(&text, "; intact processes: %zu", loader->processes - loader->partial_processes);
    if (loader->ended)
        buffer_format(&text, " of %" PRIu64, loader->end.process_count);
    return error_set(error, "the snapshot %s", buffer_text(&text));
}

/* Takes one snapshot off the front of `bytes`. */
static bool read_one(struct span *bytes, struct snapshot *snapshot, struct error *error)
{
    struct record_scanner scanner = {.file = *bytes, .offset = SNAPSHOT_HEADER_SIZE};
    const uint32_t version = snapshot_header_version(*bytes);
    *bytes = (struct span){0};
    if (version > FORMAT_VERSION)
        return error_set(error,
                         "the snapshot is in format %" PRIu32
                         ", and this ustack reads format %d: use a newer ustack",
                         version, FORMAT_VERSION);
    if (!version && span_integer(scanner.file, SNAPSHOT_MAGIC_SIZE - 1, 2) == ('\r' | '\n' << 8))
        return error_set(error, "the snapshot is damaged: its line ends were converted, as a "
                                "terminal or 'ssh -t' does");
    if (!version && scanner.file.size >= SNAPSHOT_HEADER_SIZE)
        scanner.damaged_bytes = SNAPSHOT_HEADER_SIZE;
    struct loader loader = {.snapshot = snapshot};
    load_records(&loader, &scanner);
    if (loader.ended)
        *bytes = span_from(scanner.file, scanner.offset);
    return (loader.ended && !scanner.damaged_bytes && !loader.invalid_records &&
            !loader.partial_processes && loader.processes == loader.end.process_count) ||
           describe_damage(&loader, &scanner, error);
}

size_t snapshot_file_banner_size(struct span bytes)
{
    const uint8_t *magic = memmem(bytes.data, min_size(RECOGNITION_RANGE, bytes.size),
                                  SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_SIZE - 1);
    const size_t size = magic ? (size_t)(magic - bytes.data) : 0;
    return memchr(bytes.data, 0, size) ? 0 : size;
}

bool snapshot_file_recognise(struct span bytes)
{
    if (bytes.size &&
        memcmp(bytes.data, SNAPSHOT_MAGIC, min_size(SNAPSHOT_MAGIC_SIZE - 1, bytes.size)) == 0)
        return true;
    struct record_scanner scanner = {
        .file = span_part(bytes, 0, min_size(RECOGNITION_RANGE, bytes.size))};
    struct record record;
    return record_next(&scanner, &record);
}

bool snapshot_file_read(struct span bytes, struct snapshot *snapshot, struct error *error)
{
    bool whole = read_one(&bytes, snapshot, error);
    /* Snapshots may have been joined with cat. */
    while (snapshot_header_version(bytes))
        whole &= read_one(&bytes, snapshot, error);
    if (whole && bytes.size)
        whole = error_set(error, "the snapshot is followed by %zu bytes that are no part of it",
                          bytes.size);
    snapshot->cut_short |= !whole;
    return whole;
}
