#include "runtime/node/frames.h"

#include "runtime/kit/placing.h"
#include "runtime/node/builtins.h"
#include "runtime/node/optimised.h"
#include "runtime/node/positions.h"
#include "unwind/fallback.h"
#include "unwind/generated.h"
#include "unwind/walk.h"

/* The words of a frame, counted from its frame pointer. */
enum slot {
    SLOT_EXIT_TARGET = 3, /* the function that a call into C++ stands for */
    SLOT_CONTEXT = -1,    /* or twice the frame's type, if it is no function's */
    SLOT_FUNCTION = -2,   /* or, in an exit to C++, the sp of that call */
    SLOT_BYTECODE = -4,
    SLOT_OFFSET = -5, /* in the bytecode; baseline code has its feedback here or in the next */
};

enum { FEEDBACK_SHARED = 24, MOST_FRAME_TYPES = 64, WORDS_SEARCHED = 64 };

struct js_walk {
    const struct v8 *v8;
    struct scripts *scripts;
    struct owners *owners;
    struct walk walk;
    struct cursor at;
    struct js_stack result;
    /* The frame has made a proper call, so its frame pointer and its position are up to date. */
    bool is_settled;
    size_t context_count;
    struct range copied_builtins;
    /* A recursion repeats its frames, so these tables lead to the code and the first place that
     * were found for each. */
    struct code *codes;
    size_t code_count;
    struct table code_by_address, place_by_frame;
};

static uint64_t frame_pointer(const struct js_walk *js)
{
    return js->at.registers.value[js->walk.arch->fp];
}

/* A word below sp has not been pushed yet, and reads as 0. */
static uint64_t stack_word(struct js_walk *js, uint64_t address)
{
    uint64_t value = 0;
    if (address >= cursor_sp(&js->walk, &js->at))
        walk_read(&js->walk, address, V8_WORD, &value);
    return value;
}

static uint64_t slot_address(const struct js_walk *js, int slot)
{
    return frame_pointer(js) + (uint64_t)(int64_t)(slot * V8_WORD);
}

static uint64_t slot_of(struct js_walk *js, int slot)
{
    return stack_word(js, slot_address(js, slot));
}

/* Returns 0 if the word is a context. */
static uint64_t frame_type(uint64_t word)
{
    return word % 2 || word / 2 >= MOST_FRAME_TYPES ? 0 : word / 2;
}

static bool is_in_generated_code(struct js_walk *js)
{
    const struct position position = walk_locate(&js->walk, js->at.registers.pc, js->at.exact);
    return position_is_generated(&position);
}

/* Without `may_search`, only builtins are recognised. */
static struct code find_code(struct js_walk *js, uint64_t pc, bool exact, bool may_search)
{
    const struct process *process = js->walk.request->process;
    const uint64_t address = pc - !exact;
    const struct code_mapping *mapping = process_code_at(process, address);
    if (!mapping || process_module_at(process, address))
        return (struct code){.kind = CODE_BUILTIN};
    const size_t known = table_find(&js->code_by_address, address);
    if (known < js->code_count)
        return js->codes[known];
    if (!js->copied_builtins.end && builtins_are_copied_to(js->v8, mapping->range))
        js->copied_builtins = mapping->range;
    if (range_find(&js->copied_builtins, 1, address))
        return (struct code){.kind = CODE_BUILTIN};
    if (!may_search)
        return (struct code){0};
    table_add(&js->code_by_address, address, js->code_count);
    return *PUSH(js->codes, js->code_count) = code_at(js->v8, address, mapping->range.start);
}

static void add_frame(struct js_walk *js)
{
    struct stack *stack = &js->result.stack;
    *PUSH(stack->frames, stack->count) = (struct frame){.pc = js->at.registers.pc,
                                                        .sp = cursor_sp(&js->walk, &js->at),
                                                        .method = (uint8_t)js->at.method,
                                                        .guessed = js->at.guessed,
                                                        .exact = js->at.exact};
}

