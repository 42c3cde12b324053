/* Which capabilities are in force, and where. */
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

bool privilege_has(cap_value_t capability);
/* Whether this process can open files that privilege_drop_all() would put out of its reach. */
bool privilege_opens_more(void);
/* Gives up every capability and the means to regain one; exits if it cannot. With `become_nobody`,
 * root also becomes the user nobody, so that it loses an owner's access to root's files. */
void privilege_drop_all(bool become_nobody);

#endif
