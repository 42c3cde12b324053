#include "runtime/hotspot/frames.h"

#include "runtime/hotspot/inlining.h"
#include "runtime/hotspot/method.h"
#include "runtime/kit/placing.h"
#include "unwind/fallback.h"

enum { FRAMES_PER_BEAT = 1024, LOOK_AHEAD = 6, STACK_ALIGNMENT = 16 };

static uint64_t sp_of(const struct java_walk *java)
{
    return cursor_sp(&java->walk, &java->at);
}

static uint64_t fp_of(const struct java_walk *java)
{
    const unsigned fp = java->walk.arch->fp;
    return register_known(&java->at.registers, fp) ? java->at.registers.value[fp] : 0;
}

static bool read_word(struct java_walk *java, uint64_t address, uint64_t *value)
{
    return walk_read(&java->walk, address, VM_WORD, value);
}

static void add_frame(struct java_walk *java)
{
    *PUSH(java->stack->frames, java->stack->count) =
        (struct frame){.pc = java->at.registers.pc,
                       .sp = sp_of(java),
                       .method = (uint8_t)java->at.method,
                       .guessed = java->at.guessed,
                       .exact = java->at.exact};
}

static bool add_method(struct java_walk *java, uint64_t method, uint32_t bytecode, bool guessed)
{
    struct place place;
    if (!method_place(java->vm, method, bytecode, &place))
        return false;
    place.guessed = guessed;
    stack_name_last(java->stack, place);
    return true;
}

/* The name has no spaces, because scripts take a frame's fourth word for its function. */
static void add_stub_name(struct java_walk *java, const char *name)
{
    char *function = text_format("<%s>", name ? name : "stub");
    for (char *space = function; (space = strchr(space, ' '));)
        *space = '_';
    stack_name_last(java->stack, (struct place){.function = function, .runtime = JAVA_KEYWORD});
}

/* Every frame that HotSpot builds ends with the caller's frame pointer and the return address. */
static enum step_status step_over(struct java_walk *java, uint64_t frame_end, struct cursor *to)
{
    uint64_t fp, return_address;
    if (!read_word(java, frame_end - VM_WORD, &return_address) ||
        !read_word(java, frame_end - UINT64_C(2) * VM_WORD, &fp))
        return STEP_NEEDS_MEMORY;
    *to = (struct cursor){.method = METHOD_RUNTIME, .guessed = java->at.guessed};
    cursor_set_return_address(&java->walk, to, return_address);
    register_set(&to->registers, java->walk.arch->sp, frame_end);
    register_set(&to->registers, java->walk.arch->fp, fp);
    return STEP_OK;
}

static enum step_status step_over_record(struct java_walk *java, struct cursor *to)
{
    return fp_of(java) - sp_of(java) < LARGEST_FRAME
               ? step_over(java, fp_of(java) + UINT64_C(2) * VM_WORD, to)
               : STEP_NO_RULE;
}

/* Interpreted frames */

uint64_t interpreter_bytecode_slot(const struct vm *vm)
{
    const bool is_aarch64 = vm->inspection->process->arch->id == ARCH_AARCH64;
    return vm->version == OLDEST_JAVA ? 7 : is_aarch64 ? 9 : 8;
}

/* The interpreter keeps its bytecode pointer in a register, and saves that in the frame only for a
 * call. */
static uint64_t running_bytecode(const struct java_walk *java)
{
    enum { X86_R13 = 13, AARCH64_X22 = 22 };
    const unsigned number = java->walk.arch->id == ARCH_AARCH64 ? AARCH64_X22 : X86_R13;
    return register_known(&java->at.registers, number) ? java->at.registers.value[number] : 0;
}

/* While a method is entered or left, the frame pointer is that of an older frame, and compiled
 * frames may lie in between. Such a frame has recorded the sp of the call that it is in. */
static bool may_hide_callees(const struct java_walk *java, uint64_t call_sp)
{
    /* From Java 22 the slot holds a negative number of words from the frame pointer. */
    const uint64_t address = (int64_t)call_sp < 0 ? fp_of(java) + call_sp * VM_WORD : call_sp;
    return call_sp && address > sp_of(java) + VM_WORD;
}

