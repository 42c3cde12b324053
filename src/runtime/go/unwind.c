#include "runtime/go/unwind.h"

#include "object/function.h"
#include "runtime/go/step.h"
#include "runtime/kit/sure.h"
#include "unwind/fallback.h"

enum { LARGEST_GOROUTINE_STACK = 1 << 30, ARM_SP_KEEPER = 4 };

/* A Go whose table cannot be read is walked by its debug data, which marks no stack's end. */
static enum site_role role_by_symbol(const struct module_rules *rules, const struct site *site)
{
    struct symbol_match function;
    if (!symbol_table_function(rules->object, site->address, &function))
        return ROLE_PLAIN;
    const enum go_site_kind kind = go_kind_by_name(function.name);
    if ((kind == GO_OUTERMOST || kind >= GO_PARKS) && !site->exact)
        return ROLE_OUTERMOST;
    return kind >= GO_SWITCHES ? ROLE_RUNTIME : ROLE_PLAIN;
}

enum site_role go_site_role(const struct module_rules *rules, const struct site *site)
{
    if (rules->object->objects->tables_only)
        return ROLE_PLAIN;
    const struct go_binary *binary = go_binary_of(rules->object);
    struct go_site found;
    if (!binary->table.function_count)
        return role_by_symbol(rules, site);
    if (!go_site_find(binary, site->pc, site->exact, &found))
        return ROLE_PLAIN;
    return found.kind == GO_OUTERMOST ? ROLE_OUTERMOST : ROLE_RUNTIME;
}

/* Reads a word of the heap as it was when the thread was captured. Extending the stack copy would
 * do too, but would keep much of the heap with it. */
static bool read_as_captured(struct walk *walk, uint64_t address, uint64_t *value)
{
    struct page_supply *supply = walk->request->supply;
    const size_t size = walk->arch->word_size;
    uint8_t bytes[sizeof *value];
    if (walk_read(walk, address, size, value))
        return true;
    if (!supply || supply->read(supply, address, bytes, size) != size ||
        !sure_since_capture(supply, walk->request->thread))
        return false;
    *value = load_integer(bytes, size);
    return true;
}

static enum step_status step_if_called(const struct go_frame *frame, uint64_t sp, struct cursor *to)
{
    const enum step_status status = go_step_from(frame, sp, to);
    return status != STEP_OK || go_is_called_by(frame, to) ? status : STEP_NO_RULE;
}

/* Around a call into C, Go keeps two words on the system stack: the goroutine, and how deep that
 * one's stack was. These are their offsets from sp. */
struct saved_goroutine {
    uint8_t goroutine, depth;
};

static struct saved_goroutine saved_goroutine_of(const struct go_frame *frame)
{
    static const struct saved_goroutine by_arch[ARCH_COUNT] = {[ARCH_X86_64] = {8, 0},
                                                               [ARCH_I386] = {8, 4},
                                                               [ARCH_AARCH64] = {0, 8},
                                                               [ARCH_ARM] = {20, 16}};
    /* Older releases for x86-64 leave room for Windows, and load the depth from 40(SP) into SI. */
    static const uint8_t old_operands[] = {0x74, 0x24, 40};
    const struct span code =
        span_part(object_bytes(frame->binary->object, frame->position->site->pc), 0, 40);
    if (frame->walk->arch == &arch_x86_64 && code.size &&
        memmem(code.data, code.size, old_operands, sizeof old_operands))
        return (struct saved_goroutine){48, 40};
    return by_arch[frame->walk->arch->id];
}

static enum step_status step_back_from_c(const struct go_frame *frame, struct cursor *to)
{
    struct walk *walk = frame->walk;
    const struct saved_goroutine saved = saved_goroutine_of(frame);
    const uint64_t sp = cursor_sp(walk, frame->cursor), word = walk->arch->word_size;
    uint64_t goroutine, depth, top;
    if (!walk_read(walk, sp + saved.goroutine, walk->arch->word_size, &goroutine) ||
        !walk_read(walk, sp + saved.depth, walk->arch->word_size, &depth))
        return STEP_NEEDS_MEMORY;
    /* A caller that was on the system stack already has left its sp in place of the depth. */
    if (!goroutine)
        return step_if_called(frame, depth, to);
    if (depth >= LARGEST_GOROUTINE_STACK || (depth | goroutine) % word)
        return STEP_NO_RULE;
    /* A goroutine's second word is the top of its stack. */
    if (!read_as_captured(walk, goroutine + word, &top))
        return STEP_NEEDS_MEMORY;
    return step_if_called(frame, top - depth, to);
}

