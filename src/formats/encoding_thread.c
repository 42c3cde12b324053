#include "formats/encoding.h"

#include <ctype.h>

#include "formats/encoding_fields.h"

enum { FRAME_GUESSED = 1, FRAME_EXACT = 2, FRAME_SIGNAL = 4, FRAME_METHOD_SHIFT = 3 };
enum {
    THREAD_HIDDEN = 1,
    THREAD_FROZEN = 2,
    THREAD_DISTURBED = 4,
    THREAD_MISSED_RUNNING = 8,
    THREAD_CODE_MOVED = 16,
    THREAD_SPARED_SHIFT = 5,
    THREAD_SPARED_MASK = 7
};

void encode_stack(struct buffer *out, const struct stack *stack)
{
    buffer_add_varint(out, stack->end);
    buffer_add_varint(out, stack->end_address);
    buffer_add_varint(out, stack->count);
    for (size_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        buffer_add_varint(out, flag_if(frame->guessed, FRAME_GUESSED) |
                                   flag_if(frame->exact, FRAME_EXACT) |
                                   flag_if(frame->is_signal, FRAME_SIGNAL) |
                                   (unsigned)frame->method << FRAME_METHOD_SHIFT);
        encode_difference(out, frame->pc, i ? frame[-1].pc : 0);
    }
}

bool decode_stack(struct reader *in, struct stack *stack)
{
    stack->end = (enum stack_end)decode_choice(in, END_COUNT, END_UNRECORDED);
    stack->end_address = reader_varint(in);
    DECODE_LIST(in, stack->frames, stack->count, LIMIT_FRAMES, 2);
    for (size_t i = 0; i < stack->count; i++) {
        struct frame *frame = &stack->frames[i];
        const uint64_t flags = reader_varint(in), method = flags >> FRAME_METHOD_SHIFT;
        frame->guessed = flags & FRAME_GUESSED;
        frame->exact = flags & FRAME_EXACT;
        frame->is_signal = flags & FRAME_SIGNAL;
        frame->method = (uint8_t)(method < METHOD_COUNT ? method : METHOD_RECORDED);
        frame->pc = decode_difference(in, i ? frame[-1].pc : 0);
    }
    return !in->failed;
}

void encode_frame_sps(struct buffer *out, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        encode_difference(out, stack->frames[i].sp, i ? stack->frames[i - 1].sp : 0);
}

void decode_frame_sps(struct reader *in, struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        stack->frames[i].sp = decode_difference(in, i ? stack->frames[i - 1].sp : 0);
}

static void encode_registers(struct buffer *out, const struct registers *registers)
{
    buffer_add_varint(out, registers->pc);
    buffer_add_varint(out, registers->known);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (register_known(registers, number))
            buffer_add_varint(out, registers->value[number]);
}

static void decode_registers(struct reader *in, struct registers *registers)
{
    registers->pc = reader_varint(in);
    registers->known = decode_u32(in);
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (register_known(registers, number))
            registers->value[number] = reader_varint(in);
}

/* Bytes past the limits are left out, since they would make the whole thread unreadable. */
void encode_memory(struct buffer *out, const struct memory *memory, size_t most_segments)
{
    const size_t count = min_size(most_segments, memory->count);
    size_t room = LIMIT_STACK_BYTES;
    buffer_add_varint(out, count);
    for (size_t i = 0; i < count; i++) {
        const struct segment *segment = &memory->segments[i];
        const size_t size = min_size(segment->size, room);
        buffer_add_varint(out, segment->address);
        encode_bytes(out, (struct span){segment->data, size});
        room -= size;
    }
}

void decode_memory(struct reader *in, struct memory *memory, size_t most_segments)
{
    size_t room = LIMIT_STACK_BYTES;
    uint64_t end = 0;
    for (uint64_t left = decode_at_most(in, most_segments); left && !in->failed; left--) {
        const uint64_t address = reader_varint(in);
        const struct span bytes = decode_bytes(in, room);
        /* Segments must not touch, because merging them would copy the same bytes again and
         * again. */
        decode_require(in, (!end || address > end) && address + bytes.size >= address);
        if (!in->failed)
            memory_add(memory, address, bytes);
        end = address + bytes.size;
        room -= bytes.size;
    }
}

static void encode_sightings(struct buffer *out, const struct thread *thread)
{
    buffer_add_varint(out, thread->sighting_count);
    for (size_t i = 0; i < thread->sighting_count; i++) {
        buffer_add_varint(out, thread->sightings[i].first_sample);
        buffer_add_varint(out, thread->sightings[i].count);
        buffer_add_varint(out, thread->sightings[i].stopped_us);
        buffer_add_varint(out, thread->sightings[i].cpu_ns);
    }
}

