#include "formats/snapshot_file_records.h"

#include <errno.h>

#include "base/io.h"
#include "base/table.h"
#include "model/limits.h"

static const uint8_t marker[4] = {0xf5, 'R', 'E', 'C'};

enum {
    KIND_AT = 4,
    VERSION_AT = 6,
    SIZE_AT = 8,
    PAYLOAD_CHECKSUM_AT = 12,
    HEADER_CHECKSUM_AT = 16
};
enum { FILE_CHECKSUM_AT = 12, FLUSH_SIZE = 256 << 10 };

/* The checksum covers the record's offset in the file, so that a copy of a record inside a saved
 * stack is not taken for a real one. */
static uint32_t header_checksum(const uint8_t *header, uint64_t offset)
{
    uint8_t covered[HEADER_CHECKSUM_AT + 8];
    memcpy(covered, header, HEADER_CHECKSUM_AT);
    store_integer(covered + HEADER_CHECKSUM_AT, offset, 8);
    return checksum((struct span){covered, sizeof covered});
}

void record_writer_init(struct record_writer *writer, int fd, unsigned version)
{
    *writer = (struct record_writer){.fd = fd, .version = version};
    buffer_add_text(&writer->out, SNAPSHOT_MAGIC);
    buffer_add_integer(&writer->out, version, 4);
    buffer_add_integer(&writer->out, checksum(buffer_span(&writer->out)), 4);
}

static void flush(struct record_writer *writer)
{
    if (!writer->failure && !write_all(writer->fd, buffer_span(&writer->out)))
        writer->failure = errno;
    writer->flushed += writer->out.size;
    writer->out.size = 0;
}

struct buffer *record_begin(struct record_writer *writer)
{
    writer->start = writer->out.size;
    buffer_add_zeros(&writer->out, RECORD_HEADER_SIZE);
    return &writer->out;
}

void record_end(struct record_writer *writer, enum record_kind kind)
{
    const struct span payload =
        span_from(buffer_span(&writer->out), writer->start + RECORD_HEADER_SIZE);
    uint8_t *header = writer->out.data + writer->start;
    memcpy(header, marker, sizeof marker);
    store_integer(header + KIND_AT, kind, 2);
    store_integer(header + VERSION_AT, writer->version - 1, 2);
    store_integer(header + SIZE_AT, payload.size, 4);
    store_integer(header + PAYLOAD_CHECKSUM_AT, checksum(payload), 4);
    store_integer(header + HEADER_CHECKSUM_AT,
                  header_checksum(header, writer->flushed + writer->start), 4);
    if (writer->out.size >= FLUSH_SIZE)
        flush(writer);
}

bool record_writer_finish(struct record_writer *writer)
{
    flush(writer);
    buffer_deinit(&writer->out);
    errno = writer->failure;
    return !writer->failure;
}

uint32_t snapshot_header_version(struct span file)
{
    if (file.size < SNAPSHOT_HEADER_SIZE ||
        memcmp(file.data, SNAPSHOT_MAGIC, SNAPSHOT_MAGIC_SIZE) != 0 ||
        checksum(span_part(file, 0, FILE_CHECKSUM_AT)) != span_integer(file, FILE_CHECKSUM_AT, 4))
        return 0;
    return (uint32_t)span_integer(file, SNAPSHOT_MAGIC_SIZE, 4);
}

static void skip_damage(struct record_scanner *scanner, size_t size)
{
    if (!scanner->damaged_bytes)
        scanner->first_damage = scanner->offset;
    scanner->damaged_bytes += size;
    scanner->offset += size;
}

bool record_next(struct record_scanner *scanner, struct record *record)
{
    for (;;) {
        const struct span rest = span_from(scanner->file, scanner->offset);
        if (rest.size < RECORD_HEADER_SIZE)
            return false;
        if (memcmp(rest.data, marker, sizeof marker) != 0 ||
            header_checksum(rest.data, scanner->offset) !=
                span_integer(rest, HEADER_CHECKSUM_AT, 4)) {
            const uint8_t *next = memmem(rest.data + 1, rest.size - 1, marker, sizeof marker);
            skip_damage(scanner, next ? (size_t)(next - rest.data) : rest.size);
            continue;
        }
        const uint64_t size = span_integer(rest, SIZE_AT, 4);
        record->kind = (uint32_t)span_integer(rest, KIND_AT, 2);
        record->version = (unsigned)span_integer(rest, VERSION_AT, 2) + 1;
        record->payload = span_part(rest, RECORD_HEADER_SIZE, size);
        if (!record->payload.data)
            return false;
        if (size <= LIMIT_RECORD &&
            checksum(record->payload) == span_integer(rest, PAYLOAD_CHECKSUM_AT, 4)) {
            scanner->offset += RECORD_HEADER_SIZE + record->payload.size;
            return true;
        }
        skip_damage(scanner, RECORD_HEADER_SIZE + record->payload.size);
    }
}
