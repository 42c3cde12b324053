#include "formats/snapshot_file.h"

#include <inttypes.h>

#include "formats/encoding.h"
#include "formats/encoding_fields.h"
#include "formats/snapshot_file_records.h"

/* How far to look for a record when the start of the file is destroyed. */
enum { RECOGNITION_RANGE = 1 << 20 };

struct loader {
    struct snapshot *snapshot;
    struct table hosts; /* maps a host's number in the file to its index */
    size_t invalid_records;
    size_t processes;
    bool ended;
    uint64_t promised_processes;

    /* The process that threads are being added to, which is the snapshot's last. */
    bool in_process;
    uint64_t process_number, promised_threads;
    size_t partial_processes;
};

static bool load_host(struct loader *loader, struct reader *in)
{
    const uint64_t number = decode_u32(in);
    if (table_find(&loader->hosts, number) != NOT_FOUND)
        return true;
    struct host host = {0};
    host.name = decode_text(in);
    host.kernel = decode_text(in);
    host.load = decode_text(in);
    host.time = (int64_t)decode_at_most(in, INT64_MAX);
    const uint64_t flags = reader_varint(in);
    host.is_survey = flags & 1;
    host.has_all_awaited = flags & 2;
    DECODE_LIST(in, host.sample_times, host.sample_count, LIMIT_SAMPLES, 1);
    for (size_t i = 0; i < host.sample_count; i++) {
        host.sample_times[i] =
            (int64_t)decode_difference(in, (uint64_t)(i ? host.sample_times[i - 1] : host.time));
        decode_require(in, host.sample_times[i] >= 0);
    }
    if (in->failed) {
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

static bool load_file(struct snapshot *snapshot, struct reader *in, uint32_t *index)
{
    struct file file = {0};
    if (!decode_file(in, &file) || snapshot->file_count >= LIMIT_FILES) {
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
    if (process->thread_count == loader->promised_threads)
        return;
    AUTO_FREE char *problem =
        text_format("%" PRIu64 " of its %" PRIu64 " threads were lost to damage in the snapshot",
                    loader->promised_threads - process->thread_count, loader->promised_threads);
    process_mark_partial(process, problem);
    loader->partial_processes++;
}

static bool load_process(struct loader *loader, struct reader *in)
{
    struct snapshot *snapshot = loader->snapshot;
    finish_process(loader);
    loader->process_number = reader_varint(in);
    const uint32_t host = decode_u32(in);
    const uint64_t flags = reader_varint(in);
    loader->promised_threads = decode_u32(in);

    AUTO_FREE uint32_t *files = NULL;
    size_t file_count;
    DECODE_LIST(in, files, file_count, LIMIT_MAPPINGS, 10);
    for (size_t i = 0; i < file_count && !in->failed; i++) {
        struct reader identity = {.rest = decode_bytes(in, LIMIT_RECORD)};
        decode_require(in, load_file(snapshot, &identity, &files[i]));
    }
    struct process process = {0};
    if (!decode_process(in, &process, file_count)) {
        process_deinit(&process);
        return false;
    }
    for (size_t i = 0; i < process.module_count; i++)
        process.modules[i].file = files[process.modules[i].file];
    process.host = find_host(loader, host);
    process.named = flags & PROCESS_RECORD_NAMED;
    process.hidden = flags & PROCESS_RECORD_HIDDEN;
    *PUSH(snapshot->processes, snapshot->process_count) = process;
    loader->in_process = true;
    loader->processes++;
    return true;
}

static bool load_thread(struct loader *loader, struct reader *in)
{
    struct snapshot *snapshot = loader->snapshot;
    if (reader_varint(in) != loader->process_number || !loader->in_process)
        return false;
    struct process *process = &snapshot->processes[snapshot->process_count - 1];
    struct thread thread = {0};
    if (process->thread_count >= min_u64(loader->promised_threads, LIMIT_THREADS) ||
        !decode_thread(in, &thread) ||
        !sightings_fit(&thread, snapshot->hosts[process->host].sample_count)) {
        thread_deinit(&thread);
        return false;
    }
    *PUSH(process->threads, process->thread_count) = thread;
    return true;
}

static bool load_end(struct loader *loader, struct reader *in)
{
    loader->promised_processes = reader_varint(in);
    loader->snapshot->cut_short |= reader_varint(in) & 1;
    loader->ended = !in->failed;
    return loader->ended;
}

static bool load_record(struct loader *loader, const struct record *record)
{
    struct reader in = {.rest = record->payload};
    uint32_t index;
    switch (record->kind) {
    case RECORD_HOST:
        return load_host(loader, &in);
    case RECORD_IMAGE:
        return load_file(loader->snapshot, &in, &index);
    case RECORD_PROCESS:
        return load_process(loader, &in);
    case RECORD_THREAD:
        return load_thread(loader, &in);
    case RECORD_END:
        return load_end(loader, &in);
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
        buffer_format(&text, " of %" PRIu64, loader->promised_processes);
    return error_set(error, "the snapshot %s", buffer_text(&text));
}

/* Takes one snapshot off the front of `bytes`. */
static bool read_one(struct span *bytes, struct snapshot *snapshot, struct error *error)
{
    struct record_scanner scanner = {.file = *bytes, .offset = SNAPSHOT_HEADER_SIZE};
    const uint32_t version = snapshot_header_version(*bytes);
    *bytes = (struct span){0};
    if (version > SNAPSHOT_VERSION)
        return error_set(error,
                         "the snapshot is in format %" PRIu32
                         ", and this ustack reads format %d: use a newer ustack",
                         version, SNAPSHOT_VERSION);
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
            !loader.partial_processes && loader.processes == loader.promised_processes) ||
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
