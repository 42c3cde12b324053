/* What C libraries and language runtimes add to the model: locks, places and names. */
#include "formats/encoding.h"
#include "formats/encoding_fields.h"

enum { LOCK_IS_GUESSED = 1, LOCK_IS_SHARED = 2, LOCK_WAKES_OFTEN = 4, LOCK_IS_TIMED = 8 };

static void encode_evidence(struct buffer *out, const struct lock_evidence *evidence)
{
    buffer_add_varint(out, evidence->size);
    buffer_add_varint(out, evidence->address);
    buffer_add_varint(out, evidence->value);
}

static void decode_evidence(struct reader *in, struct lock_evidence *evidence)
{
    evidence->size = (uint8_t)decode_at_most(in, sizeof evidence->value);
    evidence->address = reader_varint(in);
    evidence->value = reader_varint(in);
}

void encode_lock(struct buffer *out, const struct lock *lock)
{
    buffer_add_varint(out, lock->kind);
    buffer_add_varint(out, lock->otherwise);
    buffer_add_varint(out, lock->address);
    buffer_add_varint(out, lock->holder);
    encode_id(out, lock->owner);
    buffer_add_varint(out, flag_if(lock->guessed, LOCK_IS_GUESSED) |
                               flag_if(lock->shared, LOCK_IS_SHARED) |
                               flag_if(lock->wakes_often, LOCK_WAKES_OFTEN) |
                               flag_if(lock->timed, LOCK_IS_TIMED));
    encode_evidence(out, &lock->evidence);
    encode_evidence(out, &lock->waiting);
}

void decode_lock(struct reader *in, struct lock *lock)
{
    lock->kind = (enum lock_kind)decode_choice(in, LOCK_KIND_COUNT, LOCK_WORD);
    lock->otherwise = (enum lock_kind)decode_choice(in, LOCK_KIND_COUNT, LOCK_WORD);
    lock->address = reader_varint(in);
    lock->holder = (enum lock_holder)decode_choice(in, HOLDER_COUNT, HOLDER_NOT_RECORDED);
    lock->owner = decode_id(in);
    decode_require(in, (lock->holder == HOLDER_THREAD) == (lock->owner != 0));
    const uint64_t flags = reader_varint(in);
    lock->guessed = flags & LOCK_IS_GUESSED;
    lock->shared = flags & LOCK_IS_SHARED;
    lock->wakes_often = flags & LOCK_WAKES_OFTEN;
    lock->timed = flags & LOCK_IS_TIMED;
    decode_evidence(in, &lock->evidence);
    decode_evidence(in, &lock->waiting);
}

void encode_place(struct buffer *out, const struct place *place)
{
    encode_text(out, place->function);
    encode_text(out, place->source);
    buffer_add_varint(out, place->line);
    buffer_add_varint(out, place->runtime);
    buffer_add_varint(out, place->guessed);
}

void decode_place(struct reader *in, struct place *place)
{
    place->function = decode_text(in);
    place->source = decode_text(in);
    place->line = decode_u32(in);
    place->runtime = (uint8_t)decode_choice(in, RUNTIME_COUNT, RUNTIME_NONE);
    place->guessed = reader_varint(in);
}

void encode_runtime_places(struct buffer *out, const struct stack *stack)
{
    buffer_add_varint(out, stack->place_count);
    for (size_t i = 0; i < stack->place_count; i++) {
        const struct runtime_place *place = &stack->places[i];
        buffer_add_varint(out, place->frame - (i ? place[-1].frame : 0));
        buffer_add_varint(out, stack->frames[place->frame].named_by_runtime);
        encode_place(out, &place->place);
    }
}

void decode_runtime_places(struct reader *in, struct stack *stack)
{
    uint64_t frame = 0;
    for (uint64_t left = decode_at_most(in, LIMIT_FRAMES); left; left--) {
        frame += decode_u32(in);
        decode_require(in, frame < stack->count);
        if (in->failed)
            return;
        stack->frames[frame].named_by_runtime = reader_varint(in);
        struct runtime_place *place = PUSH(stack->places, stack->place_count);
        place->frame = (uint32_t)frame;
        decode_place(in, &place->place);
    }
}

void encode_runtime_thread(struct buffer *out, const struct runtime_thread *thread)
{
    buffer_add_varint(out, thread->runtime);
    encode_text(out, thread->name);
    buffer_add_varint(out, thread->holds_gil);
}

void decode_runtime_thread(struct reader *in, struct runtime_thread *thread)
{
    thread->runtime = (enum runtime_id)decode_choice(in, RUNTIME_COUNT, RUNTIME_NONE);
    thread->name = decode_text(in);
    thread->holds_gil = reader_varint(in);
}

void encode_process_runtime(struct buffer *out, const struct process *process)
{
    encode_text(out, process->runtime_note);
    encode_tasks(out, &process->tasks);
}

void decode_process_runtime(struct reader *in, struct process *process)
{
    text_replace(&process->runtime_note, decode_text(in));
    decode_tasks(in, &process->tasks);
}
