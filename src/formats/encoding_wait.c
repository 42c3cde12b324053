#include "formats/encoding.h"

#include "formats/encoding_fields.h"

enum {
    WAIT_IN_CALL = 1,
    WAIT_HAS_FUTEX_WORDS = 2,
    WAIT_CONFIRMED = 4,
    WAIT_TIMED = 8,
    WAIT_TIMEOUT_IS_REST = 16,
    WAIT_AWAITS_SIGNALS = 32,
    WAIT_EXAMINED = 64
};
enum { END_READS = 1, END_LISTENS = 2, END_IS_TCP = 4, END_UNACCEPTED = 8, END_HAS_UNSENT = 16 };

void encode_wait(struct buffer *out, const struct wait *wait)
{
    buffer_add_varint(out, flag_if(wait->in_call, WAIT_IN_CALL) |
                               flag_if(wait->has_futex_words, WAIT_HAS_FUTEX_WORDS) |
                               flag_if(wait->confirmed, WAIT_CONFIRMED) |
                               flag_if(wait->timed, WAIT_TIMED) |
                               flag_if(wait->timeout_is_rest, WAIT_TIMEOUT_IS_REST) |
                               flag_if(wait->awaits_signals, WAIT_AWAITS_SIGNALS) |
                               flag_if(wait->examined, WAIT_EXAMINED));
    encode_difference(out, (uint64_t)wait->number, 0);
    /* The call's name is stored too, because the number does not identify a socketcall's real call.
     */
    encode_name(out, wait->call ? wait->call->name : "");
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        buffer_add_varint(out, wait->arguments[i]);
    encode_text(out, wait->object);
    encode_channel(out, &wait->channel);
    /* Release 1.0 knows no timeouts, so it gets no peer that would close a cycle in spite of one.
     */
    buffer_add_varint(out, wait->endpoint_count && !wait->watched_count && !wait->timed
                               ? wait->endpoints->peer_inode
                               : 0);
    for (size_t i = 0; wait->has_futex_words && i < FUTEX_WORDS; i++)
        buffer_add_varint(out, wait->futex_words[i]);
}

void decode_wait(struct reader *in, struct wait *wait)
{
    const uint64_t flags = reader_varint(in);
    wait->in_call = flags & WAIT_IN_CALL;
    wait->has_futex_words = flags & WAIT_HAS_FUTEX_WORDS;
    wait->confirmed = flags & WAIT_CONFIRMED;
    wait->timed = flags & WAIT_TIMED;
    wait->timeout_is_rest = flags & WAIT_TIMEOUT_IS_REST;
    wait->awaits_signals = flags & WAIT_AWAITS_SIGNALS;
    wait->examined = flags & WAIT_EXAMINED;
    wait->number = (int64_t)decode_difference(in, 0);
    char call[NAME_SIZE];
    decode_name(in, call);
    wait->call = call[0] ? syscall_by_name(call) : NULL;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait->arguments[i] = reader_varint(in);
    wait->object = decode_text(in);
    decode_channel(in, &wait->channel);
    const uint64_t peer_inode = reader_varint(in);
    wait_add_own_endpoint(wait);
    if (wait->endpoint_count)
        wait->endpoints->peer_inode = peer_inode;
    for (size_t i = 0; wait->has_futex_words && i < FUTEX_WORDS; i++)
        wait->futex_words[i] = decode_u32(in);
}

static void encode_endpoint(struct buffer *out, const struct endpoint *endpoint)
{
    buffer_add_varint(out, flag_if(endpoint->reads, END_READS) |
                               flag_if(endpoint->listens, END_LISTENS) |
                               flag_if(endpoint->is_tcp, END_IS_TCP) |
                               flag_if(endpoint->unaccepted, END_UNACCEPTED) |
                               flag_if(endpoint->has_unsent, END_HAS_UNSENT));
    encode_id(out, endpoint->descriptor);
    encode_channel(out, &endpoint->channel);
    encode_text(out, endpoint->object);
    buffer_add_varint(out, endpoint->peer_inode);
    buffer_add_varint(out, endpoint->unread);
}

static void decode_endpoint(struct reader *in, struct endpoint *endpoint)
{
    const uint64_t flags = reader_varint(in);
    endpoint->reads = flags & END_READS;
    endpoint->listens = flags & END_LISTENS;
    endpoint->is_tcp = flags & END_IS_TCP;
    endpoint->unaccepted = flags & END_UNACCEPTED;
    endpoint->has_unsent = flags & END_HAS_UNSENT;
    endpoint->descriptor = decode_id(in);
    decode_channel(in, &endpoint->channel);
    endpoint->object = decode_text(in);
    endpoint->peer_inode = reader_varint(in);
    endpoint->unread = decode_u32(in);
}

void encode_wait_details(struct buffer *out, const struct thread *thread)
{
    const struct wait *wait = &thread->wait;
    buffer_add_varint(out, thread->sleep_known ? thread->asleep_ms + 1 : 0);
    buffer_add_varint(out, wait->timeout_ms);
    buffer_add_varint(out, wait->doubts);
    buffer_add_varint(out, wait->watched_count);
    buffer_add_varint(out, wait->endpoint_count);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        encode_endpoint(out, &wait->endpoints[i]);
}

void decode_wait_details(struct reader *in, struct thread *thread)
{
    struct wait *wait = &thread->wait;
    const uint64_t asleep = decode_at_most(in, INT64_MAX);
    thread->sleep_known = asleep != 0;
    thread->asleep_ms = asleep - thread->sleep_known;
    wait->timeout_ms = decode_at_most(in, INT64_MAX);
    wait->doubts = decode_u32(in);
    wait_clear_endpoints(wait);
    wait->watched_count = decode_u32(in);
    DECODE_LIST(in, wait->endpoints, wait->endpoint_count, LIMIT_ENDPOINTS, 11);
    for (size_t i = 0; i < wait->endpoint_count; i++)
        decode_endpoint(in, &wait->endpoints[i]);
    decode_require(in, wait->endpoint_count <= max_u64(wait->watched_count, 1));
}
