/* Which capabilities are in force, and where. Capabilities belong to a thread, so a change of
 * them reaches only the calling one and the threads and children that it starts afterwards. If a
 * change fails, the process complains and exits with status 1. */
#ifndef USTACK_BASE_PRIVILEGE_H
#define USTACK_BASE_PRIVILEGE_H

#include <stdbool.h>
#include <sys/capability.h>

/* Call first. In an install with file capabilities or setuid, becomes the calling user again and
 * keeps only what reading stacks needs, switched off. */
void privilege_init(void);
/* Gives up such an install's capabilities for good. */
void privilege_renounce_install(void);
/* Switches such an install's capabilities on, for the calling thread alone. */
void privilege_raise(void);

/* Tells whether the capability is switched on in the calling thread. */
bool privilege_has(cap_value_t capability);
/* Gives up every capability and the means to regain one; exits if it cannot. No process without
 * CAP_SYS_PTRACE can trace or read the caller afterwards. Root also becomes a user that no other
 * program has, so that it loses an owner's access to root's files, and shares no signals. */
void privilege_drop_all(void);

#endif
