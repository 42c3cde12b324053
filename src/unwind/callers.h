/* Lists every call to a function that only its own module can reach. On AArch64 a peek lacks the
 * link register, and this narrows down where a leaf function returns to. */
#ifndef USTACK_UNWIND_CALLERS_H
#define USTACK_UNWIND_CALLERS_H

#include "unwind/site.h"

/* Returns the return addresses of those calls, as addresses in the file. The site owns the list,
 * and making it reads the whole segment of code. It is empty on other CPUs, and if it might be
 * incomplete: the function is exported, or something jumps to it. Calls through a pointer are
 * never listed. */
const struct call_list *site_callers(struct module_rules *rules, struct site *site);

#endif