static void decode_sightings(struct reader *in, struct thread *thread)
{
    DECODE_LIST(in, thread->sightings, thread->sighting_count, LIMIT_SAMPLES, 4);
    for (size_t i = 0; i < thread->sighting_count; i++) {
        thread->sightings[i].first_sample = decode_u32(in);
        thread->sightings[i].count = decode_u32(in);
        thread->sightings[i].stopped_us = decode_u32(in);
        thread->sightings[i].cpu_ns = reader_varint(in);
    }
    decode_require(in, sightings_fit(thread, LIMIT_SAMPLES));
}

void encode_thread_additions(struct buffer *out, const struct thread *thread)
{
    buffer_add_varint(out, thread->thread_pointer);
    encode_frame_sps(out, &thread->stack);
    encode_lock(out, &thread->wait.lock);
    encode_runtime_places(out, &thread->stack);
    encode_runtime_thread(out, &thread->runtime);
}

void decode_thread_additions(struct reader *in, struct thread *thread)
{
    thread->thread_pointer = reader_varint(in);
    decode_frame_sps(in, &thread->stack);
    decode_lock(in, &thread->wait.lock);
    decode_runtime_places(in, &thread->stack);
    decode_runtime_thread(in, &thread->runtime);
}

bool sightings_fit(const struct thread *thread, size_t sample_count)
{
    uint64_t next = 0;
    for (size_t i = 0; i < thread->sighting_count; i++) {
        const struct sighting *sighting = &thread->sightings[i];
        if (sighting->first_sample < next || !sighting->count)
            return false;
        next = (uint64_t)sighting->first_sample + sighting->count;
    }
    return next <= sample_count;
}

void encode_thread(struct buffer *out, const struct thread *thread)
{
    encode_id(out, thread->tid);
    encode_id(out, thread->inner_tid);
    encode_name(out, thread->name);
    buffer_add_varint(out, (uint8_t)thread->state);
    buffer_add_varint(out, flag_if(thread->hidden, THREAD_HIDDEN) |
                               flag_if(thread->frozen, THREAD_FROZEN) |
                               flag_if(thread->call_disturbed, THREAD_DISTURBED) |
                               flag_if(thread->missed_running, THREAD_MISSED_RUNNING) |
                               flag_if(thread->stack.code_moved, THREAD_CODE_MOVED) |
                               (unsigned)thread->spared << THREAD_SPARED_SHIFT);
    encode_id(out, thread->tracer);
    encode_id(out, thread->fatal_signal);
    buffer_add_varint(out, thread->cpu_ns);
    buffer_add_varint(out, thread->method);
    buffer_add_varint(out, thread->stopped_us);
    encode_registers(out, &thread->registers);
    buffer_add_varint(out, thread->stack_top);
    encode_memory(out, &thread->stack_copy, LIMIT_SEGMENTS);
    encode_wait(out, &thread->wait);
    encode_text(out, thread->kernel_stack);
    encode_stack(out, &thread->stack);
    encode_sightings(out, thread);
    encode_thread_additions(out, thread);
    encode_wait_details(out, thread);
}

bool decode_thread(struct reader *in, struct thread *thread)
{
    thread->tid = decode_id(in);
    thread->inner_tid = decode_id(in);
    decode_name(in, thread->name);
    const int state = (int)decode_at_most(in, UINT8_MAX);
    thread->state = (char)(isalpha(state) ? state : 0);
    const uint64_t flags = reader_varint(in);
    thread->hidden = flags & THREAD_HIDDEN;
    thread->frozen = flags & THREAD_FROZEN;
    thread->call_disturbed = flags & THREAD_DISTURBED;
    thread->missed_running = flags & THREAD_MISSED_RUNNING;
    thread->stack.code_moved = flags & THREAD_CODE_MOVED;
    const uint64_t spared = flags >> THREAD_SPARED_SHIFT & THREAD_SPARED_MASK;
    thread->spared = spared < SPARED_COUNT ? (enum spared)spared : SPARED_NOT;
    thread->tracer = decode_id(in);
    thread->fatal_signal = decode_id(in);
    thread->cpu_ns = reader_varint(in);
    thread->method = (enum capture_method)decode_choice(in, CAPTURE_METHOD_COUNT, CAPTURE_NONE);
    thread->stopped_us = decode_u32(in);
    decode_registers(in, &thread->registers);
    thread->stack_top = reader_varint(in);
    decode_memory(in, &thread->stack_copy, LIMIT_SEGMENTS);
    decode_wait(in, &thread->wait);
    thread->kernel_stack = decode_text(in);
    decode_stack(in, &thread->stack);
    decode_sightings(in, thread);
    /* A record from release 1.0 ends here. */
    if (in->rest.size) {
        decode_thread_additions(in, thread);
        decode_wait_details(in, thread);
    }
    return !in->failed;
}
