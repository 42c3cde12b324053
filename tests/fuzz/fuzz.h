/* What the harnesses share. */
#ifndef FUZZ_H
#define FUZZ_H

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/analysis.h"
#include "base/io.h"
#include "formats/raw.h"
#include "formats/snapshot_file.h"
#include "output/report.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* Takes over a memory file, and returns what was written to it. */
static inline struct buffer contents_of(int fd)
{
    struct buffer bytes = {0};
    require(lseek(fd, 0, SEEK_SET) == 0 && read_to_end(fd, &bytes, LIMIT_STREAM, NO_DEADLINE));
    close(fd);
    return bytes;
}

/* Whatever a reader accepts, a writer must turn into a file that reads back whole. */
static inline void write_and_read(const struct snapshot *snapshot,
                                  bool (*writer)(int, const struct snapshot *),
                                  bool (*reader)(struct span, struct snapshot *, struct error *))
{
    const int fd = memfd_create("fuzz", 0);
    require(writer(fd, snapshot));
    AUTO_BUFFER struct buffer bytes = contents_of(fd);
    struct snapshot again = {0};
    struct error error;
    if (!reader(buffer_span(&bytes), &again, &error)) {
        complain("%s", error.text);
        abort();
    }
    snapshot_deinit(&again);
}

/* Stands in for the workers, with names that the analysis looks for and names to be escaped. */
static inline void invent_names(struct snapshot *snapshot)
{
    static const char *const names[] = {"pthread_mutex_lock", "pthread_rwlock_rdlock",
                                        "pthread_join", "main", "a<b>;\n\xff"};
    struct thread_ref ref = THREAD_REF_START;
    for (const struct thread *thread; (thread = snapshot_next_thread(snapshot, &ref));) {
        for (size_t i = 0; i < thread->stack.count; i++) {
            const uint64_t address = frame_lookup_address(&thread->stack.frames[i]);
            const struct module *in = process_module_at(&snapshot->processes[ref.process], address);
            require(!in || in->file < snapshot->file_count);
            if (in)
                file_want_symbol(snapshot->files[in->file], module_offset(in, address));
        }
    }
    analysis_want_symbols(snapshot);
    for (size_t f = 0; f < snapshot->file_count; f++) {
        for (size_t i = 0; i < snapshot->files[f]->symbol_count; i++) {
            struct symbol *symbol = &snapshot->files[f]->symbols[i];
            while (symbol->place_count < symbol->key % 3)
                *PUSH(symbol->places, symbol->place_count) =
                    (struct place){.function = text_copy(names[symbol->key % COUNT_OF(names)]),
                                   .source = text_copy(symbol->key & 1 ? "a.c" : NULL),
                                   .line = 7};
        }
    }
}

/* Runs everything that follows a reader and needs no binary, and frees the snapshot. */
static inline void exercise(struct snapshot *snapshot)
{
    write_and_read(snapshot, snapshot_file_write, snapshot_file_read);
    write_and_read(snapshot, raw_write, raw_read);
    invent_names(snapshot);
    analysis_run(snapshot);
    static const struct report_settings reports[] = {
        {FORMAT_GDB, 10000, .kernel_stacks = true, .color = true},
        {FORMAT_GDB, 3, .group = true},
        {FORMAT_GDB, 1, .frames_only = true},
        {FORMAT_JSON, 10000, .group = true},
        {FORMAT_FOLDED, 4, .kernel_stacks = true},
        {FORMAT_FLAMEGRAPH, 10000, .kernel_stacks = true},
    };
    AUTO_CLOSE const int nowhere = openat(AT_FDCWD, "/dev/null", O_WRONLY);
    for (size_t i = 0; i < COUNT_OF(reports); i++)
        require(report_write(nowhere, snapshot, &reports[i]));
    snapshot_deinit(snapshot);
}

#endif
