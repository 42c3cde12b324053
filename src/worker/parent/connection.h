/* The parent's end of the socket to one worker or opener. Nothing here waits. */
#ifndef USTACK_WORKER_PARENT_CONNECTION_H
#define USTACK_WORKER_PARENT_CONNECTION_H

#include "worker/protocol/messages.h"

struct connection {
    int socket;
    struct buffer out, in;
    size_t sent;
};

/* Frees the buffers. The socket belongs to the caller. */
void connection_deinit(struct connection *connection);
/* Drops the message that was received, and what is left to send. */
void connection_clear(struct connection *connection);
/* Does the same, and returns an empty message to send. */
struct buffer *connection_begin(struct connection *connection);
/* Both return false if the worker has died or sends more than the limit. */
bool connection_send(struct connection *connection);
bool connection_receive(struct connection *connection);

static inline bool connection_is_sending(const struct connection *connection)
{
    return connection->sent < connection->out.size;
}

/* Gives the message that was received, if it is whole. */
bool connection_message(const struct connection *connection, struct reader *message);

#endif
