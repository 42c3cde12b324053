/* Random graphs of waits, judged by a slow and obvious search for the threads that can go on. */
#include <stdio.h>

#include "analysis/deadlocks.h"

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

static struct thread_ref ref_of(unsigned index)
{
    return (struct thread_ref){index / THREADS, index % THREADS};
}

static unsigned index_of(struct thread_ref ref)
{
    return ref.process * THREADS + ref.thread;
}

static unsigned add_random_wait(struct wait_graph *graph, struct thread_ref waiter)
{
    const unsigned kind = random_below(8), other = random_below(ALL);
    if (kind == 0)
        return 0;
    if (kind < 5) {
        wait_graph_add_owner(graph, waiter, ref_of(other));
        return 1U << other;
    }
    unsigned wakers = 0;
    bool only_itself = true;
    for (unsigned left = 1 + random_below(2); left > 0; left--) {
        const unsigned peer = random_below(PROCESSES);
        wait_graph_add_peer(graph, waiter, peer);
        wakers |= ((1U << THREADS) - 1) << peer * THREADS;
        only_itself &= peer == waiter.process;
    }
    return only_itself ? 0 : wakers;
}

static bool verdict_is_right(const struct snapshot *snapshot, const struct waits *waits)
{
    unsigned free_threads = 0, listed = 0;
    for (unsigned step = 0; step < ALL * ALL; step++)
        if (!waits->wakers[step % ALL] || (waits->wakers[step % ALL] & free_threads))
            free_threads |= 1U << step % ALL;
    for (size_t i = 0; i < snapshot->deadlock_count; i++) {
        const struct deadlock *deadlock = &snapshot->deadlocks[i];
        for (size_t j = 0; j < deadlock->length; j++) {
            const unsigned waiter = index_of(deadlock->cycle[j]);
            if (!(waits->wakers[waiter] >> index_of(deadlock->cycle[(j + 1) % deadlock->length]) &
                  1))
                return false;
            listed += 1U << waiter;
        }
        for (size_t j = 0; j < deadlock->behind_count; j++)
            listed += 1U << index_of(deadlock->behind[j]);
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
        struct snapshot_index known;
        struct wait_graph graph;
        struct waits waits;
        snapshot_index_init(&known, &snapshot);
        wait_graph_init(&graph, &known);
        for (unsigned i = 0; i < ALL; i++)
            waits.wakers[i] = add_random_wait(&graph, ref_of(i));
        wait_graph_find_deadlocks(&graph);
        const bool right = verdict_is_right(&snapshot, &waits);
        deadlocks += snapshot.deadlock_count;
        wait_graph_deinit(&graph);
        snapshot_index_deinit(&known);
        snapshot_deinit(&snapshot);
        if (!right) {
            fprintf(stderr, "wrong verdict in round %d\n", round);
            return 1;
        }
    }
    return deadlocks < ROUNDS / 10;
}
