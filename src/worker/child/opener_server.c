#include "worker/child/opener_server.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "worker/protocol/descriptors.h"
#include "worker/protocol/messages.h"

struct grants {
    struct file_grant *list;
    size_t count;
    struct table by_file;
};

/* A grant replaces an earlier one for the same file. */
static bool receive_grants(int parent, struct grants *grants)
{
    AUTO_BUFFER struct buffer message = {0};
    if (!message_read(parent, &message))
        return false;
    struct file_grant grant;
    for (size_t at = 0; at + sizeof grant <= message.size; at += sizeof grant) {
        memcpy(&grant, message.data + at, sizeof grant);
        const size_t known = table_find(&grants->by_file, grant.file);
        if (known < grants->count) {
            grants->list[known] = grant;
            continue;
        }
        table_add(&grants->by_file, grant.file, grants->count);
        *PUSH(grants->list, grants->count) = grant;
    }
    return true;
}

static bool answer(int worker, const struct grants *grants, const struct lookup_settings *settings,
                   struct progress *progress)
{
    /* The last byte of the path stays zero, whatever the worker sends. */
    const size_t longest = offsetof(struct open_request, path) + PATH_MAX - 1;
    struct open_request request = {0};
    if (recv(worker, &request, longest, 0) <= 0)
        return false;
    const size_t index = table_find(&grants->by_file, request.file);
    const struct opened_file opened =
        index >= grants->count ? (struct opened_file){.fd = -1, .error = EPERM}
                               : open_directly(&request, &grants->list[index], settings, progress);
    const bool answered = opened_file_send(worker, &opened);
    close_at_scope_end(&opened.fd);
    return answered;
}

void opener_serve(int worker, int parent, const struct lookup_settings *settings,
                  struct progress *progress)
{
    struct grants grants = {0};
    struct pollfd events[] = {{.fd = worker, .events = POLLIN}, {.fd = parent, .events = POLLIN}};
    /* The parent sends a job's grants before the job. So if no grant is waiting after a request has
     * come, all that it may rest on have been read. poll() looks at the parent last for that. */
    while (poll(events, COUNT_OF(events), -1) > 0 &&
           (events[1].revents ? receive_grants(parent, &grants)
                              : answer(worker, &grants, settings, progress)))
        continue;
}
