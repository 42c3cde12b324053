#include "output/text.h"

#include "analysis/activity.h"
#include "analysis/groups.h"
#include "output/process_words.h"

enum { CAUSES_LISTED = 3, WAITERS_LISTED = 2, FINDINGS_REPEATED = 12 };

static int compare_crowds(const void *a, const void *b)
{
    const struct group *left = a, *right = b;
    return left->member_count != right->member_count
               ? compare_u64(right->member_count, left->member_count)
               : compare_u64(left->arrival, right->arrival);
}

static bool is_runtimes_own(struct printer *printer, const struct actor *actor)
{
    backtrace_fill_actor(&printer->backtrace, printer->snapshot, actor);
    return actor_is_internal(actor, &printer->backtrace);
}

/* A crowd is the threads, or the tasks, of one process that are at one place in its code. The
 * largest comes first. A runtime's own threads are only counted, unless there are no others. */
static struct groups gather(struct printer *printer, const struct actor *actors, size_t count,
                            struct headcount *left_out)
{
    struct groups crowds = {0};
    bool any_of_program = false;
    for (size_t i = 0; !any_of_program && i < count; i++)
        any_of_program = !is_runtimes_own(printer, &actors[i]);
    for (size_t i = 0; i < count; i++) {
        if (any_of_program && is_runtimes_own(printer, &actors[i])) {
            headcount_add(left_out, &actors[i], 1);
            continue;
        }
        const struct named_frame *own = printer_own_frame(printer, &actors[i]);
        AUTO_BUFFER struct buffer key = {0};
        buffer_add_varint(&key, actors[i].ref.process);
        buffer_add_varint(&key, actors[i].task != NULL);
        buffer_add_varint(&key, (uint64_t)actors[i].wait->number);
        if (own)
            named_frame_add_key(&key, own);
        struct group *crowd = groups_at(&crowds, &key);
        *PUSH(crowd->members, crowd->member_count) = actors[i];
    }
    SORT(crowds.items, crowds.count, compare_crowds);
    return crowds;
}

static bool wants_same_lock(const struct actor *a, const struct actor *b)
{
    if (wait_is_for_file_lock(a->wait))
        return wait_is_for_file_lock(b->wait) && a->wait->channel.inode == b->wait->channel.inode;
    const struct lock *lock = &a->wait->lock, *other = &b->wait->lock;
    return lock_has_holder(&a->diagnosis->lock) &&
           (lock->shared_key ? lock->shared_key == other->shared_key
                             : a->process == b->process && lock->address == other->address);
}

/* Returns one who waits for a lock that the cause itself holds, or NULL. */
static const struct actor *lock_witness(const struct finding *finding)
{
    const struct actor *witness = &finding->witness;
    return witness->wait && wants_same_lock(witness, witness) ? witness : NULL;
}

static bool all_want_lock_of_cause(const struct group *crowd, const struct finding *finding)
{
    bool all = lock_witness(finding);
    for (size_t i = 0; all && i < crowd->member_count; i++)
        all = wants_same_lock(&crowd->members[i], &finding->witness);
    return all;
}

void text_members(struct printer *printer, struct actor *actors, size_t count, bool with_command)
{
    if (!actor_is_whole_process(actors)) {
        text_actor_ids(printer, actors, count);
        print(printer, " of ");
    }
    if (!with_command) {
        text_process_label(printer, "process ", actors->process);
        return;
    }
    AUTO_BUFFER struct buffer process = {0};
    process_in_words(&process, printer->snapshot, actors->process);
    escape_for_terminal(&printer->out, buffer_text(&process));
}

static void print_crowd(struct printer *printer, const struct group *crowd,
                        const struct finding *finding, bool are_causes)
{
    const struct actor first = *crowd->members;
    const bool headline_lacks_process =
        finding->kind == FINDING_UNINTERRUPTIBLE && finding->cause_count > 1;
    const bool elsewhere = first.process != finding->causes->process;
    print(printer, are_causes ? NOTE : NOTE "waiting: ");
    if (elsewhere || (are_causes && (finding->root == ROOT_CYCLE || headline_lacks_process)))
        text_members(printer, crowd->members, crowd->member_count,
                     elsewhere || headline_lacks_process);
    else
        text_actor_ids(printer, crowd->members, crowd->member_count);
    text_own_place(printer, &first, ", in ", "");
    print(printer, "\n");
    /* The lock or the server that they want has been named, so they need no line on their wait. */
    if (are_causes || (!finding->connection && !all_want_lock_of_cause(crowd, finding)))
        text_activity_lines(printer, crowd->members, crowd->member_count, NOTE NOTE);
}

