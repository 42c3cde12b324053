/* Passes the signals that ustack gets on to the command of --after, unless that got them too.
 *
 * Nothing in a signal says whether it went to one process or to a whole process group or cgroup. So
 * a child that does nothing else, the witness, stays beside us, and tells whether it got the same.
 * If there is no witness, every signal is passed on. */
#ifndef USTACK_COMMANDS_RELAY_H
#define USTACK_COMMANDS_RELAY_H

#include <sys/types.h>

/* Call this with all signals blocked. It installs the handlers. `words` is the command's part of
 * our own arguments. Returns the pid of the witness, or -1. */
pid_t relay_start(pid_t command, char *const *words);
/* Tells that this child was reaped, so that its pid is never signalled again. */
void relay_forget(pid_t child);
/* Ends the witness and reaps it. */
void relay_stop(void);

#endif
