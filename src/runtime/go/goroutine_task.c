/* Turns a goroutine into a task, with the frames and the words that Go's own dump would give it. */
#include <ctype.h>

#include "base/clock.h"
#include "runtime/go/goroutine.h"
#include "runtime/go/names.h"
#include "runtime/kit/placing.h"

static const char RUNTIME_PREFIX[] = "runtime.";

/* Tells whether a name such as "Gosched" or "(*Frames).Next" is part of a package's interface. */
static bool is_exported(const char *name)
{
    const char *method = strrchr(name, '.');
    const char *receiver = text_starts_with(name, "(*") ? name + 2 : name;
    return isupper((uint8_t)*receiver) && (!method || isupper((uint8_t)method[1]));
}

/* The runtime's inner workings are hidden, and so are wrappers, unless the panic began in one. */
static bool is_shown(const struct go_place *place, const char *callee)
{
    static const char *const panics[] = {"runtime.gopanic", "runtime.sigpanic", "runtime.panicwrap",
                                         NULL};
    if (!text_starts_with(place->function, RUNTIME_PREFIX))
        return strchr(place->function, '.') &&
               (!place->is_special || (callee && text_among(callee, panics)));
    return text_equal(place->function, "runtime.gopanic") ||
           (!place->is_special && is_exported(place->function + strlen(RUNTIME_PREFIX)));
}

size_t go_places_at(struct go_census *census, const struct frame *frame,
                    struct go_place places[LIMIT_INLINE_DEPTH])
{
    const struct go_location location = go_locate(census, frame->pc, frame->exact);
    return location.binary ? go_table_places(&location.binary->table, &location.site.function,
                                             frame_lookup_address(frame) - location.bias, places,
                                             LIMIT_INLINE_DEPTH)
                           : 0;
}

/* The first place of a machine frame brings that frame with it. */
static void add_place(struct go_census *census, struct stack *stack, const struct frame *new_frame,
                      const struct go_place *found, bool guessed)
{
    if (new_frame)
        *PUSH(stack->frames, stack->count) = (struct frame){.pc = new_frame->pc,
                                                            .method = METHOD_RUNTIME,
                                                            .guessed = new_frame->guessed,
                                                            .exact = new_frame->exact};
    struct place place = go_place_copy(found);
    place.guessed = guessed;
    heap_spend(census->image.heap,
               sizeof place + strlen(place.function) + (place.source ? strlen(place.source) : 0));
    stack_name_last(stack, place);
}

static struct stack name_frames(struct go_census *census, const struct goroutine *goroutine,
                                bool shows_all)
{
    const struct stack *machine = &goroutine->stack;
    struct stack named = {.end = machine->end, .end_address = machine->end_address};
    struct go_place places[LIMIT_INLINE_DEPTH];
    const char *callee = NULL;
    for (size_t i = 0; i < machine->count; i++) {
        if (named.place_count >= HEAP_MOST_FRAMES || census->image.heap->exceeds_limits) {
            named.end = END_FRAME_LIMIT;
            break;
        }
        const size_t count = go_places_at(census, &machine->frames[i], places),
                     before = named.place_count;
        for (size_t p = 0; p < count; callee = places[p++].function)
            if (shows_all || is_shown(&places[p], callee))
                add_place(census, &named, named.place_count == before ? &machine->frames[i] : NULL,
                          &places[p], goroutine->unconfirmed);
    }
    return named;
}

static struct stack name_creator(struct go_census *census, const struct goroutine *goroutine,
                                 bool is_internal)
{
    const struct frame frame = {.pc = goroutine->fields[G_CREATOR_PC]};
    struct stack named = {.end = END_OUTERMOST};
    struct go_place places[LIMIT_INLINE_DEPTH];
    if (go_places_at(census, &frame, places) && (is_internal || is_shown(places, NULL)))
        add_place(census, &named, &frame, places, false);
    return named;
}

static char *state_of(struct go_census *census, const struct goroutine *goroutine)
{
    static const char *const names[GO_STATUS_COUNT] = {
        [GO_RUNNABLE] = "runnable", [GO_RUNNING] = "running",         [GO_IN_SYSCALL] = "syscall",
        [GO_WAITING] = "waiting",   [GO_COPYING_STACK] = "copystack", [GO_PREEMPTED] = "preempted",
        [GO_LEAKED] = "waiting"};
    const uint64_t status = goroutine->fields[G_STATUS];
    char *state = go_wait_reason(&census->image, &census->layout, goroutine->fields[G_WAIT_REASON]);
    if (!state)
        state = text_copy(names[status]);
    if (status == GO_LEAKED)
        text_replace(&state, text_format("%s (leaked)", state));
    return state;
}

