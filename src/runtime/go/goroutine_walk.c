#include "runtime/go/goroutine.h"

#include "model/limits.h"

enum { LARGEST_STACK_READ = 4 << 20 };

static struct go_location look_up(const struct inspection *inspection, uint64_t pc, bool exact)
{
    const struct module *module = process_module_at(inspection->process, pc);
    struct object *object =
        module ? objects_get(inspection->unwinder->objects, module->file) : NULL;
    if (!object || !go_is_in(object))
        return (struct go_location){0};
    struct go_location location = {.binary = go_binary_of(object),
                                   .bias = module->base - module->copied_from -
                                           object->file.link_address};
    return go_site_find(location.binary, pc - location.bias, exact, &location.site)
               ? location
               : (struct go_location){0};
}

struct go_location go_locate(struct go_census *census, uint64_t pc, bool exact)
{
    const uint64_t key = pc << 1 | exact;
    const size_t index = pc >> 63 ? NOT_FOUND : table_find(&census->location_index, key);
    if (index != NOT_FOUND)
        return census->locations[index];
    const struct go_location location = look_up(census->inspection, pc, exact);
    if (location.binary) {
        table_add(&census->location_index, key, census->location_count);
        *PUSH(census->locations, census->location_count) = location;
    }
    return location;
}

/* Where a goroutine entered a system call or C is kept apart from where it was last parked. */
static bool is_outside_go(const struct goroutine *goroutine)
{
    return goroutine->fields[G_SYSCALL_SP] != 0;
}

struct range goroutine_stack_range(const struct goroutine *goroutine)
{
    const uint64_t *fields = goroutine->fields,
                   sp = fields[is_outside_go(goroutine) ? G_SYSCALL_SP : G_SP];
    if (fields[G_STATUS] == GO_RUNNING || sp < fields[G_STACK_LOW] || sp >= fields[G_STACK_HIGH])
        return (struct range){0};
    return (struct range){sp, sp + min_u64(fields[G_STACK_HIGH] - sp, LARGEST_STACK_READ)};
}

struct parked_walk {
    const struct arch *arch;
    struct range range;
    struct span bytes;
    struct frame frame;
    uint64_t link; /* 0 unless the link register is known */
};

static bool read_word(const struct parked_walk *walk, uint64_t offset, uint64_t *value)
{
    const struct span word =
        span_part(walk->bytes, walk->frame.sp + offset - walk->range.start, walk->arch->word_size);
    *value = load_integer(word.data, word.size);
    return word.size;
}

static enum stack_end end_for_missing_word(const struct parked_walk *walk)
{
    return walk->bytes.size < range_size(walk->range) ? END_MEMORY_MISSING
           : walk->bytes.size == LARGEST_STACK_READ   ? END_FRAME_LIMIT
                                                      : END_NO_UNWIND_INFO;
}

/* Returns END_NONE if it has moved on to the caller. */
static enum stack_end step_out(struct parked_walk *walk, const struct go_site *site)
{
    const struct go_step step = go_site_step(walk->arch, site);
    uint64_t pc = walk->link;
    walk->link = 0;
    if (site->function.frame_size < 0 || (step.returns_by_register && !pc))
        return END_NO_UNWIND_INFO;
    if ((!step.returns_by_register && !read_word(walk, step.return_address, &pc)) ||
        (step.has_caller_link && !read_word(walk, step.caller_link, &walk->link)))
        return end_for_missing_word(walk);
    walk->frame = (struct frame){
        .pc = pc, .sp = walk->frame.sp + step.caller_sp, .exact = site->kind == GO_INTERRUPTS};
    return END_NONE;
}

/* A call from C leaves a frame of the usual shape on the goroutine's stack, and the saved sp of a
 * system call is true whatever the function does afterwards. */
static bool is_walkable(const struct goroutine *goroutine, const struct go_site *site)
{
    return site->kind < GO_SWITCHES || site->kind == GO_SWITCHES_FROM_C ||
           (goroutine->stack.count == 1 && is_outside_go(goroutine));
}

static bool is_entry(struct go_census *census, uint64_t pc)
{
    const struct go_location location = go_locate(census, pc, true);
    return location.binary && location.site.function.start == pc - location.bias;
}

static enum stack_end walk_frames(struct go_census *census, struct goroutine *goroutine,
                                  struct parked_walk *walk)
{
    struct stack *stack = &goroutine->stack;
    enum stack_end end = END_NONE;
    while (end == END_NONE) {
        /* The runtime starts a goroutine at a function's entry, and also makes up returns to one.
         */
        walk->frame.exact |= is_entry(census, walk->frame.pc);
        const struct go_location location = go_locate(census, walk->frame.pc, walk->frame.exact);
        if (!location.binary) {
            stack->end_address = walk->frame.pc;
            return END_BAD_ADDRESS;
        }
        *PUSH(stack->frames, stack->count) = walk->frame;
        end = location.site.kind == GO_OUTERMOST       ? END_OUTERMOST
              : stack->count == HEAP_MOST_FRAMES       ? END_FRAME_LIMIT
              : is_walkable(goroutine, &location.site) ? step_out(walk, &location.site)
                                                       : END_NO_UNWIND_INFO;
    }
    return end;
}

void goroutine_walk(struct go_census *census, struct goroutine *goroutine, struct span bytes)
{
    const struct range range = goroutine_stack_range(goroutine);
    const uint64_t pc = goroutine->fields[is_outside_go(goroutine) ? G_SYSCALL_PC : G_PC];
    struct parked_walk walk = {census->inspection->process->arch,
                               range,
                               bytes,
                               {.pc = pc, .sp = range.start},
                               is_outside_go(goroutine) ? 0 : goroutine->fields[G_LINK]};
    goroutine->stack.end = range.end ? walk_frames(census, goroutine, &walk) : END_NO_ACCESS;
}

void goroutine_copy_frames(struct goroutine *goroutine, const struct stack *thread_stack)
{
    struct stack *stack = &goroutine->stack;
    stack->end = END_RUNNING;
    for (size_t i = 0; i < thread_stack->count; i++) {
        const struct frame *frame = &thread_stack->frames[i];
        if (frame->sp < goroutine->fields[G_STACK_LOW] ||
            frame->sp > goroutine->fields[G_STACK_HIGH])
            continue;
        *PUSH(stack->frames, stack->count) = *frame;
        stack->end = thread_stack->end;
        stack->end_address = thread_stack->end_address;
    }
}
