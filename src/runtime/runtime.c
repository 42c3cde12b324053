#include "runtime/runtime.h"

#include "runtime/kit/inspection.h"
#include "runtime/kit/locks.h"
#include "unwind/generated.h"
#include "unwind/walk.h"

#define RUNTIME(row) extern const struct runtime runtime_##row;
#include "runtime/table.h"
#undef RUNTIME

#define RUNTIME(row) &runtime_##row,
static const struct runtime *const runtimes[] = {
#include "runtime/table.h"
};

static const struct runtime *runtime_of(struct object *object)
{
    static const struct runtime none;
    if (object->runtime)
        return object->runtime;
    object->runtime = &none;
    for (size_t i = 0; object->runtime == &none && i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->claims && runtimes[i]->claims(object))
            object->runtime = runtimes[i];
    object->file.has_runtime = object->runtime->inspect != NULL;
    object->has_update |= object->file.has_runtime;
    return object->runtime;
}

/* The first walk has left generated code to the runtime. Where that came to nothing, the walk goes
 * on after all. */
static void finish_native_walk(const struct inspection *inspection, struct thread *thread)
{
    struct stack *stack = &thread->stack;
    if (stack->end != END_NO_UNWIND_INFO || !stack->count || stack->place_count ||
        !frame_is_generated(inspection->unwinder, inspection->process,
                            &stack->frames[stack->count - 1]))
        return;
    struct walk_request request = {
        .process = inspection->process, .thread = thread, .supply = inspection->supply};
    stack_deinit(stack);
    *stack = unwind_thread(inspection->unwinder, &request);
}

static void inspect(struct inspection *inspection)
{
    const struct process *process = inspection->process;
    const struct runtime *runtime = inspection->object->runtime;
    heap_init(&inspection->heap, inspection->supply, process->arch->word_size);
    inspection->heap.object = inspection->object;
    inspection->heap.bias = inspection->bias;
    roster_reset(&inspection->roster, process);
    runtime->inspect(inspection);
    for (size_t i = 0; i < process->thread_count; i++) {
        struct thread *thread = &process->threads[i];
        if (inspection->roster.items[i].address) {
            memcpy(thread->runtime.keyword, runtime->keyword, LABEL_SIZE);
            memcpy(thread->runtime.title, runtime->title, LABEL_SIZE);
        }
        if (runtime->generates_code)
            finish_native_walk(inspection, thread);
    }
    roster_deinit(&inspection->roster);
    heap_forget(&inspection->heap);
}

static bool walks_stacks(const struct object *object)
{
    return object->runtime->unwinding.step || object->runtime->generates_code;
}

static void inspect_modules(struct unwinder_state *unwinder, struct process *process,
                            struct page_supply *supply, bool walking)
{
    for (size_t i = 0; process->arch && i < process->module_count; i++) {
        const struct module *module = &process->modules[i];
        const struct object *defined = unwinder->objects->by_index[module->file];
        struct object *object =
            defined->file.has_runtime ? objects_get(unwinder->objects, module->file) : NULL;
        if (object && !module->copied_from && runtime_of(object)->inspect &&
            walks_stacks(object) == walking)
            inspect(&(struct inspection){.unwinder = unwinder,
                                         .process = process,
                                         .supply = supply,
                                         .object = object,
                                         .bias = module->base - object->file.link_address});
    }
}

/* A runtime that walks frames itself replaces whole stacks, so it goes before those that add to
 * them. */
void runtime_inspect(struct unwinder_state *unwinder, struct process *process,
                     struct page_supply *supply)
{
    inspect_modules(unwinder, process, supply, true);
    inspect_modules(unwinder, process, supply, false);
}

bool runtime_generates_code(const struct file *file)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->generates_code && runtimes[i]->generates_code(file))
            return true;
    return false;
}

static bool find_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    const struct naming_hooks *hooks = &runtime_of(object)->naming;
    return hooks->find_function && hooks->find_function(object, address, match);
}

static bool find_places(struct object *object, uint64_t address, struct symbol *symbol)
{
    const struct naming_hooks *hooks = &runtime_of(object)->naming;
    return hooks->find_places && hooks->find_places(object, address, symbol);
}

static void translate_places(struct object *object, uint64_t address, struct symbol *symbol)
{
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->naming.translate_places)
            runtimes[i]->naming.translate_places(object, address, symbol);
}

const struct naming_hooks runtime_naming = {find_function, find_places, translate_places};

static enum site_role site_role(const struct module_rules *rules, const struct site *site)
{
    const struct unwind_hooks *hooks = &runtime_of(rules->object)->unwinding;
    return hooks->site_role ? hooks->site_role(rules, site) : ROLE_PLAIN;
}