static enum step_status step_interpreted(struct java_walk *java, struct cursor *to)
{
    const uint64_t bytecode_slot = interpreter_bytecode_slot(java->vm);
    const uint64_t fp = fp_of(java), fixed_size = (bytecode_slot + 1) * VM_WORD;
    uint64_t method, saved, call_sp, caller_sp;
    if (fp < sp_of(java) + fixed_size || fp - sp_of(java) >= LARGEST_FRAME)
        return fp ? STEP_NO_RULE : STEP_NEEDS_REGISTER;
    if (!read_word(java, fp - bytecode_slot * VM_WORD, &saved) ||
        !read_word(java, fp - (uint64_t)METHOD_SLOT * VM_WORD, &method) ||
        !read_word(java, fp - (uint64_t)CALL_SP_SLOT * VM_WORD, &call_sp) ||
        !read_word(java, fp - (uint64_t)CALLER_SP_SLOT * VM_WORD, &caller_sp))
        return STEP_NEEDS_MEMORY;
    const bool is_saved = java->is_settled || call_sp;
    const uint32_t bytecode =
        method_bytecode_index(java->vm, method, is_saved ? saved : running_bytecode(java));
    java->at.guessed |= !java->is_settled && may_hide_callees(java, call_sp);
    if ((is_saved && bytecode == NO_BYTECODE && !method_is_native(java->vm, method)) ||
        !add_method(java, method, bytecode, java->at.guessed))
        return STEP_NO_RULE;
    const enum step_status status = step_over_record(java, to);
    register_set(&to->registers, java->walk.arch->sp, caller_sp);
    return status;
}

/* Compiled frames */

/* Adds the inlined methods and the compiled one, which is sure in any case. */
static bool add_scopes(struct java_walk *java, const struct scope_chain *chain)
{
    for (size_t i = chain->count; i-- > 0;)
        if (!add_method(java, chain->scopes[i].method, chain->scopes[i].bytecode, i >= chain->sure))
            return false;
    return chain->count;
}

/* Code that throws, or polls on its way out, takes its frame down and then jumps elsewhere. */
static bool may_be_leaving(const struct flow_code *code, uint64_t pc)
{
    for (int i = 0; i < LOOK_AHEAD; i++) {
        struct instruction next = {.kind = INSTRUCTION_TRAP};
        const struct span bytes = span_from(code->bytes, pc - code->start);
        if (bytes.size)
            code->arch->decode(bytes, pc, &next);
        if (next.sp != POINTER_KEPT || next.kind == INSTRUCTION_TRAP)
            return true;
        if (next.kind != INSTRUCTION_PLAIN)
            return next.kind == INSTRUCTION_JUMP && !next.conditional &&
                   next.target - code->start >= code->bytes.size;
        pc += next.size;
    }
    return false;
}

/* Takes the frame to be empty. That is known only of the stubs that dispatch virtual calls. */
static enum step_status step_frameless(struct java_walk *java, const struct blob *blob,
                                       struct cursor *to)
{
    const enum step_status status = step_from_entry(&java->walk, &java->at, to);
    if (status == STEP_OK && blob_at(java->vm, to->registers.pc).kind != BLOB_NONE) {
        to->guessed |= !java->at.exact || !text_equal(blob->name, "vtable chunks");
        return STEP_OK;
    }
    const enum step_status by_record = step_over_record(java, to);
    to->guessed = true;
    return by_record;
}

/* The instructions of a prologue that have run, or else those that lead to a return, show how much
 * of the frame exists. */
static bool step_by_code(struct java_walk *java, const struct blob *blob,
                         const struct flow_code *code, struct cursor *to)
{
    const uint64_t pc = java->at.registers.pc;
    struct flow_result flow = flow_to_return(code, pc, java->at.exact);
    if (flow.reach != FLOW_REACHES && blob->kind == BLOB_METHOD &&
        !blob_is_past_prologue(java->vm, blob, pc))
        flow = flow_from_entry(code, blob->code.start, pc, java->at.exact);
    if (flow.reach != FLOW_REACHES ||
        step_by_layout(&java->walk, &java->at, &flow.layout, to, NULL) != STEP_OK)
        return false;
    to->method = METHOD_RUNTIME;
    return true;
}

