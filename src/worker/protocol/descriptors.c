#include "worker/protocol/descriptors.h"

#include <sys/socket.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(MOST_PASSED_DESCRIPTORS * sizeof(int))];
};

bool descriptors_send(int socket, struct span value, const int *fds, size_t count)
{
    const socklen_t size = (socklen_t)(count * sizeof *fds);
    union control control = {.room = {0}};
    control.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(size), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), fds, size);
    struct iovec body = {(uint8_t *)value.data, value.size};
    const struct msghdr message = {.msg_iov = &body,
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = count ? CMSG_SPACE(size) : 0};
    return sendmsg(socket, &message, MSG_NOSIGNAL) == (ssize_t)value.size;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the kernel writes through the iovec.
bool descriptors_receive(int socket, uint8_t *value, size_t size, int *fds, size_t count)
{
    union control control = {.room = {0}};
    struct iovec body = {value, size};
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    const bool whole = recvmsg(socket, &message, MSG_CMSG_CLOEXEC) == (ssize_t)size;
    for (size_t i = 0; i < count; i++) {
        fds[i] = -1;
        if (control.header.cmsg_len >= CMSG_LEN((i + 1) * sizeof *fds))
            memcpy(&fds[i], CMSG_DATA(&control.header) + i * sizeof *fds, sizeof *fds);
    }
    return whole;
}

bool opened_file_send(int socket, const struct opened_file *opened)
{
    return descriptors_send(socket, (struct span){(const uint8_t *)opened, sizeof *opened},
                            &opened->fd, opened->fd >= 0);
}

bool opened_file_receive(int socket, struct opened_file *opened)
{
    return descriptors_receive(socket, (uint8_t *)opened, sizeof *opened, &opened->fd, 1);
}
