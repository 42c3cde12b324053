/* Starts a thread on another CPU than the caller's. The scheduler of a virtual machine often queues
 * a new one behind its creator while another CPU is idle. It may move freely afterwards. */
#ifndef USTACK_BASE_PLACEMENT_H
#define USTACK_BASE_PLACEMENT_H

#include <pthread.h>

void place_thread_elsewhere(pthread_t thread);

#endif
