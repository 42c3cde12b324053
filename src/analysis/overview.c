/* Gives each process its relevance, merges those that are alike, and puts all in order. */
#include "analysis/overview.h"

/* A chain of processes is followed this far, and only through waits for a few. */
enum { LONGEST_CHAIN = 16, MOST_PEERS_FOLLOWED = 4 };

static enum relevance entry_relevance(const struct overview_entry *entry)
{
    if (stance_is_notable(entry->stance))
        return RELEVANCE_NOTABLE;
    if (stance_is_idle(entry->stance))
        return RELEVANCE_IDLE;
    const bool polls =
        entry->stance == STANCE_SLEEPING && entry->knows_time && entry->longest_ms < LONG_WAIT_MS;
    const bool in_script =
        own_chain_is_own(&entry->chain) && *entry->chain.links->frame.place->runtime;
    return polls || in_script ? RELEVANCE_AT_WORK : RELEVANCE_WAITING;
}

static void raise_relevance(struct overview_section *section, enum relevance relevance)
{
    section->relevance = relevance < section->relevance ? relevance : section->relevance;
}

enum tie { WAITS_FOR_NOTABLE = 1, HOLDS_UP_NOTABLE = 2, HOLDS_UP_CAUSE = 4 };

/* Returns whether some process has got a new tie. */
static bool spread_ties(uint8_t *ties, const struct actor *waiter)
{
    const struct diagnosis *diagnosis = waiter->diagnosis;
    uint8_t *own = &ties[waiter->ref.process];
    bool changed = false;
    for (size_t i = 0; i < diagnosis->peer_count; i++) {
        uint8_t *peer = &ties[diagnosis->peers[i]];
        const uint8_t own_before = *own, peer_before = *peer;
        *own |= *peer & WAITS_FOR_NOTABLE;
        if (diagnosis->peer_count <= MOST_PEERS_FOLLOWED)
            *peer |= *own & HOLDS_UP_NOTABLE;
        if (diagnosis->peer_count == 1 && !diagnosis->parent_is_bystander)
            *peer |= diagnosis->is_cause ? HOLDS_UP_CAUSE : *own & HOLDS_UP_CAUSE;
        changed |= *own != own_before || *peer != peer_before;
    }
    return changed;
}

/* The two ties spread apart. Otherwise a shell that waits for one notable child would tie all of
 * its other children to it. There is one section for each process. */
static void relate(struct overview_section *sections, size_t count)
{
    AUTO_FREE uint8_t *ties = ALLOCATE(uint8_t, count);
    for (size_t i = 0; i < count; i++)
        ties[i] =
            sections[i].relevance <= RELEVANCE_RELATED ? WAITS_FOR_NOTABLE | HOLDS_UP_NOTABLE : 0;
    bool changed = true;
    for (size_t round = 0; changed && round < LONGEST_CHAIN; round++) {
        changed = false;
        for (size_t i = 0; i < count; i++) {
            for (size_t e = 0; e < sections[i].entry_count; e++) {
                const struct overview_entry *entry = &sections[i].entries[e];
                for (size_t w = 0; !stance_is_idle(entry->stance) && w < entry->wait_count; w++)
                    changed |= spread_ties(ties, &entry->waits[w].example);
            }
        }
    }
    for (size_t i = 0; i < count; i++) {
        sections[i].holds_up_cause = ties[i] & HOLDS_UP_CAUSE && !sections[i].has_cause;
        if (ties[i])
            raise_relevance(&sections[i],
                            ties[i] & HOLDS_UP_CAUSE ? RELEVANCE_NOTABLE : RELEVANCE_RELATED);
    }
}

static uint64_t pid_key(uint32_t host, int32_t pid)
{
    return (uint64_t)host << 32 | (uint32_t)pid;
}