static enum step_status step(struct walk *walk, const struct cursor *from,
                             const struct position *position, struct cursor *to)
{
    const struct unwind_hooks *hooks = &runtime_of(position->object)->unwinding;
    return hooks->step ? hooks->step(walk, from, position, to) : STEP_NO_RULE;
}

/* The file is claimed here, since a thread can run generated code without entering that file. */
static bool walks_generated_code(struct objects *objects, const struct process *process)
{
    for (size_t m = 0; m < process->module_count; m++) {
        const uint32_t file = process->modules[m].file;
        struct object *object = file < objects->count ? objects->by_index[file] : NULL;
        if (object && (object->runtime || runtime_generates_code(&object->file)) &&
            runtime_of(objects_get(objects, file))->generates_code)
            return true;
    }
    return false;
}

const struct unwind_hooks runtime_unwinding = {site_role, step, walks_generated_code};

const char *runtime_explain_unnamed_code(const struct file *file)
{
    const char *advice = NULL;
    for (size_t i = 0; !advice && i < COUNT_OF(runtimes); i++)
        advice = runtimes[i]->explain_unnamed_code ? runtimes[i]->explain_unnamed_code(file) : NULL;
    return advice;
}

struct lock runtime_identify_lock(const struct examination *examination)
{
    const struct wait *wait = &examination->thread->wait;
    const struct lock unknown = {.kind = lock_word, .address = wait->arguments[0]};
    for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
        struct lock lock = unknown;
        if (runtimes[i]->identify_lock && runtimes[i]->identify_lock(examination, &lock))
            return lock;
    }
    return unknown;
}

static void label_place(struct place *place, const char *module)
{
    for (size_t i = 0; !place->origin && i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->label_place)
            runtimes[i]->label_place(place, module);
}

static void label_stack(const struct stack *stack)
{
    for (size_t i = 0; i < stack->place_count; i++)
        label_place(&stack->places[i].place, NULL);
}

/* The native code that interpreted frames run in is an interpreter, whatever its file is called.
 * Frames that had no sure place may stand above any frame, so those tell nothing. Nor does
 * generated code, which has no file. */
static void label_interpreters(const struct snapshot *snapshot, const struct process *process,
                               const struct stack *stack)
{
    const struct module *module = NULL;
    const size_t count = stack_is_perfect(stack) ? stack->place_count : 0;
    for (size_t i = 0; !module && i < count && stack->places[i].frame < stack->count; i++) {
        const struct frame *frame = &stack->frames[stack->places[i].frame];
        if (!stack->places[i].place.guessed)
            module = process_module_at(process, frame_lookup_address(frame));
        if (!frame->named_by_runtime)
            break;
    }
    if (!module)
        return;
    struct file *file = snapshot->files[module->file];
    label_place(&file->nameless, file->path);
    if (file->nameless.origin != ORIGIN_LIBRARY || *file->nameless.package)
        file->nameless = (struct place){.origin = ORIGIN_RUNTIME};
}

static void label_process(const struct snapshot *snapshot, struct process *process)
{
    for (size_t i = 0; i < process->thread_count; i++) {
        label_stack(&process->threads[i].stack);
        label_interpreters(snapshot, process, &process->threads[i].stack);
    }
    for (size_t i = 0; i < process->tasks.count; i++) {
        label_stack(&process->tasks.groups[i].stack);
        label_stack(&process->tasks.groups[i].creator);
    }
    for (size_t i = 0; i < process->jit_symbol_count; i++)
        label_place(&process->jit_symbols[i].place, NULL);
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (runtimes[i]->label_process)
            runtimes[i]->label_process(process);
}

/* All of a library or a runtime has its file's origin. Other files have code of any origin linked
 * or inlined into them. */
static void label_symbol(const struct file *file, struct place *place)
{
    const struct place *whole = &file->nameless;
    label_place(place, file->path);
    if (whole->origin == ORIGIN_LIBRARY || whole->origin == ORIGIN_RUNTIME || !place->origin) {
        place->origin = whole->origin;
        memcpy(place->package, whole->package, PACKAGE_SIZE);
    }
}

void runtime_label_origins(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->process_count; i++)
        label_process(snapshot, &snapshot->processes[i]);
    for (size_t i = 0; i < snapshot->file_count; i++) {
        struct file *file = snapshot->files[i];
        label_place(&file->nameless, file->path);
        for (size_t s = 0; s < file->symbol_count; s++)
            for (size_t p = 0; p < file->symbols[s].place_count; p++)
                label_symbol(file, &file->symbols[s].places[p]);
    }
}