static void add_label(struct js_walk *js, const char *label, bool guessed)
{
    stack_name_last(
        &js->result.stack,
        (struct place){.function = text_copy(label), .guessed = guessed, .runtime = NODE_KEYWORD});
}

/* A copy of the builtins has no file to give it a name. */
static void name_builtin(struct js_walk *js)
{
    if (js->at.registers.pc && !process_module_at(js->walk.request->process, js->at.registers.pc))
        add_label(js, "<builtin>", false);
}

static void name_lost(struct js_walk *js)
{
    add_label(js, "<unknown>", true);
    js->result.has_lost_frames = js->is_settled = true;
}

static void name_call(struct js_walk *js, struct call call, bool guessed)
{
    struct place place = function_place(js->v8, js->scripts, call.shared, call.position);
    place.guessed |= guessed || !js->is_settled;
    js->is_settled = true;
    heap_spend(js->v8->heap, sizeof place);
    stack_name_last(&js->result.stack, place);
}

/* The ways to a frame's function. The collector leaves an object's fields behind when it moves it,
 * and updates the live stack. The feedback outlives a closure. */
enum clue {
    CLUE_EARLIER_WALK,
    CLUE_CAPTURED,
    CLUE_LIVE,
    CLUE_FEEDBACK,
    CLUE_NEXT_SLOT,
    CLUE_COUNT
};

/* The result may be nonsense, so the caller must check it. */
static uint64_t follow_clue(struct js_walk *js, enum clue clue)
{
    const struct v8 *v8 = js->v8;
    const size_t earlier = table_find(&js->owners->by_frame_pointer, frame_pointer(js));
    if (clue == CLUE_EARLIER_WALK)
        return earlier < js->owners->count ? js->owners->shared[earlier] : 0;
    if (clue >= CLUE_FEEDBACK)
        return v8_field(v8, slot_of(js, SLOT_OFFSET - (clue == CLUE_NEXT_SLOT)), FEEDBACK_SHARED);
    const uint64_t function = clue == CLUE_LIVE
                                  ? heap_word(v8->heap, slot_address(js, SLOT_FUNCTION))
                                  : slot_of(js, SLOT_FUNCTION);
    return v8_field(v8, function, v8->of[FUNCTION_SHARED]);
}

static uint64_t remember_owner(struct js_walk *js, uint64_t shared)
{
    struct owners *owners = js->owners;
    if (table_find(&owners->by_frame_pointer, frame_pointer(js)) == NOT_FOUND) {
        table_add(&owners->by_frame_pointer, frame_pointer(js), owners->count);
        *PUSH(owners->shared, owners->count) = shared;
    }
    return shared;
}

void owners_deinit(struct owners *owners)
{
    free(owners->shared);
    table_deinit(&owners->by_frame_pointer);
}

/* Returns the function of an interpreted or a baseline frame, or 0. */
static uint64_t owner_of_bytecode(struct js_walk *js, uint64_t bytecode)
{
    for (enum clue clue = 0; clue < CLUE_COUNT && v8_is(js->v8, bytecode, TYPE_BYTECODE); clue++) {
        const uint64_t shared = follow_clue(js, clue);
        if (function_bytecode(js->v8, shared) == bytecode)
            return remember_owner(js, shared);
    }
    return 0;
}

static bool frame_runs(struct js_walk *js, const struct code *code)
{
    const uint64_t origin = code_origin(js->v8, code);
    if (!origin || code->kind == CODE_BASELINE)
        return origin && origin == slot_of(js, SLOT_BYTECODE);
    for (enum clue clue = 0; clue < CLUE_FEEDBACK; clue++)
        if (follow_clue(js, clue) == origin)
            return remember_owner(js, origin);
    return false;
}

/* Returns the function of a frame that nothing else describes, or 0. */
static uint64_t function_in(struct js_walk *js, enum slot slot)
{
    const struct v8 *v8 = js->v8;
    const uint64_t function = slot_of(js, slot);
    const uint64_t shared = v8_field(v8, function, v8->of[FUNCTION_SHARED]);
    return v8_is_function(v8, function) && v8_is(v8, shared, TYPE_SHARED) ? shared : 0;
}

