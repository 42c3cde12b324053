/* Snapshot files, through the analysis and every printer. */
#include "fuzz.h"

#include "formats/codec.h"
#include "formats/snapshot_file_records.h"

/* Takes each marker for the start of a record and mends its size and checksums, since otherwise no
 * mutation would reach the decoders. */
static struct buffer with_valid_framing(struct span bytes)
{
    static const char marker[4] = "\xf5REC";
    const int fd = memfd_create("fuzz", 0);
    struct record_writer writer;
    record_writer_init(&writer, fd, FORMAT_VERSION);
    for (const uint8_t *start = memmem(bytes.data, bytes.size, marker, sizeof marker); start;) {
        const struct span record = span_from(bytes, (size_t)(start - bytes.data));
        const struct span payload = span_from(record, RECORD_HEADER_SIZE);
        start = payload.size ? memmem(payload.data, payload.size, marker, sizeof marker) : NULL;
        buffer_add(record_begin(&writer), payload.data,
                   start ? (size_t)(start - payload.data) : payload.size);
        writer.version = (unsigned)span_integer(record, sizeof marker + 2, 1) + 1;
        record_end(&writer, (enum record_kind)span_integer(record, sizeof marker, 1));
    }
    require(record_writer_finish(&writer));
    return contents_of(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct span bytes = {data, size};
    struct snapshot snapshot = {0};
    struct error error;
    if (snapshot_file_recognise(bytes))
        snapshot_file_read(bytes, &snapshot, &error);
    snapshot_deinit(&snapshot);

    AUTO_BUFFER struct buffer mended = with_valid_framing(bytes);
    snapshot_file_read(buffer_span(&mended), &snapshot, &error);
    exercise(&snapshot);
    return 0;
}
