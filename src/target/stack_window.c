#include "target/stack_window.h"

#include "base/budget.h"
#include "base/pool.h"

enum { SMALLEST_EXTENSION = 256 << 10, CODE_COPY = 256, LEAST_COPY = 1 << 10 };

size_t memory_copy(struct memory_reader *reader, uint64_t address, size_t size,
                   struct memory *memory)
{
    /* The kernel copies fastest between equal offsets in a page. */
    uint8_t *scratch = pool_scratch() + address % SMALLEST_PAGE;
    const size_t step = POOL_SCRATCH_SIZE - SMALLEST_PAGE;
    if (size <= step) {
        const size_t got = reader->read(reader, address, scratch, size);
        memory_add(memory, address, (struct span){scratch, got});
        return got;
    }
    AUTO_BUFFER struct buffer bytes = {0};
    for (size_t got = step; got == step && bytes.size < size;) {
        got =
            reader->read(reader, address + bytes.size, scratch, min_size(step, size - bytes.size));
        buffer_add(&bytes, scratch, got);
    }
    memory_add(memory, address, buffer_span(&bytes));
    return bytes.size;
}

static const struct range *mapping_at(const struct process *process, uint64_t address)
{
    return range_find(process->space.readable, process->space.readable_count, address);
}

uint64_t stack_top_of(const struct process *process, uint64_t thread_pointer, uint64_t sp)
{
    const struct range *mapping = mapping_at(process, sp);
    const uint64_t first_frame = process->space.first_frame;
    if (!mapping)
        return 0;
    /* Above the first frame lie the arguments and the environment, which are not ours to save. */
    if (first_frame >= sp && first_frame < mapping->end)
        return min_u64(mapping->end, first_frame + 8);
    /* The C library keeps a thread's descriptor at the top of its stack. */
    return thread_pointer > sp && thread_pointer < mapping->end ? thread_pointer : mapping->end;
}

static struct range window_around(const struct process *process, uint64_t address, size_t below,
                                  uint64_t top, size_t most)
{
    const struct range *mapping = mapping_at(process, address);
    const uint64_t lowest = mapping ? mapping->start : address - address % SMALLEST_PAGE;
    return (struct range){max_u64(address - min_u64(address, below), lowest),
                          address + min_u64((top ? top : UINT64_MAX) - address, most)};
}

struct range stack_first_window(const struct process *process, uint64_t sp, uint64_t top,
                                size_t most)
{
    /* The window starts below sp, because an epilogue's unwind rules may still point at the
     * slots of registers that it has popped. */
    return window_around(process, sp, RED_ZONE, top,
                         (size_t)max_u64(budget_allows(most), min_size(most, LEAST_COPY)));
}

bool stack_window_skip_guard(struct range *window)
{
    const uint64_t page = align_up(window->start, SMALLEST_PAGE);
    if (page == window->start || page - window->start > RED_ZONE || page >= window->end)
        return false;
    window->start = page;
    return true;
}

uint64_t stack_copy_first(struct memory_reader *reader, struct range window, struct memory *copy)
{
    size_t size = memory_copy(reader, window.start, range_size(window), copy);
    if (!size && stack_window_skip_guard(&window))
        size = memory_copy(reader, window.start, range_size(window), copy);
    return window.start + size;
}

enum stack_end stack_limit_reached(const struct thread *thread)
{
    if (memory_size(&thread->capture.stack_copy) + 2 * SMALLEST_PAGE >= LIMIT_STACK_BYTES ||
        thread->capture.stack_copy.count >= LIMIT_SEGMENTS)
        return END_SIZE_LIMIT;
    return budget_allows(SMALLEST_PAGE) < SMALLEST_PAGE ? END_MEMORY_BUDGET : END_NONE;
}

struct range stack_next_window(const struct process *process, const struct thread *thread,
                               uint64_t address)
{
    const size_t held = memory_size(&thread->capture.stack_copy);
    if (stack_limit_reached(thread))
        return (struct range){0};
    const size_t size = budget_allows(min_size(max_u64(SMALLEST_EXTENSION, (uint64_t)3 * held),
                                               LIMIT_STACK_BYTES - 2 * SMALLEST_PAGE - held));
    /* The window starts a page early, since a frame pointer points into its frame, not below it. */
    return window_around(process, address, SMALLEST_PAGE,
                         stack_top_of(process, thread->capture.thread_pointer, address), size);
}

bool stack_read_more(struct memory_reader *reader, const struct process *process,
                     const struct thread *thread, uint64_t address, struct memory *more)
{
    struct source *source = process->space.source;
    const struct range window = stack_next_window(process, thread, address);
    if (window.end <= address || source->budget <= 0 || !reader->is_still(reader, thread))
        return false;
    /* The page below may be a guard page in the middle of a mapping. */
    if (memory_copy(reader, window.start, range_size(window), more) <= address - window.start)
        memory_copy(reader, address, (size_t)(window.end - address), more);
    source->budget -= (int64_t)memory_size(more);
    return memory_at(more, address).size && reader->is_still(reader, thread);
}

void stack_copy_generated_code(struct memory_reader *reader, const struct process *process,
                               struct thread *thread)
{
    const uint64_t pc = arch_code_address(process->arch, thread->capture.registers.pc);
    if (!process_module_at(process, pc))
        memory_copy(reader, pc, CODE_COPY, &thread->capture.stack_copy);
}
