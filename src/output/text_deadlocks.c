#include "output/text.h"

/* A command line is not repeated for the next member of the same process. */
static void print_member(struct printer *printer, const struct finding *deadlock, size_t index)
{
    struct actor member = deadlock->causes[index];
    print(printer, NOTE);
    text_members(printer, &member, 1,
                 !index || deadlock->causes[index - 1].process != member.process);
    print(printer, "\n");
    text_activity_lines(printer, &member, 1, NOTE NOTE);
    text_own_place(printer, &member, NOTE NOTE "in ", "\n");
}

static void print_waiters(struct printer *printer, const struct finding *deadlock, bool stuck)
{
    AUTO_FREE struct actor *chosen = NULL;
    size_t count = 0;
    for (size_t i = 0; i < deadlock->waiter_count; i++)
        if (deadlock->waiters[i].diagnosis->behind_deadlock == stuck)
            *PUSH(chosen, count) = deadlock->waiters[i];
    if (!count)
        return;
    struct headcount all = {0};
    headcount_add(&all, chosen, count);
    text_headcount(
        printer,
        stuck ? "Stuck behind it: " : "Waiting for it, though something else may end that: ", &all,
        "", "\n");
    /* The command lines of the cycle's own processes stand just above. */
    bool any_elsewhere = false;
    for (size_t i = 0; i < count; i++)
        any_elsewhere |= chosen[i].process != deadlock->causes->process;
    text_actor_list(printer, chosen, count, any_elsewhere);
}

void text_deadlock(struct printer *printer, const struct finding *deadlock)
{
    AUTO_BUFFER struct buffer headline = {0};
    buffer_add_text(&headline, "Deadlock: ");
    cycle_in_words(&headline, deadlock);
    text_line(printer, "", ALARM, buffer_text(&headline));
    bool examined = true, only_locks = true;
    for (size_t i = 0; i < deadlock->cause_count && printer_make_room(printer); i++) {
        const struct wait *wait = deadlock->causes[i].wait;
        print_member(printer, deadlock, i);
        only_locks &= !wait_is_for_process(wait);
        examined &= !wait_is_for_process(wait) || wait->examined;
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
