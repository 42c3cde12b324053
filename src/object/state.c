#include "object/state.h"

#include <errno.h>

#include "base/io.h"

enum { OPEN_MS = 1500, FETCH_MS = 30000, WORK_MS = 3000, BYTES_PER_MS = 4096 };

void object_work_on(struct object *object, enum work_stage stage, uint64_t input_size)
{
    struct progress *progress = object->objects->progress;
    atomic_store_explicit(&progress->file, object->index, memory_order_relaxed);
    atomic_store_explicit(&progress->stage, stage, memory_order_relaxed);
    atomic_store_explicit(&progress->allowance_ms,
                          WORK_MS + (unsigned)min_u64(input_size / BYTES_PER_MS, 1 << 20),
                          memory_order_relaxed);
    progress->beat++;
}

void object_note(struct object *object, const char *format, ...)
{
    if (object->file.note)
        return;
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    object->file.note = buffer_take_text(&text);
    object->has_update = true;
}

struct span objects_map(struct objects *objects, const struct open_request *request,
                        struct opened_file *result)
{
    struct progress *progress = objects->progress;
    const unsigned allowance = progress->allowance_ms;
    progress->fetching = request->kind >= OPEN_FETCH_BINARY;
    progress->allowance_ms = progress->fetching ? FETCH_MS : OPEN_MS;
    progress->opening = true;
    progress->beat++;
    const struct opened_file opened = objects->opener->open(objects->opener, request);
    const struct span bytes =
        opened.fd < 0 ? (struct span){0} : map_file_of_size(opened.fd, opened.size);
    close_at_scope_end(&opened.fd);
    progress->opening = progress->fetching = false;
    progress->allowance_ms = allowance;
    progress->beat++;
    *result = opened;
    if (opened.fd < 0)
        errno = opened.error;
    return bytes;
}