static bool calls_c(const struct go_frame *frame)
{
    const struct site *site = frame->position->site;
    struct go_function callee;
    return frame->site.kind == GO_SWITCHES_TO_C && site->has_call &&
           (site->call.indirect ||
            (go_table_find(&frame->binary->table, site->call.target, &callee) &&
             text_ends_with(callee.name, "_landingpad")));
}

static enum step_status step_by_thread_state(const struct go_frame *frame, struct cursor *to)
{
    struct go_thread_state *state = frame->binary->thread;
    struct walk *walk = frame->walk;
    if (state && frame->site.kind == GO_SWITCHES_TO_SYSTEM && state->goroutine_sp)
        return step_if_called(frame, state->goroutine_sp, to);
    if (!state || frame->site.kind != GO_SWITCHES_FROM_C || !state->callback_sp)
        return STEP_NO_RULE;
    const enum step_status status = step_if_called(frame, state->callback_sp, to);
    /* Each call from C keeps the sp of the one before it in its first variable. */
    const uint64_t outer =
        state->callback_sp + (walk->arch->has_link_register ? walk->arch->word_size : 0U);
    if (status == STEP_OK && !walk_read(walk, outer, walk->arch->word_size, &state->callback_sp))
        state->callback_sp = 0;
    return status;
}

/* Tells whether the return address in the frame record follows a call to the owner's function. */
static bool owns_record(const struct go_frame *frame, const struct cursor *owner, uint64_t record)
{
    struct go_frame outer = *frame;
    struct cursor caller = {0};
    return walk_read(frame->walk, record + 8, 8, &caller.registers.pc) &&
           go_site_find(frame->binary, owner->registers.pc - frame->position->bias, false,
                        &outer.site) &&
           go_is_called_by(&outer, &caller);
}

/* Before Go 1.21, systemstack builds no frame on x86-64, so the frame pointer is its caller's. */
static enum step_status step_to_frame_owner(const struct go_frame *frame, uint64_t record,
                                            struct cursor *to)
{
    const enum step_status status = step_to_owner_of_record(
        frame->walk, frame->cursor, frame->position, LINK_REACHES, RECORD_OWNER_SEARCH, to);
    if (status == STEP_OK && !owns_record(frame, to, record))
        to->guessed = true;
    return status;
}

/* When Go switches stacks it leaves a register pointing into the old one: the frame pointer, or on
 * 32-bit CPUs a copy of sp for the time of a call into the vDSO. */
static enum step_status step_by_kept_register(const struct go_frame *frame, struct cursor *to)
{
    const struct arch *arch = frame->walk->arch;
    const struct cursor *cursor = frame->cursor;
    const unsigned keeper = arch == &arch_arm ? ARM_SP_KEEPER : arch->fp;
    const uint64_t value = cursor->registers.value[keeper],
                   size = (uint64_t)frame->site.function.frame_size;
    if (!register_known(&cursor->registers, keeper))
        return arch->word_size == 8 && !cursor->exact ? STEP_NEEDS_REGISTER : STEP_NO_RULE;
    if (!value)
        return STEP_NO_RULE;
    if (arch->word_size == 4)
        return cursor->exact ? STEP_NO_RULE : step_if_called(frame, value, to);
    if (!size)
        return frame->site.kind == GO_SWITCHES_TO_SYSTEM ? step_to_frame_owner(frame, value, to)
                                                         : STEP_NO_RULE;
    return step_if_called(frame, value + 8 - (arch->has_link_register ? 0 : size), to);
}

/* The function may not have switched yet, or may have switched back. Only its caller's call
 * vouches for that, and a stale return address would look the same. */
static enum step_status step_as_if_unswitched(const struct go_frame *frame, struct cursor *to)
{
    if (step_if_called(frame, cursor_sp(frame->walk, frame->cursor), to) != STEP_OK)
        return STEP_NO_RULE;
    to->guessed |= frame->position->site->pc != frame->site.function.start;
    return STEP_OK;
}

/* Returns the sp at which the function has begun the system stack. */
static uint64_t system_stack_start(const struct go_frame *frame)
{
    static const struct {
        uint8_t parks, grows;
    } pushed[ARCH_COUNT] = {[ARCH_X86_64] = {8, 0},
                            [ARCH_I386] = {4, 0},
                            [ARCH_AARCH64] = {16, 16},
                            [ARCH_ARM] = {8, 4}};
    const enum arch_id arch = frame->walk->arch->id;
    return cursor_sp(frame->walk, frame->cursor) +
           (frame->site.kind == GO_PARKS ? pushed[arch].parks : pushed[arch].grows);
}

