#include "formats/old_layouts.h"

/* Release 1.0 stored no endpoints, only the peer of the one socket that a thread used. */
static void read_peer_and_futex_words(const struct decoder *from, struct wait *wait)
{
    const uint64_t peer_inode = reader_varint(from->in);
    wait_add_own_endpoint(wait);
    if (wait->endpoint_count)
        wait->endpoints->peer_inode = peer_inode;
    for (size_t i = 0; wait->has_futex_words && i < FUTEX_WORDS; i++)
        wait->futex_words[i] = (uint32_t)decode_at_most(from->in, UINT32_MAX);
}
READING_STEP(old_peer_and_futex_words, struct wait, read_peer_and_futex_words);

/* Release 1.1 stored that peer too, and then the true list of endpoints. */
static void drop_endpoint(const struct decoder *from, struct wait *wait)
{
    (void)from;
    wait_clear_endpoints(wait);
}
READING_STEP(old_endpoint_replaced, struct wait, drop_endpoint);

/* Release 1.1 stored the milliseconds plus 1, or 0 if they were not known. */
static void read_time_asleep(const struct decoder *from, struct thread *thread)
{
    const uint64_t stored = decode_at_most(from->in, INT64_MAX);
    thread->sleep_known = stored != 0;
    thread->asleep_ms = stored - thread->sleep_known;
}
READING_STEP(old_time_asleep, struct thread, read_time_asleep);
