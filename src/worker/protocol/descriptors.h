/* Passes descriptors over a unix socket, together with one small value of a fixed size. */
#ifndef USTACK_WORKER_PROTOCOL_DESCRIPTORS_H
#define USTACK_WORKER_PROTOCOL_DESCRIPTORS_H

#include "object/opener.h"

enum { MOST_PASSED_DESCRIPTORS = 2 };

/* The caller keeps its own descriptors. False if the value was not sent whole. */
bool descriptors_send(int socket, struct span value, const int *fds, size_t count);
/* Waits for exactly `size` bytes. The caller owns the descriptors; one that did not come is -1. */
bool descriptors_receive(int socket, uint8_t *value, size_t size, int *fds, size_t count);

/* The same for the answer to a request for a file, which has a descriptor only on success. */
bool opened_file_send(int socket, const struct opened_file *opened);
bool opened_file_receive(int socket, struct opened_file *opened);

#endif
