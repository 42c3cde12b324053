#include "formats/snapshot_file.h"

#include "formats/encoding.h"
#include "formats/encoding_fields.h"
#include "formats/snapshot_file_records.h"

static void write_host(struct record_writer *writer, const struct host *host, size_t number)
{
    struct buffer *out = record_begin(writer);
    buffer_add_varint(out, number);
    encode_text(out, host->name);
    encode_text(out, host->kernel);
    encode_text(out, host->load);
    buffer_add_varint(out, (uint64_t)host->time);
    buffer_add_varint(out, (unsigned)host->has_all_awaited << 1 | host->is_survey);
    buffer_add_varint(out, host->sample_count);
    for (size_t i = 0; i < host->sample_count; i++)
        encode_difference(out, (uint64_t)host->sample_times[i],
                          (uint64_t)(i ? host->sample_times[i - 1] : host->time));
    record_end(writer, RECORD_HOST);
}

static void write_shared(struct record_writer *writer, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->host_count; i++)
        write_host(writer, &snapshot->hosts[i], i);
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
    buffer_add_varint(out, number);
    buffer_add_varint(out, process.host);
    buffer_add_varint(out, flag_if(process.named, PROCESS_RECORD_NAMED) |
                               flag_if(process.hidden, PROCESS_RECORD_HIDDEN));
    buffer_add_varint(out, process.thread_count);
    buffer_add_varint(out, process.module_count);
    AUTO_FREE struct module *renumbered = ALLOCATE(struct module, process.module_count);
    AUTO_BUFFER struct buffer identity = {0};
    for (size_t i = 0; i < process.module_count; i++) {
        const struct module *module = &process.modules[i];
        struct file file = *snapshot->files[module->file];
        file.image.size = identity.size = 0;
        encode_file(&identity, &file);
        encode_bytes(out, buffer_span(&identity));
        renumbered[i] = (struct module){module->base, module->end, (uint32_t)i};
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
    record_writer_init(&writer, fd);
    /* The records that processes share are written twice, so that losing one does not damage every
     * process. */
    write_shared(&writer, snapshot);
    for (size_t i = 0; i < snapshot->process_count && !writer.failure; i++)
        write_process(&writer, snapshot, i);
    write_shared(&writer, snapshot);
    struct buffer *out = record_begin(&writer);
    buffer_add_varint(out, snapshot->process_count);
    buffer_add_varint(out, snapshot->cut_short);
    record_end(&writer, RECORD_END);
    return record_writer_finish(&writer);
}
