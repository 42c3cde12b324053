#include "analysis/backtrace.h"

#include "base/intern.h"

const struct jit_symbol *jit_symbol_at(const struct process *process, uint64_t address)
{
    const struct jit_symbol *all = process->jit_symbols;
    const size_t at = COUNT_LEADING(i, process->jit_symbol_count, all[i].address < address);
    return at < process->jit_symbol_count && all[at].address == address ? &all[at] : NULL;
}

/* Fills in everything but the number, and returns how many places start at `named->place`. */
static size_t resolve(const struct snapshot *snapshot, const struct process *process,
                      struct named_frame *named)
{
    static const struct place unknown;
    const uint64_t address = frame_lookup_address(named->frame);
    named->place = &unknown;
    named->module = process_module_at(process, address);
    if (named->module) {
        named->file = snapshot->files[named->module->file];
        named->path = named->file->path;
        named->place = &named->file->nameless;
        const struct symbol *symbol =
            file_symbol(named->file, module_offset(named->module, address));
        if (!symbol || !symbol->place_count || named->frame->is_signal)
            return 1;
        named->place = symbol->places;
        return symbol->place_count;
    }
    const struct code_mapping *code = process_code_at(process, address);
    named->path = code ? code->path : NULL;
    const struct jit_symbol *jit = jit_symbol_at(process, address);
    if (jit)
        named->place = &jit->place;
    return 1;
}

static void set_origin(struct named_frame *named, const struct process *process)
{
    const struct place *place = named->place;
    named->origin = (enum code_origin)place->origin;
    if (named->frame->is_signal)
        named->origin = ORIGIN_LIBRARY;
    else if (named->origin == ORIGIN_DEPENDENCY && process_owns_package(process, place->package))
        named->origin = ORIGIN_OWN;
    const bool is_packaged = named->origin == ORIGIN_DEPENDENCY || named->origin == ORIGIN_LIBRARY;
    named->package = is_packaged && *place->package ? place->package : NULL;
}

/* Gives the frame the next number, and adds it unless it is among those omitted. */
static void add_frame(struct backtrace *backtrace, struct named_frame *named)
{
    named->number = backtrace->total++;
    set_origin(named, backtrace->process);
    named->guessed = named->frame->guessed || named->place->guessed;
    if (backtrace->frames && (named->number < backtrace->omitted_from ||
                              named->number - backtrace->omitted_from >= backtrace->omitted))
        backtrace->frames[backtrace->count++] = *named;
}

struct native_places {
    const struct place *places;
    size_t count;
    char *const *arguments; /* NULL if there are none */
};

static void add_native(struct backtrace *backtrace, struct named_frame *named,
                       const struct native_places *native, size_t index)
{
    named->place = &native->places[index];
    named->interpreted = false;
    named->inlined = index + 1 < native->count;
    named->arguments = native->arguments ? native->arguments[index] : NULL;
    add_frame(backtrace, named);
    named->arguments = NULL;
}

/* Runtime places that stand above a native frame come after whatever is inlined into it.
 * Returns how many native frames there are, with those that runtime places stand in for. */
static size_t add_frames(struct backtrace *backtrace, const struct snapshot *snapshot,
                         const struct process *process, const struct stack *stack,
                         char *const *arguments)
{
    const struct runtime_place *next = stack->places;
    size_t places_left = stack->place_count, native_number = 0;
    for (size_t i = 0; i < stack->count; i++) {
        struct named_frame named = {.frame = &stack->frames[i]};
        const size_t native_count = resolve(snapshot, process, &named);
        const struct native_places native = {named.place, native_count,
                                             arguments ? arguments + native_number : NULL};
        const bool replaced = named.frame->named_by_runtime && places_left && next->frame == i;
        for (size_t n = 0; !replaced && n + 1 < native_count; n++)
            add_native(backtrace, &named, &native, n);
        for (; places_left && next->frame == i; places_left--, next++) {
            named.place = &next->place;
            named.interpreted = !replaced;
            named.inlined = !replaced || (places_left > 1 && next[1].frame == i);
            add_frame(backtrace, &named);
        }
        if (!replaced)
            add_native(backtrace, &named, &native, native_count - 1);
        native_number += native_count;
    }
    return native_number;
}

/* Which frames are omitted depends on how many there are, so a first pass only counts them. */
void backtrace_fill_stack(struct backtrace *backtrace, const struct snapshot *snapshot,
                          const struct process *process, const struct stack *stack,
                          char *const *arguments, size_t argument_count, size_t max_frames)
{
    struct backtrace all = {.process = process, .omitted = SIZE_MAX};
    const size_t native_total = add_frames(&all, snapshot, process, stack, NULL);
    const size_t kept = min_size(all.total, max_frames);
    *backtrace =
        (struct backtrace){.process = process,
                           .frames = reallocate(backtrace->frames, kept, sizeof *all.frames),
                           .omitted = all.total - kept,
                           .omitted_from = max_frames - max_frames / 2};
    add_frames(backtrace, snapshot, process, stack,
               argument_count == native_total ? arguments : NULL);
}

void backtrace_fill(struct backtrace *backtrace, const struct snapshot *snapshot,
                    const struct process *process, const struct thread *thread, size_t max_frames)
{
    backtrace_fill_stack(backtrace, snapshot, process, &thread->stack, thread->arguments,
                         thread->argument_count, max_frames);
}

void backtrace_fill_actor(struct backtrace *backtrace, const struct snapshot *snapshot,
                          const struct actor *actor)
{
    if (actor->thread)
        backtrace_fill(backtrace, snapshot, actor->process, actor->thread, SIZE_MAX);
    else
        backtrace_fill_stack(backtrace, snapshot, actor->process, &actor->group->stack, NULL, 0,
                             SIZE_MAX);
    backtrace->is_of_task = !actor->thread;
}

bool backtrace_omits_before(const struct backtrace *backtrace, size_t index)
{
    return backtrace->omitted &&
           (!index || backtrace->frames[index - 1].number < backtrace->omitted_from) &&
           (index == backtrace->count ||
            backtrace->frames[index].number >= backtrace->omitted_from);
}

void backtrace_deinit(struct backtrace *backtrace)
{
    free(backtrace->frames);
    *backtrace = (struct backtrace){0};
}

uint64_t named_frame_offset(const struct named_frame *frame)
{
    return module_offset(frame->module, frame->frame->pc) + frame->file->link_address;
}

void named_frame_add_key(struct buffer *key, const struct named_frame *named)
{
    buffer_add_varint(key, (unsigned)named->guessed << 1 | named->frame->is_signal);
    if (named->frame->is_signal)
        return;
    key_add_text(key, named->place->function);
    if (named->place->function) {
        key_add_text(key, named->place->source);
        buffer_add_varint(key, named->place->line);
        return;
    }
    if (named->file && named->file->build_id.size)
        build_id_format(&named->file->build_id, key);
    else
        key_add_text(key, named->path);
    buffer_add_integer(key, named->file ? named_frame_offset(named) : named->frame->pc, 8);
}
