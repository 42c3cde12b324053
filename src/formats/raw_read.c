#include "formats/raw.h"

#include <inttypes.h>

#include "elf/header.h"
#include "formats/raw_lines.h"
#include "formats/raw_process.h"
#include "formats/raw_records.h"
#include "formats/snapshot_file.h"

/* A log may hold several reports, each from "begin" to "end". */
struct parser {
    struct snapshot *snapshot;
    struct raw_scanner scanner;
    struct raw_process builder;
    bool in_report, too_new, has_host;
    uint64_t process_count;
    struct error *error;
    bool failed;
};

static void fail(struct parser *parser, const char *problem)
{
    if (!parser->failed)
        error_set(parser->error, "the raw report is damaged: line %zu has %s",
                  parser->scanner.record_line, problem);
    parser->failed = true;
}

static void finish_process(struct parser *parser)
{
    if (!raw_process_finish(&parser->builder))
        fail(parser, "fewer lines above it than their process promised");
}

static void finish_report(struct parser *parser)
{
    if (parser->in_report && !parser->too_new && !parser->failed) {
        error_set(parser->error, "the raw report is truncated: it has no 'end' line");
        parser->failed = true;
    }
    /* Without counts, nothing shows whether the last process was finished. */
    parser->builder.damaged |= parser->builder.threads_left == RAW_NO_COUNT;
    finish_process(parser);
    parser->in_report = parser->too_new = parser->has_host = false;
    parser->process_count = 0;
}

static void read_begin(struct parser *parser, struct raw_record *record)
{
    finish_report(parser);
    parser->in_report = true;
    const uint64_t version = raw_subject(record, 10, UINT64_MAX);
    parser->too_new = version > RAW_VERSION;
    if (parser->too_new) {
        error_set(parser->error,
                  "the raw report is in format %" PRIu64
                  ", and this ustack reads format %d: use a newer ustack",
                  version, RAW_VERSION);
        parser->failed = true;
    }
}

static struct host *add_host(struct parser *parser)
{
    parser->has_host = true;
    return PUSH(parser->snapshot->hosts, parser->snapshot->host_count);
}

static void read_host(struct parser *parser, struct raw_record *record)
{
    finish_process(parser);
    struct host *host = add_host(parser);
    RAW_READ(record, raw_host_keys, host);
    for (size_t i = 0; i < record->count && host->sample_count < LIMIT_SAMPLES; i++)
        if (!record->words[i].key)
            *PUSH(host->sample_times, host->sample_count) =
                (int64_t)raw_parse_number(record, record->words[i].value, 10, INT64_MAX);
}

static void read_process(struct parser *parser, struct raw_record *record)
{
    finish_process(parser);
    if (!parser->has_host)
        add_host(parser);
    raw_process_begin(&parser->builder, record, (uint32_t)parser->snapshot->host_count - 1);
    parser->process_count++;
}

static void read_end(struct parser *parser, struct raw_record *record)
{
    finish_process(parser);
    const uint64_t promised = raw_number(record, "processes", UINT32_MAX, parser->process_count);
    if (promised != parser->process_count)
        fail(parser, "another count of processes than the report holds");
    parser->snapshot->cut_short |= raw_number(record, "partial", 1, 0) != 0;
    parser->in_report = false;
    finish_report(parser);
}

static const struct keyword {
    const char *name;
    void (*read)(struct parser *parser, struct raw_record *record);
    void (*add)(struct raw_process *builder, struct raw_record *record);
} keywords[] = {
    {"begin", read_begin, NULL},
    {"host", read_host, NULL},
    {"process", read_process, NULL},
    {"module", NULL, raw_process_add_module},
    {"code", NULL, raw_process_add_code},
    {"symbol", NULL, raw_process_add_symbol},
    {"thread", NULL, raw_process_add_thread},
    {"tasks", NULL, raw_process_add_tasks},
    {"end", read_end, NULL},
};

static const struct keyword *find_keyword(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(keywords); i++)
        if (text_equal(keywords[i].name, name))
            return &keywords[i];
    return NULL;
}

static void read_record(struct parser *parser, struct raw_record *record)
{
    const struct keyword *keyword = find_keyword(record->keyword);
    const bool begins = keyword && keyword->read == read_begin;
    if (parser->too_new && !begins)
        return;
    if (!keyword) {
        /* Outside a report, an unknown record is just text that happens to contain the marker. */
        if (parser->in_report) {
            raw_reject(record, "an unknown record", record->keyword);
            parser->builder.damaged = true;
            fail(parser, record->problem.text);
        }
        return;
    }
    if (!parser->in_report && !begins)
        fail(parser, "no 'begin' line above it");
    parser->in_report |= !begins;
    if (keyword->read)
        keyword->read(parser, record);
    else
        keyword->add(&parser->builder, record);
    if (record->failed)
        fail(parser, record->problem.text);
}

bool raw_recognise(struct span bytes)
{
    /* A core or a snapshot is never taken for a raw report, though its saved memory may hold
     * one. */
    if (elf_has_magic(bytes) || snapshot_file_recognise(bytes) || !raw_has_marker(bytes))
        return false;
    struct raw_scanner scanner = {.rest = bytes};
    bool found = false;
    for (char *text; !found && (text = raw_next_record(&scanner));)
        found = find_keyword(strsep(&text, " ")) != NULL;
    raw_scanner_deinit(&scanner);
    return found;
}

bool raw_read(struct span bytes, struct snapshot *snapshot, struct error *error)
{
    struct parser parser = {.snapshot = snapshot,
                            .scanner = {.rest = bytes},
                            .builder = {.snapshot = snapshot},
                            .error = error};
    struct raw_record record = {0};
    for (char *text; (text = raw_next_record(&parser.scanner));) {
        raw_record_split(&record, text);
        read_record(&parser, &record);
    }
    finish_report(&parser);
    raw_record_deinit(&record);
    raw_scanner_deinit(&parser.scanner);
    snapshot->cut_short |= parser.failed;
    return !parser.failed;
}