/* A builtin that has a name lives as long as its context, so it has not made way for another. */
static bool name_builtin_function(struct js_walk *js, enum slot slot)
{
    const uint64_t shared = function_in(js, slot);
    AUTO_FREE char *name =
        shared && function_is_builtin(js->v8, shared) ? function_name(js->v8, shared) : NULL;
    if (name)
        add_label(js, name, !js->is_settled);
    js->is_settled |= name != NULL;
    return name;
}

/* Only a stub may call C without having saved its caller's position. */
static void name_typed_frame(struct js_walk *js, const struct code *code, uint64_t type)
{
    const struct v8 *v8 = js->v8;
    js->is_settled |= !js->at.exact && (type != v8->of[FRAME_STUB] || code->kind != CODE_BUILTIN);
    if (code->kind == CODE_BUILTIN &&
        (type != v8->of[FRAME_BUILTIN_EXIT] || !name_builtin_function(js, SLOT_EXIT_TARGET)))
        name_builtin(js);
}

static void name_frame_of_builtin(struct js_walk *js)
{
    const struct v8 *v8 = js->v8;
    const uint64_t bytecode = slot_of(js, SLOT_BYTECODE), offset = slot_of(js, SLOT_OFFSET);
    const uint64_t seen = function_in(js, SLOT_FUNCTION);
    if (name_builtin_function(js, SLOT_FUNCTION))
        return;
    /* A nameless builtin is a new closure, which may have taken another's place. But then it has
     * another context than the frame. An export of WebAssembly has a script, but no bytecode. */
    const uint64_t context =
        v8_field(v8, slot_of(js, SLOT_FUNCTION), v8->of[FUNCTION_SHARED] + V8_WORD);
    const bool is_interpreted = v8_is_small(offset) && v8_is(v8, bytecode, TYPE_BYTECODE);
    const bool is_builtin =
        seen && context == slot_of(js, SLOT_CONTEXT) &&
        (function_is_builtin(v8, seen) || (!is_interpreted && !function_bytecode(v8, seen)));
    const uint64_t shared = is_builtin ? 0 : owner_of_bytecode(js, bytecode);
    if (shared && is_interpreted) {
        const int64_t at = (int64_t)v8_small(offset) + 1 - v8->of[BYTECODE_DATA];
        name_call(js, (struct call){shared, position_in_bytecode(v8, bytecode, at)}, false);
    } else if (is_builtin || !slot_of(js, SLOT_FUNCTION)) {
        name_builtin(js);
    } else if (shared || (function_script(v8, seen) && !is_interpreted)) {
        name_call(js, (struct call){shared ? shared : seen, NO_POSITION}, true);
    } else {
        name_lost(js);
    }
}

static void name_baseline(struct js_walk *js, const struct code *code)
{
    const uint64_t shared = owner_of_bytecode(js, slot_of(js, SLOT_BYTECODE));
    const uint64_t address = js->at.registers.pc - !js->at.exact;
    js->is_settled |= !js->at.exact;
    if (shared && frame_runs(js, code))
        name_call(js, (struct call){shared, position_in_baseline(js->v8, code, address)}, false);
    else
        name_lost(js);
}

/* If its closure is gone, a frame is still proven by returning to one of the code's own calls. */
static void name_optimised(struct js_walk *js, const struct code *code)
{
    struct calls calls = {0};
    calls_in_optimised(js->v8, code, js->at.registers.pc, js->at.exact, &calls);
    const bool is_proven = calls.is_at_call || frame_runs(js, code);
    js->is_settled = calls.is_certain;
    /* A frame that is still being built has no function yet. */
    js->result.has_lost_frames |= !is_proven && slot_of(js, SLOT_FUNCTION);
    for (size_t i = 0; i < calls.count; i++)
        name_call(js, calls.items[i], !is_proven || calls.is_partial);
    if (!calls.count)
        name_lost(js);
}

/* Memory of another kind may keep no frame pointer. */
static void name_unknown_code(struct js_walk *js)
{
    const uint64_t shared = function_in(js, SLOT_FUNCTION);
    js->at.guessed |= !shared;
    if (shared)
        name_lost(js);
}

