/* What the rest of ustack asks of C libraries and language runtimes, without naming any. Each
 * call goes to the hooks (runtime/hooks.h) of the runtimes that runtime/table.h lists. */
#ifndef USTACK_RUNTIME_RUNTIME_H
#define USTACK_RUNTIME_RUNTIME_H

#include "runtime/hooks.h"

/* These pass each call on to the runtime that claims the file. */
extern const struct naming_hooks runtime_naming;
extern const struct unwind_hooks runtime_unwinding;

/* These ask every runtime in turn. */
void runtime_inspect(struct unwinder_state *unwinder, struct process *process,
                     struct page_supply *supply);
bool runtime_generates_code(const struct file *file);
const char *runtime_explain_unnamed_code(const struct file *file);
/* A futex that no runtime knows is a LOCK_WORD. */
struct lock runtime_identify_lock(const struct examination *examination);
/* Labels every file and every place that has no labels yet. Call it once the frames have their
 * names, and before the analysis. An earlier call labels the files and the runtimes' frames. */
void runtime_label_origins(struct snapshot *snapshot);

#endif