/* The code of a method that never returns shows nothing, but then its whole frame stays. */
static enum step_status step_unsettled(struct java_walk *java, const struct blob *blob,
                                       struct cursor *to)
{
    enum { MOST_CODE = 64 << 10 };
    const uint64_t pc = java->at.registers.pc;
    const uint64_t start = max_u64(blob->code.start, pc - min_u64(pc, MOST_CODE / 2));
    const size_t size = min_size(blob->code.end - start, MOST_CODE);
    AUTO_FREE uint8_t *bytes = reallocate(NULL, size, 1);
    const struct flow_code code = {
        .arch = java->walk.arch,
        .bytes = {bytes, heap_read(java->vm->heap, start, bytes, size) ? size : 0},
        .start = start};
    if (step_by_code(java, blob, &code, to))
        return STEP_OK;
    if (!blob->frame_size || !blob_is_past_prologue(java->vm, blob, pc) ||
        sp_of(java) % STACK_ALIGNMENT)
        return step_frameless(java, blob, to);
    const enum step_status status = step_over(java, sp_of(java) + blob->frame_size, to);
    to->guessed |= blob->kind != BLOB_METHOD || may_be_leaving(&code, pc);
    return status;
}

static enum step_status step_by_size(struct java_walk *java, const struct blob *blob,
                                     struct cursor *to)
{
    if (!java->is_settled)
        return step_unsettled(java, blob, to);
    return blob->frame_size ? step_over(java, sp_of(java) + blob->frame_size, to) : STEP_NO_RULE;
}

static enum step_status step_compiled(struct java_walk *java, const struct blob *blob,
                                      struct cursor *to)
{
    struct vm *vm = java->vm;
    const bool is_native = method_is_native(vm, blob->method);
    uint64_t pc = java->at.registers.pc;
    if (!is_native && !java->at.exact && blob_is_deoptimising(vm, blob, pc) &&
        !read_word(java, sp_of(java) + vm_read(vm, blob->address, "nmethod::_orig_pc_offset"), &pc))
        return STEP_NEEDS_MEMORY;
    bool is_exact = false;
    const uint32_t scope = is_native ? 0 : blob_find_scope(vm, blob, pc, &is_exact);
    is_exact &= !java->at.exact;
    if (java->is_settled && !is_exact && !is_native)
        return STEP_NO_RULE;
    java->is_settled |= is_exact;
    struct scope_chain chain;
    inlining_read(vm, blob, scope, &chain);
    if (!is_exact && !is_native)
        inlining_narrow(vm, blob, pc, &chain);
    if (add_scopes(java, &chain))
        return step_by_size(java, blob, to);
    stack_drop_places(java->stack, java->stack->count - 1);
    return STEP_NO_RULE;
}

/* Calls into Java */

static bool read_anchor(struct java_walk *java, uint64_t address)
{
    struct vm *vm = java->vm;
    struct anchor *anchor = &java->anchor;
    return read_word(java, address + vm_value(vm, "JavaFrameAnchor::_last_Java_sp"), &anchor->sp) &&
           read_word(java, address + vm_value(vm, "JavaFrameAnchor::_last_Java_fp"), &anchor->fp) &&
           read_word(java, address + vm_value(vm, "JavaFrameAnchor::_last_Java_pc"), &anchor->pc);
}

/* Whoever calls Java first saves the thread's anchor on the stack. */
static enum step_status step_call_stub(struct java_walk *java, struct cursor *to)
{
    struct vm *vm = java->vm;
    const char *name = "frame::entry_frame_call_wrapper_offset";
    const int64_t usual_slot = java->walk.arch->id == ARCH_AARCH64 ? -8 : -6;
    const uint64_t slot = vm_has(vm, name) ? vm_value(vm, name) : (uint64_t)usual_slot;
    const enum step_status status = step_over_record(java, to);
    uint64_t wrapper;
    if (status != STEP_OK)
        return status;
    if (!read_word(java, fp_of(java) + slot * VM_WORD, &wrapper) ||
        wrapper - fp_of(java) >= LARGEST_FRAME)
        return STEP_NO_RULE;
    return read_anchor(java, wrapper + vm_value(vm, "JavaCallWrapper::_anchor"))
               ? STEP_OK
               : STEP_NEEDS_MEMORY;
}

static enum step_status step_upcall_stub(struct java_walk *java, const struct blob *blob,
                                         struct cursor *to)
{
    const uint64_t data = vm_read(java->vm, blob->address, "UpcallStub::_frame_data_offset");
    return read_anchor(java, sp_of(java) + data) ? step_over_record(java, to) : STEP_NEEDS_MEMORY;
}