static void name_function_frame(struct js_walk *js, const struct code *code)
{
    if (code->kind == CODE_BUILTIN)
        name_frame_of_builtin(js);
    else if (code->kind == CODE_BASELINE)
        name_baseline(js, code);
    else if (code_is_optimised(code))
        name_optimised(js, code);
    else
        name_unknown_code(js);
}

static void repeat_places(struct js_walk *js, size_t first)
{
    struct stack *stack = &js->result.stack;
    const uint32_t frame = stack->places[first].frame;
    for (size_t i = first; stack->places[i].frame == frame; i++) {
        struct place place = stack->places[i].place;
        place.function = text_copy(place.function);
        place.source = text_copy(place.source);
        heap_spend(js->v8->heap, sizeof place + strlen(place.function) +
                                     (place.source ? strlen(place.source) : 0));
        stack_name_last(stack, place);
    }
}

/* Optimised code keeps anything where the interpreter has its bytecode and its offset. */
static void name_frame_once(struct js_walk *js, const struct code *code)
{
    uint64_t key = hash_integer(js->at.registers.pc, slot_of(js, SLOT_FUNCTION));
    if (code->kind == CODE_BUILTIN)
        key = hash_integer(hash_integer(key, slot_of(js, SLOT_BYTECODE)), slot_of(js, SLOT_OFFSET));
    const size_t earlier = table_find(&js->place_by_frame, key);
    const size_t first = js->result.stack.place_count;
    const bool was_settled = js->is_settled;
    js->result.contexts[js->context_count++ % MOST_CONTEXTS] = slot_of(js, SLOT_CONTEXT);
    if (earlier != NOT_FOUND) {
        repeat_places(js, earlier);
        return;
    }
    name_function_frame(js, code);
    if (was_settled && js->result.stack.place_count > first)
        table_add(&js->place_by_frame, key, first);
}

/* The frame pointer stays, since it is the caller's already. */
static void return_through(struct js_walk *js, uint64_t address)
{
    js->at.registers.pc = stack_word(js, address);
    js->at.registers.value[js->walk.arch->sp] = address + V8_WORD;
    js->at.method = METHOD_CALL_SITE;
    js->at.exact = false;
}

/* Many builtins make no frame. If compiled code has called this one, the return address is the
 * first word that leads into the code of the frame. */
static bool leave_frameless_builtin(struct js_walk *js)
{
    const uint64_t sp = cursor_sp(&js->walk, &js->at);
    for (uint64_t at = sp; at < frame_pointer(js) && at - sp < WORDS_SEARCHED * V8_WORD;
         at += V8_WORD) {
        const struct code code = find_code(js, stack_word(js, at), false, true);
        if (frame_runs(js, &code)) {
            name_builtin(js);
            return_through(js, at);
            return true;
        }
    }
    return false;
}

/* A function is without its frame in its first and its last instructions. It may have pushed one
 * word, or have popped its return address. */
static bool leave_frameless_function(struct js_walk *js, const struct code *code)
{
    const bool is_frameless = code_is_optimised(code)
                                  ? !code_has_frame(js->v8, code, js->at.registers.pc)
                                  : code->kind == CODE_BASELINE && !frame_runs(js, code);
    if (!is_frameless)
        return false;
    if (code_is_optimised(code) && code_origin(js->v8, code))
        name_call(js, (struct call){code_origin(js->v8, code), NO_POSITION}, true);
    else
        add_label(js, "<unknown>", true);
    js->is_settled = false;
    const uint64_t sp = cursor_sp(&js->walk, &js->at);
    const uint64_t at = sp + (stack_word(js, sp) == frame_pointer(js) ? V8_WORD : 0);
    if (walk_is_code(&js->walk, stack_word(js, at))) {
        return_through(js, at);
    } else {
        js->at.registers.pc = 0;
        js->at.method = METHOD_SEARCH;
    }
    return true;
}

