#include "runtime/hotspot/java_stack.h"

#include "runtime/hotspot/frames.h"
#include "runtime/kit/placing.h"
#include "runtime/kit/sure.h"
#include "unwind/fallback.h"
#include "unwind/walk.h"

/* A stub may push this much between recording its sp in the anchor and making its call. */
enum { MOST_PUSHED = 64 };

struct stack_builder {
    const struct inspection *inspection;
    struct java_walk java;
    /* The anchor was read from the VM, later than the stack was copied. */
    bool anchor_is_live;
    bool is_current;
};

static bool is_generated(struct java_walk *java, const struct frame *frame)
{
    java->vm->heap->failed = false;
    const bool found = blob_at(java->vm, frame->pc).kind != BLOB_NONE;
    java->found_damage |= !found && java->vm->heap->failed;
    return found;
}

/* Appends native frames up to generated code. Returns true if it got there; that frame is then not
 * appended, and becomes `java.at`. */
static bool add_native_frames(struct stack_builder *builder)
{
    struct java_walk *java = &builder->java;
    struct stack *stack = java->stack;
    struct cursor last = java->at;
    const bool arrived = unwind_up_to_generated_code(&java->walk, &last, stack) &&
                         is_generated(java, &stack->frames[stack->count - 1]);
    if (arrived) {
        java->at = last;
        stack->count--;
    }
    return arrived;
}

/* An anchor without a pc relies on the return address of the call that follows it. */
static bool complete_anchor(struct java_walk *java)
{
    struct anchor *anchor = &java->anchor;
    if (!anchor->sp ||
        (!anchor->pc && !walk_read(&java->walk, anchor->sp - VM_WORD, VM_WORD, &anchor->pc)))
        return false;
    anchor->pc &= java->walk.request->process->pointer_mask;
    return true;
}

static bool is_near_anchor(struct java_walk *java)
{
    const struct blob here = blob_at(java->vm, java->at.registers.pc);
    const struct blob there = blob_at(java->vm, java->anchor.pc);
    const uint64_t sp = cursor_sp(&java->walk, &java->at);
    /* On AArch64 the interpreter records the top of its operands, which lies well above sp. */
    const uint64_t reach = here.kind == BLOB_INTERPRETER && java->walk.arch->has_link_register
                               ? LARGEST_FRAME
                               : MOST_PUSHED;
    return here.kind == there.kind && here.address == there.address &&
           java->anchor.sp - sp <= reach;
}

/* Tells whether the native walk has by itself found the frame that the anchor describes. */
static bool agrees_with_anchor(struct java_walk *java)
{
    const struct registers *registers = &java->at.registers;
    const unsigned fp = java->walk.arch->fp;
    if (blob_at(java->vm, registers->pc).kind == BLOB_INTERPRETER)
        return register_known(registers, fp) && registers->value[fp] == java->anchor.fp;
    return cursor_sp(&java->walk, &java->at) == java->anchor.sp;
}

static bool anchor_is_of_capture(const struct stack_builder *builder)
{
    return !builder->anchor_is_live ||
           sure_since_capture(builder->inspection->supply, builder->java.walk.request->thread);
}

static void start_at_anchor(struct java_walk *java, uint64_t pc, enum frame_method method)
{
    java->at = (struct cursor){.registers.pc = pc, .method = method};
    register_set(&java->at.registers, java->walk.arch->sp, java->anchor.sp);
    register_set(&java->at.registers, java->walk.arch->fp, java->anchor.fp);
    java->is_settled = true;
}

/* The native walk has lost its way, so whatever it found above the anchor is false. */
static void jump_to_anchor(struct java_walk *java, size_t first_native)
{
    struct stack *stack = java->stack;
    while (stack->count > first_native + 1 && stack->frames[stack->count - 1].sp >= java->anchor.sp)
        stack->count--;
    stack_add_gap(stack);
    start_at_anchor(java, java->anchor.pc, METHOD_RUNTIME);
}

/* Appends a run of native frames, and tells whether Java frames follow it at `java.at`. */
static bool find_java_frames(struct stack_builder *builder)
{
    struct java_walk *java = &builder->java;
    const size_t first_native = java->stack->count;
    const uint64_t lowest = cursor_sp(&java->walk, &java->at);
    const bool arrived = add_native_frames(builder);
    java->is_settled = false;
    if ((arrived && java->at.exact) || !complete_anchor(java) || java->anchor.sp < lowest)
        return arrived;
    const bool is_near = arrived && is_near_anchor(java);
    if (is_near &&
        ((!java->at.guessed && agrees_with_anchor(java)) || anchor_is_of_capture(builder)))
        start_at_anchor(java, java->at.registers.pc,
                        java->at.guessed ? METHOD_RUNTIME : java->at.method);
    else if (!is_near && (!arrived || java->at.guessed) && anchor_is_of_capture(builder))
        jump_to_anchor(java, first_native);
    builder->is_current |= builder->anchor_is_live && (is_near || java->is_settled);
    return arrived || java->is_settled;
}

static struct anchor read_live_anchor(struct vm *vm, const struct known_thread *known)
{
    const uint64_t anchor = known->address + vm_value(vm, "JavaThread::_anchor");
    return (struct anchor){vm_read(vm, anchor, "JavaFrameAnchor::_last_Java_sp"),
                           vm_read(vm, anchor, "JavaFrameAnchor::_last_Java_fp"),
                           vm_read(vm, anchor, "JavaFrameAnchor::_last_Java_pc")};
}

/* Returns false if the stack has no Java frames. */
static bool add_all_frames(struct stack_builder *builder)
{
    struct java_walk *java = &builder->java;
    bool has_java = false;
    while (find_java_frames(builder)) {
        has_java = true;
        builder->anchor_is_live = false;
        java->stack->end_address = 0;
        java->stack->end = java_walk_frames(java);
        if (java->stack->end != END_NONE)
            break;
        if (!walk_is_code(&java->walk, java->at.registers.pc)) {
            java->stack->end = END_BAD_ADDRESS;
            java->stack->end_address = java->at.registers.pc;
            break;
        }
    }
    return has_java;
}

static bool has_method(const struct stack *stack)
{
    for (size_t i = 0; i < stack->place_count; i++)
        if (stack->places[i].place.function[0] != '<')
            return true;
    return false;
}

struct java_stack_outcome java_stack_rebuild(struct vm *vm, const struct known_thread *known)
{
    const struct inspection *inspection = vm->inspection;
    struct thread *thread = known->thread;
    struct stack stack = {0};
    struct walk_request request = {
        .process = inspection->process, .thread = thread, .supply = inspection->supply};
    struct stack_builder builder = {
        .inspection = inspection,
        .java = {.vm = vm,
                 .walk = {.state = inspection->unwinder,
                          .request = &request,
                          .arch = inspection->process->arch},
                 .stack = &stack,
                 .at = {thread->capture.registers, METHOD_REGISTERS, true, false},
                 .anchor = known->address ? read_live_anchor(vm, known) : (struct anchor){0},
                 .continuation =
                     known->address ? vm_read(vm, known->address, "JavaThread::_cont_entry") : 0},
        .anchor_is_live = true};
    /* The native walk's guesses are worth more than a walk that could name nothing. */
    if (add_all_frames(&builder) && (!builder.java.found_damage || has_method(&stack)))
        SWAP(thread->stack, stack);
    stack_deinit(&stack);
    return (struct java_stack_outcome){builder.is_current, builder.java.found_damage};
}
