/* Random graphs of waits, judged by a slow and obvious search for the threads that can go on. */
#include <stdio.h>

#include "analysis/analysis.h"

enum { PROCESSES = 4, THREADS = 2, ALL = PROCESSES * THREADS, ROUNDS = 20000 };

struct waits {
    unsigned wakers[ALL]; /* a bit for each thread that could end the wait; 0 if there is no wait */
};

static unsigned random_below(unsigned bound)
{
    static uint64_t state;
    state = hash_integer(state, 1);
    return (unsigned)(state % bound);
}

static unsigned index_of(struct thread_ref ref)
{
    return ref.process * THREADS + ref.thread;
}

static unsigned add_random_wait(struct snapshot *snapshot, unsigned waiter)
{
    const unsigned kind = random_below(8), other = random_below(ALL);
    struct thread *thread = &snapshot->processes[waiter / THREADS].threads[waiter % THREADS];
    struct wait *wait = &thread->wait;
    thread->asleep_ms = random_below(3000);
    if (kind == 0)
        return 0;
    *wait = (struct wait){
        .in_call = true, .confirmed = true, .call = syscall_by_name(kind < 5 ? "futex" : "read")};
    if (kind < 5) {
        wait->lock = (struct lock){.kind = {.use = LOCK_HELD, .records_holder = true},
                                   .address = waiter,
                                   .holder = HOLDER_THREAD,
                                   .owner = 1 + (int32_t)other,
                                   .shared = true};
        return 1U << other;
    }
    wait->object = text_copy("pipe:");
    wait->channel = (struct channel){.kind = CHANNEL_PIPE, .inode = 100 + waiter};
    wait_add_own_endpoint(wait);
    unsigned wakers = 0;
    bool only_itself = true;
    for (unsigned left = 1 + random_below(2); left > 0; left--) {
        const unsigned peer = random_below(PROCESSES);
        struct process *holder = &snapshot->processes[peer];
        *PUSH(holder->channels, holder->channel_count) = endpoint_other_end(wait->endpoints);
        wakers |= ((1U << THREADS) - 1) << peer * THREADS;
        only_itself &= peer == waiter / THREADS;
    }
    return only_itself ? 0 : wakers;
}

static bool verdict_is_right(const struct snapshot *snapshot, const struct waits *waits)
{
    unsigned free_threads = 0, listed = 0;
    for (unsigned step = 0; step < ALL * ALL; step++)
        if (!waits->wakers[step % ALL] || (waits->wakers[step % ALL] & free_threads))
            free_threads |= 1U << step % ALL;
    for (size_t i = 0; i < snapshot->finding_count; i++) {
        const struct finding *finding = &snapshot->findings[i];
        for (size_t j = 0; finding->kind == FINDING_DEADLOCK && j < finding->cause_count; j++) {
            const unsigned waiter = index_of(finding->causes[j]);
            if (!(waits->wakers[waiter] >>
                      index_of(finding->causes[(j + 1) % finding->cause_count]) &
                  1))
                return false;
            listed += 1U << waiter;
        }
        for (size_t j = 0; j < finding->waiter_count; j++)
            listed +=
                (unsigned)snapshot_thread(snapshot, finding->waiters[j])->diagnosis.behind_deadlock
                << index_of(finding->waiters[j]);
    }
    return listed == (~free_threads & ((1U << ALL) - 1));
}

int main(void)
{
    size_t deadlocks = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct snapshot snapshot = {0};
        *PUSH(snapshot.hosts, snapshot.host_count) = (struct host){0};
        for (int i = 0; i < PROCESSES; i++) {
            struct process *process = PUSH(snapshot.processes, snapshot.process_count);
            for (int j = 0; j < THREADS; j++)
                PUSH(process->threads, process->thread_count)->tid = 1 + i * THREADS + j;
        }
        struct waits waits;
        for (unsigned i = 0; i < ALL; i++)
            waits.wakers[i] = add_random_wait(&snapshot, i);
        analysis_run(&snapshot);
        const bool right = verdict_is_right(&snapshot, &waits);
        deadlocks += snapshot.finding_count && snapshot.findings->kind == FINDING_DEADLOCK;
        snapshot_deinit(&snapshot);
        if (!right) {
            fprintf(stderr, "wrong verdict in round %d\n", round);
            return 1;
        }
    }
    return deadlocks < ROUNDS / 10;
}