/* If C has called Go on this thread, the frame that made the switch lies where the system stack
 * begins. It is known by its return address, and the walk goes on from it. */
static enum step_status step_to_calling_c(const struct go_frame *frame, struct cursor *to)
{
    static const uint8_t return_offsets[ARCH_COUNT] = {[ARCH_X86_64] = 32, [ARCH_I386] = 12};
    struct walk *walk = frame->walk;
    const uint64_t sp = system_stack_start(frame);
    uint64_t pc;
    if (!walk_read(walk, sp + return_offsets[walk->arch->id], walk->arch->word_size, &pc))
        return STEP_NEEDS_MEMORY;
    if (!walk_is_code(walk, pc))
        return STEP_OUTERMOST;
    const struct position caller = walk_locate(walk, pc, false);
    struct go_function callee;
    struct go_frame entry = *frame;
    /* Any address in the middle of that function gives the size of its whole frame. */
    if (caller.rules != frame->position->rules || !caller.site->has_call ||
        caller.site->call.indirect ||
        !go_table_find(&frame->binary->table, caller.site->call.target, &callee) ||
        !go_site_find(frame->binary, callee.start + (callee.end - callee.start) / 2, false,
                      &entry.site) ||
        entry.site.kind != GO_SWITCHES_FROM_C)
        return STEP_OUTERMOST;
    const struct go_thread_state *state = frame->binary->thread;
    if (!state || !state->parked_pc || frame->site.kind != GO_PARKS)
        return step_if_called(&entry, sp, to);
    /* The goroutine's own frames lie in between, and lead back to that frame. */
    *to = (struct cursor){.registers.pc = state->parked_pc,
                          .method = METHOD_RUNTIME,
                          .guessed = frame->cursor->guessed};
    register_set(&to->registers, walk->arch->sp, state->goroutine_sp);
    return STEP_OK;
}

static enum step_status step_across_stacks(const struct go_frame *frame, struct cursor *to)
{
    if (frame->site.kind >= GO_PARKS)
        return step_to_calling_c(frame, to);
    if (calls_c(frame))
        return step_back_from_c(frame, to);
    enum step_status status = step_by_thread_state(frame, to);
    if (status == STEP_NO_RULE)
        status = step_by_kept_register(frame, to);
    const bool has_switched =
        frame->site.kind != GO_SWITCHES && frame->position->site->call.indirect;
    return status == STEP_NO_RULE && !has_switched ? step_as_if_unswitched(frame, to) : status;
}

/* These functions are written by hand, and keep C's registers and the return address wherever they
 * like. Their code says where, and the table or the caller's own call confirms the reading. */
static enum step_status step_back_to_c(const struct go_frame *frame, struct cursor *to)
{
    struct walk *walk = frame->walk;
    const uint64_t sp = cursor_sp(walk, frame->cursor);
    const struct frame_layout *layout = site_layout(frame->position->rules, frame->position->site);
    const enum step_status status =
        layout ? step_by_layout(walk, frame->cursor, layout, to, NULL) : STEP_NO_RULE;
    if (status != STEP_OK) {
        const enum step_status by_table = go_step_from(frame, sp, to);
        to->guessed |= walk->arch->has_link_register;
        return by_table;
    }
    if (cursor_sp(walk, to) == sp + go_site_step(walk->arch, &frame->site).caller_sp ||
        go_is_called_by(frame, to))
        to->method = METHOD_RUNTIME;
    else
        to->guessed = true;
    return STEP_OK;
}

enum step_status go_step(struct walk *walk, const struct cursor *from,
                         const struct position *position, struct cursor *to)
{
    struct go_frame frame = {.walk = walk,
                             .cursor = from,
                             .position = position,
                             .binary = go_binary_of(position->object)};
    if (!go_site_find(frame.binary, position->site->pc, position->site->exact, &frame.site))
        return STEP_NO_RULE;
    const enum go_site_kind kind = frame.site.kind;
    const enum step_status status = kind >= GO_SWITCHES ? step_across_stacks(&frame, to)
                                    : kind == GO_CALLED_BY_C
                                        ? step_back_to_c(&frame, to)
                                        : go_step_from(&frame, cursor_sp(walk, from), to);
    /* Go handles signals on a stack of their own. */
    const bool was_interrupted = from->exact && from->method != METHOD_REGISTERS;
    const bool switches = was_interrupted || (kind >= GO_SWITCHES && kind < GO_PARKS);
    return status == STEP_NEEDS_MEMORY && switches ? STEP_NEEDS_OTHER_STACK : status;
}
