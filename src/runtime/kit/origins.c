#include "runtime/kit/origins.h"

const char *origins_after(const char *text, const char *const *marks)
{
    const char *rest = NULL;
    for (; text && !rest && *marks; marks++)
        for (const char *at = text; (at = strstr(at, *marks)); at++)
            rest = at + strlen(*marks);
    return rest;
}

bool origins_listed(const char *name, size_t length, const char *words)
{
    for (size_t size; (size = strcspn(words, " ")); words += size + (words[size] == ' '))
        if (size == length && memcmp(words, name, length) == 0)
            return true;
    return false;
}

void origins_set(struct place *place, enum code_origin origin, const char *package, size_t length)
{
    place->origin = (uint8_t)origin;
    memset(place->package, 0, PACKAGE_SIZE);
    memcpy(place->package, package, min_size(length, PACKAGE_SIZE - 1));
}

void origins_set_purpose(struct place *place, const struct purpose_rule *rules)
{
    for (; rules->function && !place->purpose; rules++)
        if (text_starts_with(place->function, rules->function) &&
            (!rules->source || (place->source && text_ends_with(place->source, rules->source))))
            place->purpose = (uint8_t)rules->purpose;
}

const struct stack *origins_stack(const struct process *process, size_t index)
{
    if (index < process->thread_count)
        return &process->threads[index].stack;
    index -= process->thread_count;
    return index < process->tasks.count ? &process->tasks.groups[index].stack : NULL;
}

void origins_adopt(struct process *process, const struct place *place)
{
    if (place->origin != ORIGIN_DEPENDENCY || process_owns_package(process, place->package))
        return;
    size_t used = 0;
    while (used < OWN_PACKAGES && *process->own_packages[used])
        used++;
    if (used < OWN_PACKAGES)
        memcpy(process->own_packages[used], place->package, PACKAGE_SIZE);
}
