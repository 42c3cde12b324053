#include "output/text.h"

static void print_member(struct printer *printer, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(printer->snapshot, ref);
    print(printer, NOTE);
    text_thread_label(printer, thread->tid, thread_given_name(thread));
    text_process_label(printer, " of process ", &printer->snapshot->processes[ref.process]);
    print(printer, "\n");
    text_activity_line(printer, ref, NOTE NOTE);
    text_own_place(printer, ref, NOTE NOTE "in ", "\n");
}

static void print_waiters(struct printer *printer, const struct finding *deadlock, bool stuck)
{
    AUTO_FREE struct thread_ref *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < deadlock->waiter_count; i++)
        if (snapshot_thread(printer->snapshot, deadlock->waiters[i])->diagnosis.behind_deadlock ==
            stuck)
            *PUSH(chosen, count) = deadlock->waiters[i];
    if (!count)
        return;
    text_count(printer,
               stuck ? "Stuck behind it: " : "Waiting for it, though something else may end that: ",
               count, "thread\n", "threads\n");
    text_thread_list(printer, chosen, count, false);
}

void text_deadlock(struct printer *printer, const struct finding *deadlock)
{
    AUTO_FREE char *several =
        text_format("Deadlock: %zu threads wait for each other", deadlock->cause_count);
    text_line(printer, "", ALARM,
              deadlock->cause_count == 1 ? "Deadlock: a thread waits for itself" : several);
    bool examined = true, only_locks = true;
    for (size_t i = 0; i < deadlock->cause_count && printer_make_room(printer); i++) {
        const struct thread *thread = snapshot_thread(printer->snapshot, deadlock->causes[i]);
        print_member(printer, deadlock->causes[i]);
        only_locks &= thread->diagnosis.lock.use != LOCK_UNEXAMINED;
        examined &= thread->diagnosis.lock.use != LOCK_UNEXAMINED || thread->wait.examined;
    }
    /* Unlike a lock, a pipe or a socket may also be held outside our PID namespace, where we
     * cannot see. And a file from release 1.0 does not say whether a socket had a timeout. */
    if (!only_locks)
        buffer_format(&printer->out,
                      NOTE "a signal%s or a process that was not dumped could still end it\n",
                      examined ? "" : ", a socket's timeout");
    print_waiters(printer, deadlock, true);
    print_waiters(printer, deadlock, false);
    print(printer, "\n");
}
