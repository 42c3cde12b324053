#include "worker/child/remote_opener.h"

#include <errno.h>
#include <sys/socket.h>

union descriptor_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static struct opened_file ask(struct opener *base, const struct open_request *request)
{
    const struct remote_opener *opener = CONTAINER_OF(base, struct remote_opener, opener);
    if (opener->socket < 0)
        return open_directly(request, opener->settings, opener->progress);
    struct opened_file opened;
    union descriptor_message control;
    struct iovec body = {&opened, sizeof opened};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (send(opener->socket, request, offsetof(struct open_request, path) + strlen(request->path),
             MSG_NOSIGNAL) < 0 ||
        recvmsg(opener->socket, &message, MSG_CMSG_CLOEXEC) != sizeof opened)
        _Exit(1); /* The parent starts a new pair. */
    opened.fd = -1;
    if (CMSG_FIRSTHDR(&message))
        memcpy(&opened.fd, CMSG_DATA(&control.header), sizeof opened.fd);
    return opened;
}

void remote_opener_init(struct remote_opener *opener, int socket,
                        const struct lookup_settings *settings, struct progress *progress)
{
    *opener = (struct remote_opener){{ask}, socket, settings, progress};
}

static bool answer(int socket, struct opened_file opened)
{
    union descriptor_message control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)),
                                                   .cmsg_level = SOL_SOCKET,
                                                   .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &opened.fd, sizeof opened.fd);
    struct iovec body = {&opened, sizeof opened};
    const struct msghdr message = {.msg_iov = &body,
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = opened.fd < 0 ? 0 : sizeof control};
    return sendmsg(socket, &message, MSG_NOSIGNAL) >= 0;
}

void remote_opener_serve(int socket, const struct lookup_settings *settings,
                         struct progress *progress)
{
    for (;;) {
        struct open_request request = {0};
        if (recv(socket, &request, offsetof(struct open_request, path) + sizeof request.path - 1,
                 0) <= 0 ||
            request.kind > OPEN_FETCH_DEBUG ||
            request.build_id.size > sizeof request.build_id.bytes)
            return;
        const struct opened_file opened = open_directly(&request, settings, progress);
        const bool answered = answer(socket, opened);
        close_at_scope_end(&opened.fd);
        if (!answered)
            return;
    }
}