static void count_children_left_out(struct overview_section *sections,
                                    const struct snapshot *snapshot)
{
    const struct process *processes = snapshot->processes;
    AUTO_FREE uint32_t *dumped = ALLOCATE(uint32_t, snapshot->process_count);
    struct table by_pid = {0};
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (processes[i].child_count)
            table_add(&by_pid, pid_key(processes[i].host, processes[i].pid), i);
    for (size_t i = 0; i < snapshot->process_count; i++) {
        const size_t parent = table_find(&by_pid, pid_key(processes[i].host, processes[i].parent));
        if (parent != NOT_FOUND)
            dumped[parent]++;
    }
    for (size_t i = 0; i < snapshot->process_count; i++)
        if (processes[i].child_count > dumped[i])
            sections[i].children_left_out = processes[i].child_count - dumped[i];
    table_deinit(&by_pid);
}

/* Returns one section for each process. That of a process with nothing to show has no entries. */
static struct overview_section *gather_all(const struct snapshot *snapshot)
{
    struct overview_section *sections = ALLOCATE(struct overview_section, snapshot->process_count);
    for (uint32_t i = 0; i < snapshot->process_count; i++) {
        const struct process *process = &snapshot->processes[i];
        struct overview_section *section = &sections[i];
        section->relevance = process->named ? RELEVANCE_AT_WORK : RELEVANCE_IDLE;
        if (!process->hidden && (process_has_stacks(process) || process->status == PROCESS_KERNEL))
            overview_gather(section, snapshot, i);
        for (size_t e = 0; e < section->entry_count; e++)
            raise_relevance(section, entry_relevance(&section->entries[e]));
        if (descriptors_are_notable(&process->descriptors))
            section->relevance = RELEVANCE_NOTABLE;
    }
    relate(sections, snapshot->process_count);
    count_children_left_out(sections, snapshot);
    return sections;
}

/* Only the first of a section's processes has its descriptors shown, so the notable ones of the
 * others must be the same. */
static uint64_t descriptors_key(const struct descriptors *descriptors)
{
    uint64_t key = (unsigned)descriptors_are_used_up(descriptors) << 1 |
                   descriptors_are_neglected(descriptors);
    for (size_t i = 0; i < descriptors->socket_count; i++)
        if (endpoint_has_queue(&descriptors->sockets[i]))
            key = hash_text(key, descriptors->sockets[i].object);
    for (size_t i = 0; i < descriptors->file_count; i++)
        if (descriptors->files[i].rival)
            key = hash_text(hash_integer(key, descriptors->files[i].lock.kind),
                            descriptors->files[i].path);
    return key;
}

static uint64_t section_key(const struct overview_section *section, const struct process *process)
{
    uint64_t key = hash_text(hash_text(section->relevance, process->name), process->problem);
    key = hash_integer(key, (unsigned)section->holds_up_cause << 2 |
                                (unsigned)section->has_cause << 1 | process->left_unnamed);
    key = hash_integer(key, descriptors_key(&process->descriptors));
    for (size_t i = 0; i < section->entry_count; i++)
        key = hash_integer(key, section->entries[i].key);
    return key;
}

static void absorb_section(struct overview_section *section, struct overview_section *other)
{
    for (size_t i = 0; i < section->entry_count; i++)
        overview_entry_absorb(&section->entries[i], &other->entries[i]);
    section->children_left_out += other->children_left_out;
    section->leads_outside |= other->leads_outside;
    free(other->entries);
}

static int compare_waits(const void *a, const void *b)
{
    const struct overview_wait *left = a, *right = b;
    return left->count != right->count ? compare_u64(right->count, left->count)
                                       : compare_actors(&left->example, &right->example);
}

/* A library may wait for a reply on behalf of the program's own code, which then tells more. So
 * from there on, being in own code counts for more than the kind of wait. */
static unsigned rank_of(const struct overview_entry *entry)
{
    const bool is_library_helper =
        entry->stance == STANCE_REPLY && (entry->example.task || entry->is_internal);
    const bool comes_later =
        stance_is_idle(entry->stance) || (!own_chain_is_own(&entry->chain) &&
                                          (is_library_helper || !stance_is_notable(entry->stance)));
    return 2 * (entry->stance + (comes_later ? (unsigned)STANCE_COUNT : 0)) +
           (stance_is_idle(entry->stance) && !own_chain_is_own(&entry->chain));
}

