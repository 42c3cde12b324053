/* The framing of a snapshot file: a header, then records that can each be found and checked
 * without the others. */
#ifndef USTACK_FORMATS_SNAPSHOT_FILE_RECORDS_H
#define USTACK_FORMATS_SNAPSHOT_FILE_RECORDS_H

#include "base/bytes.h"

#define SNAPSHOT_MAGIC "\x89ustack\n"

enum {
    SNAPSHOT_MAGIC_SIZE = 8,
    SNAPSHOT_HEADER_SIZE = 16,
    RECORD_HEADER_SIZE = 20,
};

/* Readers skip kinds that they do not know, and bytes after the fields that they know. */
enum record_kind { RECORD_HOST = 1, RECORD_IMAGE, RECORD_PROCESS, RECORD_THREAD, RECORD_END };

struct record_writer {
    int fd;
    unsigned version; /* what the next record says that its payload is in */
    struct buffer out;
    uint64_t flushed;
    size_t start; /* of the open record, in `out` */
    int failure;  /* the first errno */
};

/* Begins a file in the format `version`. The caller keeps `fd`, and must finish the writer. */
void record_writer_init(struct record_writer *writer, int fd, unsigned version);
/* The caller appends the payload to the buffer that is returned. */
struct buffer *record_begin(struct record_writer *writer);
void record_end(struct record_writer *writer, enum record_kind kind);
/* False with errno set if any write failed. */
bool record_writer_finish(struct record_writer *writer);

struct record {
    uint32_t kind;
    unsigned version;    /* each record tells its format, since the file's header may be lost */
    struct span payload; /* in the scanner's file */
};

struct record_scanner {
    struct span file;
    size_t offset;
    size_t damaged_bytes, first_damage;
};

/* The version, or 0 if the header is not intact. */
uint32_t snapshot_header_version(struct span file);
/* Finds the next intact record, and counts the damage that it skips. Returns false at the end. */
bool record_next(struct record_scanner *scanner, struct record *record);

#endif
