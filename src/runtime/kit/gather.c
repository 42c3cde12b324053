#include "runtime/kit/gather.h"

#include "model/limits.h"

/* Reading a gap of this size along with its neighbours is cheaper than another system call. */
enum { LARGEST_GAP = 512 };

/* Ranges that lie close together are read as one run. */
struct runs {
    struct range *ranges;
    size_t count, bytes;
};

/* Returns the range's offset among the bytes of all runs. */
static size_t add_range(struct runs *runs, struct range range)
{
    struct range *last = runs->count ? &runs->ranges[runs->count - 1] : NULL;
    if (last && range.start >= last->end && range.start - last->end <= LARGEST_GAP &&
        range.end - last->start <= LIMIT_PAGE_REQUEST_SIZE) {
        runs->bytes += (size_t)(range.end - last->end);
        last->end = range.end;
    } else {
        runs->bytes += range_size(range);
        *PUSH(runs->ranges, runs->count) = range;
    }
    return runs->bytes - range_size(range);
}

static void read_large_run(struct page_supply *supply, struct range *run, uint8_t *out)
{
    size_t done = 0;
    for (size_t got = LIMIT_PAGE_REQUEST_SIZE;
         got == LIMIT_PAGE_REQUEST_SIZE && done < range_size(*run); done += got)
        got = supply->read(supply, run->start + done, out + done,
                           min_size(range_size(*run) - done, LIMIT_PAGE_REQUEST_SIZE));
    run->end = run->start + done;
}

/* Cuts each run down to its readable start. */
static void read_runs(struct page_supply *supply, const struct runs *runs, uint8_t *out)
{
    for (size_t first = 0, end; first < runs->count; first = end) {
        size_t size = range_size(runs->ranges[first]);
        for (end = first + 1; end < runs->count && end - first < LIMIT_PAGE_REQUEST_RANGES &&
                              size + range_size(runs->ranges[end]) <= LIMIT_PAGE_REQUEST_SIZE;)
            size += range_size(runs->ranges[end++]);
        if (size > LIMIT_PAGE_REQUEST_SIZE)
            read_large_run(supply, &runs->ranges[first], out);
        else
            supply->read_ranges(supply, &runs->ranges[first], end - first, out);
        out += size;
    }
}

struct gathered gather(struct page_supply *supply, const struct range *ranges, size_t count)
{
    struct runs runs = {0};
    AUTO_FREE size_t *offsets = ALLOCATE(size_t, count), *run_of = ALLOCATE(size_t, count);
    for (size_t i = 0; i < count; i++) {
        if (ranges[i].end > ranges[i].start)
            offsets[i] = add_range(&runs, ranges[i]);
        run_of[i] = runs.count - 1;
    }
    const struct gathered gathered = {reallocate(NULL, runs.bytes + 1, 1),
                                      ALLOCATE(struct span, count)};
    read_runs(supply, &runs, gathered.storage);
    for (size_t i = 0; runs.count && i < count; i++) {
        const uint64_t end = ranges[i].end > ranges[i].start
                                 ? min_u64(ranges[i].end, runs.ranges[run_of[i]].end)
                                 : 0;
        if (end > ranges[i].start)
            gathered.pieces[i] =
                (struct span){gathered.storage + offsets[i], (size_t)(end - ranges[i].start)};
    }
    free(runs.ranges);
    return gathered;
}

void gathered_deinit(struct gathered *gathered)
{
    free(gathered->storage);
    free(gathered->pieces);
    *gathered = (struct gathered){0};
}

bool gather_range(struct page_supply *supply, struct range range, struct buffer *out)
{
    struct range got = range;
    read_large_run(supply, &got, buffer_reserve(out, range_size(range)));
    out->size += range_size(got);
    return got.end == range.end;
}
