#include "analysis/locks.h"

#include "analysis/history.h"

void lock_want_symbol(struct snapshot *snapshot, const struct process *process,
                      const struct lock *lock)
{
    const struct module *module = process_module_at(process, lock->address);
    if (module)
        file_want_symbol(snapshot->files[module->file],
                         (lock->address - module->base) | SYMBOL_IS_DATA);
}

static char *symbol_of(const struct snapshot *snapshot, const struct process *process,
                       const struct lock *lock)
{
    const struct module *module = process_module_at(process, lock->address);
    const struct symbol *symbol = module
                                      ? file_symbol(snapshot->files[module->file],
                                                    (lock->address - module->base) | SYMBOL_IS_DATA)
                                      : NULL;
    return symbol && symbol->place_count ? text_copy(symbol->places->function) : NULL;
}

static enum owner_status judge_owner(const struct process *process, struct thread_ref ref,
                                     const struct thread_ref *owner)
{
    const struct thread *thread = &process->threads[ref.thread];
    const struct lock *lock = &thread->wait.lock;
    /* Without a second look, the owner may have changed, or started after the threads were listed.
     */
    const bool of_one_moment = thread->wait.confirmed || thread_has(thread, GIVES_WHOLE_PROCESS);
    const enum owner_status doubtful =
        lock->kind.records_holder ? OWNER_CHANGING : OWNER_NOT_RECORDED;
    if (!owner && lock->guessed)
        return doubtful;
    if (!owner)
        return of_one_moment && !lock->shared && process->status == PROCESS_OK ? OWNER_EXITED
                                                                               : OWNER_NOT_DUMPED;
    if (owner->process != ref.process)
        return lock->shared ? OWNER_FOUND : OWNER_BEFORE_FORK;
    /* A thread that took the lock just after it was seen waiting would seem to wait for itself. */
    return owner->thread == ref.thread && !of_one_moment ? doubtful : OWNER_FOUND;
}

void lock_diagnose(const struct snapshot_index *known, struct thread_ref ref)
{
    static const enum owner_status statuses[HOLDER_COUNT] = {[HOLDER_NOT_RECORDED] =
                                                                 OWNER_NOT_RECORDED,
                                                             [HOLDER_READERS] = OWNER_READERS,
                                                             [HOLDER_CHANGING] = OWNER_CHANGING};
    const struct process *process = &known->snapshot->processes[ref.process];
    struct thread *thread = &process->threads[ref.thread];
    const struct lock *lock = &thread->wait.lock;
    struct diagnosis *diagnosis = &thread->diagnosis;
    const struct thread_ref *owner =
        lock->owner ? snapshot_index_find_thread(known, ref.process, lock->owner) : NULL;
    const bool mistaken = lock->otherwise.use &&
                          (!owner || owner->process != ref.process || owner->thread == ref.thread);

    diagnosis->lock = mistaken ? lock->otherwise : lock->kind;
    diagnosis->lock_symbol = symbol_of(known->snapshot, process, lock);
    if (!history_is_current(known->snapshot, process, thread))
        return;
    if (mistaken || lock->holder != HOLDER_THREAD) {
        diagnosis->owner_status = mistaken ? OWNER_NOT_RECORDED : statuses[lock->holder];
        return;
    }
    diagnosis->owner_status = judge_owner(process, ref, owner);
    if (owner && diagnosis->owner_status >= OWNER_FOUND) {
        diagnosis->owner = *owner;
        diagnosis->owner_tid = snapshot_thread(known->snapshot, *owner)->tid;
    } else if (diagnosis->owner_status >= OWNER_FOUND) {
        diagnosis->owner_tid = lock->owner;
    }
}
