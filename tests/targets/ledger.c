/* usage: ledger serve|ping|hang SOCKET. A server, its health check, and a request that hangs it. */
#include "target.h"

#include <sys/socket.h>
#include <sys/un.h>

static pthread_mutex_t accounts_lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME void answer(int client)
{
    char request = 0;
    pthread_mutex_lock(&accounts_lock);
    if (read(client, &request, 1) == 1 && request == 'h')
        CALL(pthread_mutex_lock(&accounts_lock));
    send(client, &request, 1, MSG_NOSIGNAL);
    pthread_mutex_unlock(&accounts_lock);
    close(client);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", argv[2]);
    const int end = socket(AF_UNIX, SOCK_STREAM, 0);
    char request = *argv[1];
    if (request != 's') {
        CHECK(connect(end, (struct sockaddr *)&address, sizeof address) == 0);
        CHECK(write(end, &request, 1) == 1);
        return request == 'p' && read(end, &request, 1) != 1;
    }
    CHECK(bind(end, (struct sockaddr *)&address, sizeof address) == 0 && listen(end, 64) == 0);
    for (;;)
        answer(accept(end, NULL, NULL));
}
