#include "worker/parent/connection.h"

#include <errno.h>
#include <sys/socket.h>

enum { READ_SIZE = 1 << 16, USUAL_MESSAGE = 1 << 18 };

void connection_deinit(struct connection *connection)
{
    buffer_deinit(&connection->out);
    buffer_deinit(&connection->in);
}

void connection_clear(struct connection *connection)
{
    connection->sent = connection->in.size = connection->out.size = 0;
}

struct buffer *connection_begin(struct connection *connection)
{
    connection_clear(connection);
    /* Room that is not used costs nothing, but growing by steps would touch each page twice. */
    buffer_reserve(&connection->out, USUAL_MESSAGE);
    message_begin(&connection->out);
    return &connection->out;
}

bool connection_send(struct connection *connection)
{
    if (!connection_is_sending(connection))
        return true;
    message_finish(&connection->out);
    const struct span rest = span_from(buffer_span(&connection->out), connection->sent);
    const ssize_t sent = send(connection->socket, rest.data, rest.size, MSG_NOSIGNAL);
    connection->sent += sent > 0 ? (size_t)sent : 0;
    return sent >= 0 || errno == EAGAIN || errno == EINTR;
}

static uint64_t promised_size(const struct connection *connection)
{
    return span_integer(buffer_span(&connection->in), 0, LENGTH_SIZE);
}

bool connection_receive(struct connection *connection)
{
    const ssize_t got =
        recv(connection->socket, buffer_reserve(&connection->in, READ_SIZE), READ_SIZE, 0);
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    connection->in.size += (size_t)got;
    return promised_size(connection) <= LIMIT_RECORD;
}

bool connection_message(const struct connection *connection, struct reader *message)
{
    *message = (struct reader){span_from(buffer_span(&connection->in), LENGTH_SIZE), false};
    return connection->in.size >= LENGTH_SIZE + promised_size(connection);
}