/* The end of a chain of waits tells most. One who waits for a child, or reads a pipe, only passes
 * on the wait of the process at the other end. */
enum distance { WAITS_ITSELF, BEHIND_PIPE, BEHIND_CHILD, ONLY_IDLES };

static enum distance distance_from_cause(const struct overview_entry *entry)
{
    const struct actor *example = &entry->waits->example;
    if (stance_is_idle(entry->stance))
        return ONLY_IDLES;
    if (entry->stance != STANCE_WAITING || !example->diagnosis->peer_count)
        return WAITS_ITSELF;
    if (wait_is_for_child(example->wait))
        return BEHIND_CHILD;
    return example->wait->channel.kind == CHANNEL_PIPE ? BEHIND_PIPE : WAITS_ITSELF;
}

static int compare_entries(const void *a, const void *b)
{
    const struct overview_entry *left = a, *right = b;
    if (rank_of(left) != rank_of(right))
        return compare_u64(rank_of(left), rank_of(right));
    if (left->cpu_percent != right->cpu_percent)
        return compare_u64(right->cpu_percent, left->cpu_percent);
    /* Of those that idle, the main thread tells most, and it comes first in a process. */
    if (left->count != right->count && !stance_is_idle(left->stance))
        return compare_u64(right->count, left->count);
    return compare_actors(&left->example, &right->example);
}

static int compare_sections(const void *a, const void *b)
{
    const struct overview_section *left = a, *right = b;
    if (left->relevance != right->relevance)
        return compare_u64(left->relevance, right->relevance);
    if (left->has_cause != right->has_cause)
        return compare_u64(right->has_cause, left->has_cause);
    if (left->holds_up_cause != right->holds_up_cause)
        return compare_u64(right->holds_up_cause, left->holds_up_cause);
    /* Those at work are unrelated, and compete for rows, so there own code counts for more. */
    if (left->relevance != RELEVANCE_AT_WORK &&
        distance_from_cause(left->entries) != distance_from_cause(right->entries))
        return compare_u64(distance_from_cause(left->entries), distance_from_cause(right->entries));
    return compare_entries(left->entries, right->entries);
}

static void put_in_order(struct overview *overview)
{
    for (size_t i = 0; i < overview->count; i++) {
        struct overview_section *section = &overview->sections[i];
        for (size_t e = 0; e < section->entry_count; e++)
            SORT(section->entries[e].waits, section->entries[e].wait_count, compare_waits);
        SORT(section->entries, section->entry_count, compare_entries);
    }
    SORT(overview->sections, overview->count, compare_sections);
}

struct overview overview_build(const struct snapshot *snapshot)
{
    AUTO_FREE struct overview_section *each = gather_all(snapshot);
    struct overview overview = {0};
    struct table by_key = {0};
    for (size_t i = 0; i < snapshot->process_count; i++) {
        if (!each[i].entry_count)
            continue;
        const uint64_t key = section_key(&each[i], &snapshot->processes[i]);
        size_t index = table_find(&by_key, key);
        /* A target can make keys collide, which must not lead past the end of the entries. */
        if (index != NOT_FOUND && overview.sections[index].entry_count == each[i].entry_count) {
            absorb_section(&overview.sections[index], &each[i]);
        } else {
            index = overview.count;
            table_add(&by_key, key, index);
            *PUSH(overview.sections, overview.count) = each[i];
        }
        struct overview_section *section = &overview.sections[index];
        *PUSH(section->processes, section->process_count) = &snapshot->processes[i];
    }
    table_deinit(&by_key);
    put_in_order(&overview);
    overview_fold(&overview, snapshot);
    return overview;
}

void overview_deinit(struct overview *overview)
{
    for (size_t i = 0; i < overview->count; i++) {
        struct overview_section *section = &overview->sections[i];
        for (size_t e = 0; e < section->entry_count; e++) {
            free(section->entries[e].tids);
            free(section->entries[e].waits);
        }
        free(section->entries);
        free(section->processes);
    }
    free(overview->sections);
    *overview = (struct overview){0};
}