/* Returns false if the cursor has already moved on to the caller. */
static bool describe_frame(struct js_walk *js)
{
    const uint64_t type = frame_type(slot_of(js, SLOT_CONTEXT));
    /* A search of WebAssembly's memory would be long and in vain. */
    const struct code code =
        find_code(js, js->at.registers.pc, js->at.exact, !type || !js->is_settled);
    add_frame(js);
    if (js->at.exact && leave_frameless_function(js, &code))
        return false;
    if (code.kind == CODE_REGEXP) {
        add_label(js, "<regular expression>", false);
        js->is_settled = true;
    } else if (type) {
        name_typed_frame(js, &code, type);
    } else if (code.kind == CODE_BUILTIN && !js->is_settled && leave_frameless_builtin(js)) {
        return false;
    } else {
        name_frame_once(js, &code);
    }
    return true;
}

/* C++ need not have saved the frame pointer. But an exit frame records the sp of its call. */
static bool find_frame_pointer(struct js_walk *js)
{
    struct registers *registers = &js->at.registers;
    const uint64_t sp = cursor_sp(&js->walk, &js->at);
    for (uint64_t at = sp; at - sp < WORDS_SEARCHED * V8_WORD; at += V8_WORD)
        if (!register_known(registers, js->walk.arch->fp) && stack_word(js, at) == sp &&
            frame_type(stack_word(js, at + V8_WORD)))
            register_set(registers, js->walk.arch->fp, at + 2 * V8_WORD);
    return register_known(registers, js->walk.arch->fp);
}

static enum stack_end step_to_caller(struct js_walk *js)
{
    struct stack *stack = &js->result.stack;
    struct cursor caller;
    if (frame_pointer(js) - cursor_sp(&js->walk, &js->at) >= LARGEST_FRAME)
        return END_NO_UNWIND_INFO;
    const enum step_status status =
        step_by_frame_record(&js->walk, &js->at, frame_pointer(js), &caller);
    if (status != STEP_OK) {
        stack->end_address = status == STEP_NEEDS_MEMORY ? js->walk.missing_address : 0;
        return status == STEP_NEEDS_MEMORY ? END_MEMORY_MISSING : END_NO_UNWIND_INFO;
    }
    js->at = caller;
    if (walk_is_code(&js->walk, caller.registers.pc))
        return END_NONE;
    stack->end_address = caller.registers.pc;
    return END_BAD_ADDRESS;
}

/* Returns END_NONE once the cursor is back in native code. */
static enum stack_end add_generated_frames(struct js_walk *js)
{
    js->is_settled = false;
    if (!find_frame_pointer(js)) {
        add_frame(js);
        return END_REGISTER_UNKNOWN;
    }
    enum stack_end end = END_NONE;
    do {
        inspection_beat(js->v8->inspection);
        if (js->result.stack.count + 2 >= LIMIT_FRAMES || js->v8->heap->exceeds_limits)
            return END_FRAME_LIMIT;
        if (describe_frame(js))
            end = step_to_caller(js);
    } while (!end && is_in_generated_code(js));
    return end;
}

struct js_stack js_stack_walk(const struct v8 *v8, struct scripts *scripts, struct owners *owners,
                              struct thread *thread)
{
    heap_restart(v8->heap);
    const struct inspection *inspection = v8->inspection;
    struct walk_request request = {
        .process = inspection->process, .thread = thread, .supply = inspection->supply};
    struct js_walk js = {.v8 = v8,
                         .scripts = scripts,
                         .owners = owners,
                         .walk = {.state = inspection->unwinder,
                                  .request = &request,
                                  .arch = inspection->process->arch},
                         .at = {thread->capture.registers, METHOD_REGISTERS, true, false}};
    struct stack *stack = &js.result.stack;
    while (unwind_up_to_generated_code(&js.walk, &js.at, stack) &&
           walk_is_code(&js.walk, js.at.registers.pc)) {
        stack->count--;
        stack->end_address = 0;
        stack->end = add_generated_frames(&js);
        if (stack->end)
            break;
    }
    free(js.codes);
    table_deinit(&js.code_by_address);
    table_deinit(&js.place_by_frame);
    return js.result;
}
