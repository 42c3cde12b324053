#include "object/inflater.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/clock.h"
#include "base/placement.h"

static bool inflate_zlib(const struct inflater *inflater)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    const bool whole =
        state && libdeflate_zlib_decompress(state, inflater->input.data, inflater->input.size,
                                            inflater->output, (size_t)inflater->size,
                                            NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(state);
    return whole;
}

static bool inflate_zstd(const struct inflater *inflater)
{
    return ZSTD_decompress(inflater->output, (size_t)inflater->size, inflater->input.data,
                           inflater->input.size) == inflater->size;
}

static void *fill(void *argument)
{
    struct inflater *inflater = argument;
    if (inflater->compression == COMPRESSION_NONE)
        memcpy(inflater->output, inflater->input.data, inflater->input.size);
    else
        inflater->failed = !(inflater->compression == COMPRESSION_ZLIB ? inflate_zlib(inflater)
                                                                       : inflate_zstd(inflater));
    inflater->finished = true;
    return NULL;
}

void inflater_start_thread(struct inflater *inflater)
{
    inflater->has_thread = pthread_create(&inflater->thread, NULL, fill, inflater) == 0;
    if (inflater->has_thread)
        place_thread_elsewhere(inflater->thread);
}

bool inflater_finish(struct inflater *inflater)
{
    if (inflater->has_thread)
        pthread_join(inflater->thread, NULL);
    inflater->has_thread = false;
    if (!inflater->finished)
        fill(inflater);
    return !inflater->failed;
}

static bool any_byte_set(const volatile uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i])
            return true;
    return false;
}

/* libdeflate reports no progress, so its output is watched. Each step of the format appends at most
 * 64 KiB, and never changes what came before. A byte that far beyond `size` thus shows that the
 * part is complete. zstd keeps scratch data ahead of its output, and cannot be watched. */
bool inflater_await_part(struct inflater *inflater, uint64_t size)
{
    enum { MARGIN = 96 << 10, WATCHED = 256 };
    if (size > inflater->size)
        return false;
    if (!inflater->has_thread || inflater->compression != COMPRESSION_ZLIB ||
        inflater->size - size < MARGIN + WATCHED)
        return inflater_finish(inflater);
    while (!inflater->finished && !any_byte_set(inflater->output + size + MARGIN, WATCHED))
        clock_sleep(20 * MICROSECOND);
    atomic_thread_fence(memory_order_acquire);
    return !inflater->finished || inflater_finish(inflater);
}
