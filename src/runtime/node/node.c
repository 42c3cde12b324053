/* Node's entry in the table of runtimes. Each thread's own stack leads to all that is read of it,
 * so workers need nothing more than the main thread does. */
#include "object/dynamic.h"
#include "runtime/kit/sure.h"
#include "runtime/node/builtins.h"
#include "runtime/node/event_loop.h"
#include "runtime/node/origins.h"
#include "unwind/generated.h"

static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, "v8dbg_SmiTag", &symbol);
}

static bool generates_code(const struct file *file)
{
    return node_is_named(file->path);
}

static bool is_in_v8(const struct inspection *inspection, const struct stack *stack)
{
    for (size_t i = 0; i < stack->count; i++)
        if (frame_is_generated(inspection->unwinder, inspection->process, &stack->frames[i]))
            return true;
    return false;
}

/* The collector has been faster than the reading. The next reading follows its capture at once, now
 * that the files are open. No page is worth copying, since new closures are never where old ones
 * were. */
static void ask_for_new_capture(struct thread *thread)
{
    free(thread->heap_plan);
    thread->heap_plan = ALLOCATE(struct heap_plan, 1);
    heap_plan_add(thread->heap_plan, thread->stack.frames[0].sp);
}

/* The collector runs on the thread that it serves, so the heap of a sleeper keeps still. For any
 * other, no frame may be lost, and a second reading must give the same. */
static bool walk_surely(const struct v8 *v8, struct scripts *scripts, struct thread *thread,
                        struct js_stack *js)
{
    struct owners owners = {0};
    *js = js_stack_walk(v8, scripts, &owners, thread);
    bool is_sure = sure_since_capture(v8->inspection->supply, thread);
    if (is_sure && js->has_lost_frames)
        inspection_note_damage(v8->inspection);
    if (!is_sure && !js->has_lost_frames) {
        struct js_stack again = js_stack_walk(v8, scripts, &owners, thread);
        is_sure = stack_equal(&js->stack, &again.stack);
        stack_deinit(&again.stack);
    }
    owners_deinit(&owners);
    return is_sure;
}

static void inspect_thread(const struct v8 *v8, struct scripts *scripts, struct thread *thread)
{
    struct inspection *inspection = v8->inspection;
    struct js_stack js;
    const bool is_sure = walk_surely(v8, scripts, thread, &js);
    for (size_t i = 0; !is_sure && i < js.stack.place_count; i++)
        js.stack.places[i].place.guessed = true;
    if (js.stack.place_count)
        SWAP(thread->stack, js.stack);
    stack_deinit(&js.stack);
    if (v8->heap->exceeds_limits)
        inspection_note_damage(inspection);
    else if (!is_sure && thread->heap_offer == OFFER_IF_NEEDED)
        ask_for_new_capture(thread);
    const int32_t tid = thread->inner_tid ? thread->inner_tid : thread->tid;
    const struct known_thread *known =
        thread->stack.place_count
            ? roster_enrol(&inspection->roster, (uint32_t)tid, thread->stack.frames[0].sp)
            : NULL;
    if (known && known->thread == thread)
        event_loop_inspect(v8, known, js.contexts);
}

/* The compiler's and the collector's helpers and libuv's pool wait on conditions. A thread of an
 * addon has frames in a third file, and the main thread has nothing to wait for in this way. */
static bool is_idle_helper(const struct inspection *inspection, const struct thread *thread)
{
    static const char *const libraries[] = {"libc.",   "libc-",  "libpthread",
                                            "ld-musl", "libuv.", NULL};
    const struct process *process = inspection->process;
    bool is_helper = thread->wait.lock.kind.use == LOCK_SIGNAL && thread->tid != process->pid &&
                     stack_is_perfect(&thread->stack);
    for (size_t i = 0; is_helper && i < thread->stack.count; i++) {
        const struct module *module = process_module_at(process, thread->stack.frames[i].pc);
        const char *path =
            module ? inspection->unwinder->objects->by_index[module->file]->file.path : NULL;
        is_helper = path && (module->file == inspection->object->index ||
                             text_starts_with_any(path_base_name(path), libraries));
    }
    return is_helper;
}

static void inspect(struct inspection *inspection)
{
    struct v8 v8 = {.inspection = inspection, .heap = &inspection->heap};
    if (!v8_load(&v8))
        return;
    struct scripts scripts = {0};
    for (size_t i = 0; i < inspection->process->thread_count; i++) {
        struct thread *thread = &inspection->process->threads[i];
        inspection_beat(inspection);
        if (thread_has(thread, GIVES_STACK) && is_in_v8(inspection, &thread->stack))
            inspect_thread(&v8, &scripts, thread);
        else
            thread->runtime.is_internal |= is_idle_helper(inspection, thread);
    }
    scripts_deinit(&scripts);
}

/* This is for WebAssembly, and for a Node that cannot be read. */
static const char *explain_unnamed_code(const struct file *file)
{
    return node_is_named(file->path) ? "some of its generated code has no names; start node with "
                                       "--perf-basic-prof to get them"
                                     : NULL;
}

const struct runtime runtime_node = {.keyword = NODE_KEYWORD,
                                     .title = "JavaScript",
                                     .claims = claims,
                                     .unwinding.site_role = builtins_role,
                                     .inspect = inspect,
                                     .generates_code = generates_code,
                                     .label_place = node_label_place,
                                     .label_process = node_label_process,
                                     .explain_unnamed_code = explain_unnamed_code};