static void print_crowds(struct printer *printer, const struct finding *finding, bool are_causes)
{
    struct headcount others = {0}, of_runtime = {0};
    struct groups crowds =
        gather(printer, are_causes ? finding->causes : finding->waiters,
               are_causes ? finding->cause_count : finding->waiter_count, &of_runtime);
    /* Counting a single crowd would save next to nothing. */
    const size_t most = are_causes ? CAUSES_LISTED : WAITERS_LISTED;
    for (size_t i = 0; i < crowds.count; i++) {
        if (i < most || crowds.count == most + 1)
            print_crowd(printer, &crowds.items[i], finding, are_causes);
        else
            headcount_add(&others, crowds.items[i].members, crowds.items[i].member_count);
    }
    groups_deinit(&crowds);
    const char *lead = are_causes ? NOTE "and " : NOTE "waiting: ";
    if (others.threads || others.tasks)
        text_headcount(printer, lead, &others, "more ", "\n");
    if (of_runtime.threads || of_runtime.tasks)
        text_headcount(printer, lead, &of_runtime, "", " of the runtime\n");
}

/* Adds "it holds mutex cache_lock", if the cause holds a lock that is wanted. */
static bool add_held_lock(struct buffer *line, const struct finding *finding)
{
    if (!lock_witness(finding))
        return false;
    AUTO_BUFFER struct buffer lock = {0};
    awaited_in_words(&lock, &finding->witness);
    buffer_add_text(line, finding->witness.diagnosis->owner_is_claimed ? NOTE "it likely holds "
                                                                       : NOTE "it holds ");
    escape_for_terminal(line, buffer_text(&lock));
    return true;
}

static void print_sole_cause(struct printer *printer, const struct finding *finding)
{
    AUTO_BUFFER struct buffer lead = {0};
    buffer_add_text(&lead, add_held_lock(&lead, finding) ? ", and is " : NOTE "it is ");
    text_activity_lines(printer, finding->causes, 1, buffer_text(&lead));
    text_own_place(printer, finding->causes, NOTE "in ", "\n");
}

static void print_kernel_functions(struct printer *printer, const char *stack)
{
    enum { FUNCTIONS_LISTED = 4 };
    AUTO_FREE char *copy = text_copy(stack);
    char *rest = copy;
    for (size_t i = 0; i < FUNCTIONS_LISTED && rest && *rest; i++) {
        char *line = strsep(&rest, "\n");
        print(printer, i ? " < " : NOTE "in the kernel: ");
        escape_for_terminal(&printer->out, strsep(&line, "+"));
    }
    print(printer, "\n");
}

static void print_headline(struct printer *printer, const struct finding *finding,
                           const char *indent)
{
    AUTO_FREE char *summary = finding_summary(printer->snapshot, finding);
    AUTO_FREE char *line = text_format("%s: %s", finding_label(finding), summary);
    text_line(printer, indent, ALARM, line);
}

static void print_finding(struct printer *printer, const struct finding *finding)
{
    const struct thread *cause = finding->causes->thread;
    print_headline(printer, finding, "");
    if (finding->cause_count == 1 &&
        (finding->root == ROOT_THREADS || finding->root == ROOT_SIGNAL_HANDLER)) {
        print_sole_cause(printer, finding);
    } else {
        if (add_held_lock(&printer->out, finding))
            print(printer, "\n");
        print_crowds(printer, finding, true);
    }
    if (finding->kind == FINDING_UNINTERRUPTIBLE && cause->kernel_stack)
        print_kernel_functions(printer, cause->kernel_stack);
    AUTO_FREE char *unknowns = finding_unknowns(finding);
    text_line(printer, finding->root == ROOT_UNSEEN ? NOTE : NOTE "not proven: ", PLAIN, unknowns);
    print_crowds(printer, finding, false);
    if (actor_leads_outside(printer->snapshot, finding->causes))
        print(printer, NOTE FOLLOW_HINT "\n");
    print(printer, "\n");
}

void text_findings(struct printer *printer)
{
    for (size_t i = 0; i < printer->snapshot->finding_count && printer_make_room(printer); i++) {
        const struct finding *finding = &printer->snapshot->findings[i];
        (finding->kind == FINDING_DEADLOCK ? text_deadlock : print_finding)(printer, finding);
    }
}

void text_findings_again(struct printer *printer)
{
    const size_t count = printer->snapshot->finding_count;
    if (!count)
        return;
    print(printer, "Findings, in full at the top:\n");
    for (size_t i = 0; i < min_size(count, FINDINGS_REPEATED); i++)
        print_headline(printer, &printer->snapshot->findings[i], NOTE);
    if (count > FINDINGS_REPEATED)
        buffer_format(&printer->out, NOTE "and %zu more\n", count - FINDINGS_REPEATED);
}
