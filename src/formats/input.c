#include "formats/input.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/budget.h"
#include "base/io.h"
#include "base/spare_file.h"
#include "base/sparse.h"
#include "elf/header.h"
#include "formats/compression.h"

enum {
    STEP = 256 << 10,
    HELD_IN_MEMORY = 8 << 20, /* larger input goes to a temporary file */
    CORE_TAIL = 64 << 20,     /* what may follow a core's segments: gdb's section headers */
};

struct unpacking {
    struct input *input;
    struct decompressor *decompressor;
    struct deadline deadline;
    struct error *error;
    bool is_damaged;

    /* These are set once the input outgrows HELD_IN_MEMORY. */
    uint64_t limit;
    bool is_core;
    const char *folder;
    int file;
    uint64_t file_size, file_budget;
};

void input_deinit(struct input *input)
{
    if (!input->held.data)
        unmap_file(input->bytes);
    buffer_deinit(&input->held);
    *input = (struct input){0};
}

/* Returns the size that a core's headers give it, or 0 for anything else. */
static uint64_t declared_core_size(struct span start)
{
    struct elf_header header;
    if (!elf_header_parse(start, &header) || header.type != ET_CORE)
        return 0;
    uint64_t size = 1;
    struct elf_segment segment;
    for (size_t i = 0; i < header.segment_count; i++) {
        if (!elf_segment_parse(start, &header, i, &segment))
            return LIMIT_UNPACKED_CORE;
        if (segment.file_size)
            size = max_u64(size, min_u64(segment.offset, INT64_MAX) +
                                     min_u64(segment.file_size, INT64_MAX));
    }
    return size;
}

static void open_temporary_file(struct unpacking *unpacking)
{
    /* /tmp is often in memory, so it comes last. */
    const char *const folders[] = {secure_getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; unpacking->file < 0 && i < COUNT_OF(folders); i++) {
        unpacking->folder = folders[i];
        if (folders[i])
            unpacking->file = spare_file_open(folders[i]);
    }
}

static bool set_limit(struct unpacking *unpacking)
{
    const uint64_t declared = declared_core_size(buffer_span(&unpacking->input->held));
    if (declared > LIMIT_UNPACKED_CORE)
        return error_set(unpacking->error, "the core is past the limit of 256 GiB for a compressed "
                                           "or piped one; unpack it to a file first");
    open_temporary_file(unpacking);
    unpacking->file_budget = budget_for_file(unpacking->file);
    unpacking->is_core = declared && unpacking->file >= 0;
    unpacking->limit = unpacking->is_core ? declared + CORE_TAIL : LIMIT_STREAM;
    return true;
}

static bool fail_to_store(const struct unpacking *unpacking, int number)
{
    return error_set(unpacking->error, "cannot unpack it in %s: %s; TMPDIR names another folder",
                     unpacking->folder, strerror(number));
}

static bool move_to_file(struct unpacking *unpacking)
{
    struct buffer *held = &unpacking->input->held;
    if (disk_room(unpacking->file) < SPARE_DISK)
        return fail_to_store(unpacking, ENOSPC);
    if (!budget_file_fits(unpacking->file, unpacking->file_budget, held->size))
        return fail_to_store(unpacking, ENOMEM);
    uint64_t stored = 0;
    if (!write_sparse_at(unpacking->file, buffer_span(held), unpacking->file_size, &stored))
        return fail_to_store(unpacking, errno);
    unpacking->file_size += held->size;
    held->size = 0;
    return true;
}

static bool store(struct unpacking *unpacking)
{
    const size_t held = unpacking->input->held.size;
    if (!unpacking->limit && held >= HELD_IN_MEMORY && !set_limit(unpacking))
        return false;
    if (unpacking->limit && unpacking->file_size + held > unpacking->limit)
        return error_set(unpacking->error, "%s",
                         unpacking->is_core ? "it goes on far past the end that its headers give"
                                            : "it is past the limit of 1 GiB for a stream or a "
                                              "compressed file; save it to a plain file first");
    return unpacking->file < 0 || held < STEP || move_to_file(unpacking);
}

static bool unpack(struct unpacking *unpacking, struct span packed)
{
    struct buffer *held = &unpacking->input->held;
    for (bool filled = true; packed.size || filled;) {
        if (deadline_passed(unpacking->deadline))
            return error_set(unpacking->error, "%s", strerror(ETIMEDOUT));
        const size_t room = STEP - held->size % STEP, before = held->size;
        unpacking->is_damaged =
            !decompressor_run(unpacking->decompressor, &packed, held, room, unpacking->error);
        filled = held->size - before == room;
        if (unpacking->is_damaged || !store(unpacking))
            return false;
    }
    return true;
}

/* Reads until `packed` has `least` bytes or the input ends. */
static bool read_packed(const struct unpacking *unpacking, int fd, size_t least,
                        struct buffer *packed)
{
    packed->size = 0;
    for (ssize_t got = 1; got && packed->size < least;) {
        struct pollfd request = {.fd = fd, .events = POLLIN};
        errno = ETIMEDOUT;
        got = poll(&request, 1, deadline_milliseconds(unpacking->deadline)) > 0
                  ? read(fd, buffer_reserve(packed, STEP), STEP)
                  : -1;
        if (got >= 0)
            packed->size += (size_t)got;
        else if (errno != EINTR && errno != EAGAIN)
            return error_set(unpacking->error, "%s", strerror(errno));
    }
    return true;
}

static bool unpack_all(struct unpacking *unpacking, int fd)
{
    AUTO_BUFFER struct buffer packed = {0};
    if (!read_packed(unpacking, fd, COMPRESSION_MAGIC_SIZE, &packed))
        return false;
    unpacking->decompressor = decompressor_create(buffer_span(&packed), unpacking->error);
    if (!unpacking->decompressor)
        return false;
    while (packed.size)
        if (!unpack(unpacking, buffer_span(&packed)) || !read_packed(unpacking, fd, 1, &packed))
            return false;
    unpacking->is_damaged = !decompressor_finish(unpacking->decompressor, unpacking->error);
    return !unpacking->is_damaged;
}

static bool expose_bytes(struct unpacking *unpacking)
{
    struct input *input = unpacking->input;
    if (unpacking->file < 0) {
        input->bytes = buffer_span(&input->held);
        return true;
    }
    if (!move_to_file(unpacking))
        return false;
    buffer_deinit(&input->held);
    if (ftruncate(unpacking->file, (off_t)unpacking->file_size) == 0)
        input->bytes = map_file(unpacking->file);
    return input->bytes.data || fail_to_store(unpacking, errno);
}

bool input_read(struct input *input, int fd, struct deadline deadline, struct error *error)
{
    *input = (struct input){.bytes = map_file(fd)};
    input->is_plain_file = input->bytes.data && !compression_recognise(input->bytes);
    if (input->is_plain_file)
        return true;
    input_deinit(input);
    struct unpacking unpacking = {.input = input, .deadline = deadline, .error = error, .file = -1};
    const bool whole = unpack_all(&unpacking, fd);
    const bool exposed = (whole || unpacking.is_damaged) && expose_bytes(&unpacking);
    decompressor_destroy(unpacking.decompressor);
    close_at_scope_end(&unpacking.file);
    if (!exposed)
        input_deinit(input);
    return whole && exposed;
}
