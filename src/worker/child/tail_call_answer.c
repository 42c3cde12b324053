#include "worker/child/tail_call_answer.h"

#include "symbols/resolve.h"
#include "symbols/tail_calls.h"
#include "worker/protocol/messages.h"

static struct code_address decode_address(struct object *object, struct reader *in)
{
    const uint64_t key = reader_varint(in);
    return (struct code_address){object, object ? key + object->file.link_address : 0};
}

static void encode_tail_call(const struct tail_call *call, struct buffer *out)
{
    struct object *object = call->jump.object;
    struct symbol symbol = {.key = call->jump.address - object->file.link_address};
    symbol_resolve(object, true, &symbol);
    buffer_add_varint(out, object->index);
    buffer_add_varint(out, call->exact);
    buffer_add_varint(out, symbol.key);
    encode_places(out, &symbol);
    symbol_clear(&symbol);
}

static void answer_pair(const struct frame_pair *pair, struct buffer *out)
{
    struct tail_call_chain chain;
    chain.count = 0;
    object_work_on(pair->callee.object, STAGE_DEBUG, 0);
    if (pair->caller.object)
        tail_calls_find(pair, &chain);
    buffer_add_varint(out, chain.count);
    while (chain.count)
        encode_tail_call(&chain.calls[--chain.count], out);
}

void answer_tail_calls(struct object *object, struct reader *in, struct buffer *out)
{
    AUTO_FREE uint32_t *files = NULL;
    size_t file_count = 0;
    for (uint64_t left = reader_varint(in); left && !in->failed; left--) {
        const uint64_t new_files = reader_varint(in);
        if (new_files) {
            files = reallocate(files, file_count = (size_t)new_files, sizeof *files);
            for (size_t i = 0; i < file_count; i++)
                files[i] = (uint32_t)reader_varint(in);
        }
        struct frame_pair pair = {
            .callee = decode_address(object, in), .files = files, .file_count = file_count};
        pair.caller = decode_address(objects_get(object->objects, (uint32_t)reader_varint(in)), in);
        answer_pair(&pair, out);
    }
}
