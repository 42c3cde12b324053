#include "output/text.h"

#include "analysis/own_code.h"

static void print_member(struct printer *printer, struct thread_ref ref)
{
    const struct thread *thread = snapshot_thread(printer->snapshot, ref);
    print(printer, NOTE);
    text_thread_label(printer, thread);
    print(printer, " of process ");
    text_process_label(printer, &printer->snapshot->processes[ref.process]);
    print(printer, "\n" NOTE NOTE);
    text_activity(&printer->out, printer->snapshot, ref);
    print(printer, "\n");
    const struct named_frame *own = own_code_frame(printer_backtrace(printer, ref));
    if (own) {
        print(printer, NOTE NOTE "in ");
        text_frame_place(printer, own);
        print(printer, "\n");
    }
}

static void print_deadlock(struct printer *printer, const struct deadlock *deadlock)
{
    text_color(printer, ALARM);
    if (deadlock->length == 1)
        print(printer, "Deadlock: a thread waits for itself");
    else
        buffer_format(&printer->out, "Deadlock: %zu threads wait for each other", deadlock->length);
    text_color(printer, PLAIN);
    print(printer, "\n");
    bool only_locks = true;
    for (size_t i = 0; i < deadlock->length && printer_make_room(printer); i++) {
        print_member(printer, deadlock->cycle[i]);
        only_locks &= snapshot_thread(printer->snapshot, deadlock->cycle[i])->diagnosis.lock !=
                      LOCK_UNEXAMINED;
    }
    if (!only_locks)
        print(printer, NOTE "a signal, a socket's timeout or a process that was not dumped could "
                            "still end it\n");
    if (deadlock->behind_count) {
        print(printer, "Stuck behind it: ");
        text_count(printer, deadlock->behind_count, "thread\n", "threads\n");
        text_thread_list(printer, deadlock->behind, deadlock->behind_count);
    }
    print(printer, "\n");
}

void text_deadlocks(struct printer *printer)
{
    for (size_t i = 0; i < printer->snapshot->deadlock_count; i++)
        print_deadlock(printer, &printer->snapshot->deadlocks[i]);
}
