#include "worker/child/jit_answer.h"

#include "formats/encoding.h"
#include "runtime/gdb_jit.h"

enum { LARGEST_REPLY = LIMIT_RECORD / 2 };

static int compare_code(const void *a, const void *b)
{
    return compare_u64(((const struct jit_code *)a)->code.start,
                       ((const struct jit_code *)b)->code.start);
}

static int compare_to_code(const void *key, const void *item)
{
    const uint64_t address = *(const uint64_t *)key;
    const struct range code = ((const struct jit_code *)item)->code;
    return address < code.start ? -1 : address >= code.end;
}

static void send_module(struct page_supply *supply, const struct jit_code *code, struct buffer *out)
{
    AUTO_BUFFER struct buffer image = {0};
    if (out->size > LARGEST_REPLY || !gdb_jit_read(supply, code, &image))
        return;
    buffer_add_varint(out, image.size);
    buffer_add(out, image.data, image.size);
    buffer_add_varint(out, code->code.start);
    buffer_add_varint(out, code->code.end);
}

void answer_jit_modules(struct objects *objects, struct page_supply *supply, struct reader *in,
                        struct buffer *out)
{
    struct process process = {0};
    size_t count = 0;
    AUTO_FREE struct jit_code *list =
        decode_process(in, &process) ? gdb_jit_list(objects, &process, supply, &count) : NULL;
    AUTO_FREE bool *is_sent = ALLOCATE(bool, count);
    objects->progress->stage = STAGE_NONE;
    SORT(list, count, compare_code);
    buffer_add_varint(out, count > 0);
    while (count && in->rest.size && !in->failed) {
        const uint64_t address = reader_varint(in);
        const struct jit_code *code = bsearch(&address, list, count, sizeof *list, compare_to_code);
        if (code && !is_sent[code - list]) {
            is_sent[code - list] = true;
            objects->progress->beat++;
            send_module(supply, code, out);
        }
    }
    buffer_add_varint(out, 0);
    process_deinit(&process);
}
