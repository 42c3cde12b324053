/* Where Go's stacks begin, and how its runtime moves between them. These are its unwind_hooks. */
#ifndef USTACK_RUNTIME_GO_UNWIND_H
#define USTACK_RUNTIME_GO_UNWIND_H

#include "unwind/site.h"

enum site_role go_site_role(const struct module_rules *rules, const struct site *site);
enum step_status go_step_across_stacks(struct walk *walk, const struct cursor *from,
                                       const struct position *position, struct cursor *to);
void go_restore_frame_pointer(struct walk *walk, const struct cursor *from,
                              const struct position *position, struct cursor *to);

#endif