/* A virtual thread's older frames may still be in the heap, and then a stub stands for them. */
static enum step_status step_to_carrier(struct java_walk *java, struct cursor *to)
{
    stack_add_gap(java->stack);
    *to = (struct cursor){.method = METHOD_RUNTIME, .guessed = true};
    to->registers.pc = vm_read_static(java->vm, "ContinuationEntry::_return_pc");
    register_set(&to->registers, java->walk.arch->sp, java->continuation);
    return STEP_OK;
}

/* The walk */

static bool returns_to_native(const struct java_walk *java, const struct blob *blob)
{
    return java->is_settled && (blob->kind == BLOB_CALL_STUB || blob->kind == BLOB_UPCALL_STUB);
}

static enum step_status step_stub(struct java_walk *java, const struct blob *blob,
                                  struct cursor *to)
{
    add_stub_name(java, blob->kind == BLOB_CALL_STUB ? "call_stub" : blob->name);
    if (returns_to_native(java, blob))
        return blob->kind == BLOB_CALL_STUB ? step_call_stub(java, to)
                                            : step_upcall_stub(java, blob, to);
    if (java->is_settled && !blob->frame_size && java->continuation >= sp_of(java))
        return step_to_carrier(java, to);
    return step_by_size(java, blob, to);
}

static enum step_status step(struct java_walk *java, const struct blob *blob, struct cursor *to)
{
    if (blob->kind == BLOB_METHOD)
        return step_compiled(java, blob, to);
    if (blob->kind != BLOB_INTERPRETER)
        return step_stub(java, blob, to);
    const size_t places = java->stack->place_count;
    const enum step_status status = step_interpreted(java, to);
    if (java->stack->place_count == places)
        add_stub_name(java, "interpreter");
    return status;
}

static enum stack_end end_for(struct java_walk *java, enum step_status status)
{
    const uint64_t missing = java->walk.missing_address,
                   top = java->walk.request->thread->capture.stack_top;
    if (status == STEP_NEEDS_REGISTER)
        return END_REGISTER_UNKNOWN;
    if (status != STEP_NEEDS_MEMORY || missing < sp_of(java) || (top && missing >= top))
        return END_NO_UNWIND_INFO;
    java->stack->end_address = missing;
    return END_MEMORY_MISSING;
}

static enum stack_end add_frames(struct java_walk *java)
{
    for (;;) {
        const struct blob blob = blob_at(java->vm, java->at.registers.pc);
        if (blob.kind == BLOB_NONE) {
            java->stack->end_address = java->at.registers.pc;
            return END_BAD_ADDRESS;
        }
        if (max_u64(java->stack->count, java->stack->place_count) + 2 * LIMIT_INLINE_DEPTH >=
            LIMIT_FRAMES)
            return END_FRAME_LIMIT;
        java->walk.state->objects->progress->beat += java->stack->count % FRAMES_PER_BEAT == 0;
        add_frame(java);
        struct cursor caller = {0};
        const enum step_status status = step(java, &blob, &caller);
        if (status != STEP_OK)
            return end_for(java, status);
        if (cursor_sp(&java->walk, &caller) < sp_of(java) + !java->at.exact)
            return END_LOOP;
        java->at = caller;
        if (returns_to_native(java, &blob))
            return END_NONE;
        /* Only stubs are called from addresses that the VM has not described. */
        java->is_settled |= blob.kind == BLOB_INTERPRETER || blob.kind == BLOB_METHOD;
    }
}

static void mark_from(struct stack *stack, size_t first)
{
    for (size_t i = first; i < stack->count; i++)
        stack->frames[i].guessed |= !stack->frames[i].exact;
    for (size_t i = stack->place_count; i-- > 0 && stack->places[i].frame >= first;)
        stack->places[i].place.guessed = true;
}

/* What confirms a walk from a frame that may be half built is that it arrives at native code. */
enum stack_end java_walk_frames(struct java_walk *java)
{
    const size_t first = java->stack->count;
    const bool was_settled = java->is_settled && !java->at.guessed;
    java->anchor = (struct anchor){0};
    const enum stack_end end = add_frames(java);
    if (end == END_NONE || end == END_MEMORY_MISSING || end == END_FRAME_LIMIT)
        return end;
    const enum blob_kind last = blob_at(java->vm, java->at.registers.pc).kind;
    if (was_settled)
        java->found_damage |= last != BLOB_OTHER_STUB && end != END_REGISTER_UNKNOWN;
    else
        mark_from(java->stack, first);
    return end;
}
