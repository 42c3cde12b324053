#include "core/write/slots.h"

#include "core/write/tracking.h"

struct layout {
    struct precopy *precopy;
    struct core_piece *pieces;
    size_t count;
};

static bool same_source(const struct map_entry *old, const struct map_entry *now)
{
    return old->inode == now->inode && old->device == now->device && old->shared == now->shared &&
           (!old->inode || old->start - old->offset == now->start - now->offset);
}

/* Without tracking, a mapping counts as the same if it has only grown or shrunk at one end. */
static bool may_keep_slot(const struct precopy *precopy, const struct map_entry *old,
                          const struct map_entry *now)
{
    /* A stack that has grown gets a new slot, so that it stays one segment. */
    if (!same_source(old, now) ||
        (old->start != now->start && text_equal(now->path, STACK_MAPPING_NAME)))
        return false;
    return precopy->clear_refs >= 0 ||
           ((old->start == now->start || old->end == now->end) && old->readable == now->readable &&
            old->writable == now->writable && old->executable == now->executable);
}

static void add_part(struct layout *layout, const struct core_piece *whole, struct range range,
                     uint64_t offset)
{
    struct core_piece *last = layout->count ? &layout->pieces[layout->count - 1] : NULL;
    if (range.start > whole->start && last &&
        last->offset + (last->saved_end - last->start) == offset)
        last->saved_end = last->end = range.end;
    else
        *PUSH(layout->pieces, layout->count) = (struct core_piece){
            whole->entry, range.start, range.end, range.end, offset, whole->kind};
}

static void add_new_part(struct layout *layout, const struct core_piece *whole, struct range range)
{
    add_part(layout, whole, range, layout->precopy->size);
    layout->precopy->size += range.end - range.start;
}

static void assign_piece(struct layout *layout, const struct core_piece *piece, size_t first)
{
    const struct precopy *precopy = layout->precopy;
    uint64_t done = piece->start;
    for (size_t i = first; i < precopy->slot_count && done < piece->saved_end &&
                           precopy->slots[i].range.start < piece->saved_end;
         i++) {
        const struct slot *old = &precopy->slots[i];
        if (!may_keep_slot(precopy, &old->entry, piece->entry))
            continue;
        const struct range kept = {max_u64(old->range.start, done),
                                   min_u64(old->range.end, piece->saved_end)};
        if (done < kept.start)
            add_new_part(layout, piece, (struct range){done, kept.start});
        add_part(layout, piece, kept, old->offset + (kept.start - old->range.start));
        done = kept.end;
    }
    if (done < piece->saved_end || done == piece->start)
        add_new_part(layout, piece, (struct range){done, piece->saved_end});
    layout->pieces[layout->count - 1].end = piece->end;
}

static void remember_slots(struct core_job *job)
{
    struct precopy *precopy = job->precopy;
    free(precopy->slots);
    precopy->slots = NULL;
    precopy->slot_count = 0;
    for (size_t i = 0; i < job->piece_count; i++) {
        const struct core_piece *piece = &job->pieces[i];
        if (piece->start == piece->saved_end)
            continue;
        struct slot *slot = PUSH(precopy->slots, precopy->slot_count);
        *slot = (struct slot){*piece->entry, core_piece_saved(piece), piece->offset};
        slot->entry.path = NULL;
    }
}

void slots_assign(struct core_job *job)
{
    struct precopy *precopy = job->precopy;
    struct layout layout = {.precopy = precopy};
    for (size_t i = 0, first = 0; i < job->piece_count; i++) {
        while (first < precopy->slot_count &&
               precopy->slots[first].range.end <= job->pieces[i].start)
            first++;
        assign_piece(&layout, &job->pieces[i], first);
    }
    free(job->pieces);
    job->pieces = layout.pieces;
    job->piece_count = layout.count;
    job->data_size = precopy->size;
    remember_slots(job);
    page_set_grow(&precopy->current, precopy->size);
    page_set_grow(&precopy->stored, precopy->size);
    tracking_grow(precopy);
}