static enum task_urgency urgency_of(const struct goroutine *goroutine,
                                    const struct task_group *group)
{
    static const char *const for_tasks[] = {"chan ", "select", "semacquire", "sync.", NULL};
    const uint64_t status = goroutine->fields[G_STATUS];
    /* Before Go 1.20 a wait for a mutex has no reason of its own, but the top function tells. */
    const char *top = group->stack.place_count ? group->stack.places->place.function : "";
    if (status != GO_WAITING && status != GO_LEAKED)
        return status == GO_IN_SYSCALL ? TASK_IDLE : TASK_ACTIVE;
    if (status == GO_LEAKED || strstr(group->state, "Mutex") ||
        strstr(top, "runtime_SemacquireMutex"))
        return TASK_WAITS_FOR_LOCK;
    return text_starts_with_any(group->state, for_tasks) && !strstr(group->state, "no cases")
               ? TASK_WAITS_FOR_TASK
               : TASK_IDLE;
}

static bool is_started_by_runtime(struct go_census *census, const struct goroutine *goroutine)
{
    const struct go_location start = go_locate(census, goroutine->fields[G_START_PC], true);
    return start.binary && text_starts_with(start.site.function.name, RUNTIME_PREFIX) &&
           !text_equal(start.site.function.name, "runtime.main");
}

static size_t add_group(struct go_census *census, const struct goroutine *goroutine)
{
    struct task_group group = {.runtime = GO_KEYWORD,
                               .noun = "goroutine",
                               .module = text_copy(census->module),
                               .state = state_of(census, goroutine),
                               .stack = name_frames(census, goroutine, false)};
    const bool is_internal = !group.stack.count && is_started_by_runtime(census, goroutine);
    group.urgency = is_internal ? TASK_INTERNAL : urgency_of(goroutine, &group);
    if (!group.stack.count)
        group.stack = name_frames(census, goroutine, true);
    group.creator = name_creator(census, goroutine, is_internal);
    return tasks_add(&census->tasks, &group);
}

static void make_key(struct buffer *key, const struct goroutine *goroutine)
{
    const struct stack *stack = &goroutine->stack;
    const uint64_t *fields = goroutine->fields;
    const uint64_t head[] = {fields[G_STATUS],   fields[G_WAIT_REASON],  fields[G_CREATOR_PC],
                             fields[G_START_PC], goroutine->unconfirmed, stack->end,
                             stack->end_address};
    BUFFER_ADD_OBJECT(key, head);
    for (size_t i = 0; i < stack->count; i++)
        buffer_add_integer(key,
                           stack->frames[i].pc << 2 | (unsigned)stack->frames[i].guessed << 1 |
                               stack->frames[i].exact,
                           8);
}

static size_t find_group(struct go_census *census, const struct goroutine *goroutine)
{
    AUTO_BUFFER struct buffer key = {0};
    make_key(&key, goroutine);
    const size_t number = intern_add(&census->keys, buffer_span(&key));
    if (number == census->key_count) {
        *PUSH(census->group_by_key, census->key_count) = add_group(census, goroutine);
        heap_spend(census->image.heap, key.size);
    }
    return census->group_by_key[number];
}

void goroutine_add_task(struct go_census *census, const struct goroutine *goroutine)
{
    const size_t index = find_group(census, goroutine);
    struct task_group *group = &census->tasks.groups[index];
    const uint64_t *fields = goroutine->fields;
    const bool waits = fields[G_STATUS] == GO_WAITING || fields[G_STATUS] == GO_IN_SYSCALL ||
                       fields[G_STATUS] == GO_LEAKED;
    const uint64_t since_ms = waits ? fields[G_WAIT_SINCE] / MILLISECOND : 0;
    census->latest_ms = max_u64(census->latest_ms, since_ms);
    *PUSH(group->members, group->member_count) = (struct task_member){.id = fields[G_ID],
                                                                      .parent = fields[G_PARENT],
                                                                      .tid = goroutine->tid,
                                                                      .waited_ms = since_ms,
                                                                      .wait = goroutine->wait};
    if (goroutine->polls)
        task_await_descriptor(&group->members[group->member_count - 1], goroutine->descriptor,
                              goroutine->polls_to_write);
}

void go_count_wait_times(struct go_census *census)
{
    const struct clock_offsets *clocks = &census->inspection->process->clocks;
    const uint64_t now = clocks->known ? (uint64_t)((clock_now() + clocks->monotonic) / MILLISECOND)
                                       : census->latest_ms;
    for (size_t g = 0; g < census->tasks.count; g++) {
        for (size_t i = 0; i < census->tasks.groups[g].member_count; i++) {
            uint64_t *time = &census->tasks.groups[g].members[i].waited_ms;
            *time = *time && *time < now ? now - *time : 0;
        }
    }
}
