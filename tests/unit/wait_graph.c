/* The wait graph: random graphs, judged by a slow and obvious search for those who can go on, and
 * the reports of findings that have tasks in them. */
#include <sys/mman.h>
#include <unistd.h>

#include "expect.h"

#include "analysis/analysis.h"
#include "base/io.h"
#include "formats/snapshot_file.h"
#include "output/report.h"
#include "runtime/kit/claims.h"

#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_deinit)))

/* Each process has its threads and then its tasks. Number N has the tid or the task id N + 1. */
enum { PROCESSES = 4, THREADS = 2, TASKS = 2, EACH = THREADS + TASKS, ALL = PROCESSES * EACH };
enum { ROUNDS = 20000 };

static unsigned random_below(unsigned bound)
{
    return (unsigned)(next_random() % bound);
}

static void add_task(struct process *process, uint64_t id, const char *function, const char *state)
{
    struct task_group group = {.runtime = "toy", .noun = "fiber", .state = text_copy(state)};
    *PUSH(group.stack.frames, group.stack.count) =
        (struct frame){.method = METHOD_RUNTIME, .named_by_runtime = true};
    PUSH(group.stack.places, group.stack.place_count)->place =
        (struct place){.function = text_copy(function),
                       .source = text_copy("a.toy"),
                       .line = 3,
                       .origin = ORIGIN_OWN,
                       .runtime = "toy"};
    PUSH(group.members, group.member_count)->id = id;
    tasks_add(&process->tasks, &group);
}

static struct snapshot with_processes(unsigned count)
{
    struct snapshot snapshot = {0};
    *PUSH(snapshot.hosts, snapshot.host_count) = (struct host){0};
    for (unsigned i = 0; i < count; i++) {
        struct process *process = PUSH(snapshot.processes, snapshot.process_count);
        *process = (struct process){.pid = (int32_t)(1 + i * EACH), .name = "toy"};
        for (int32_t j = 0; j < THREADS; j++)
            *PUSH(process->threads, process->thread_count) =
                (struct thread){.tid = process->pid + j, .state = 'S', .sleep_known = true};
    }
    return snapshot;
}

static struct task_member *task_with_id(const struct process *process, uint64_t id)
{
    for (size_t i = 0; i < process->tasks.count; i++)
        for (size_t m = 0; m < process->tasks.groups[i].member_count; m++)
            if (process->tasks.groups[i].members[m].id == id)
                return &process->tasks.groups[i].members[m];
    abort();
}

static struct wait *wait_of_task(struct task_member *task, uint64_t waited_ms)
{
    task->waited_ms = waited_ms;
    task->wait = ALLOCATE(struct wait, 1);
    return task->wait;
}

/* The wait is in no system call. */
static void wait_for_lock(struct wait *wait, enum lock_holder holder, uint64_t owner)
{
    wait->confirmed = true;
    wait->lock = (struct lock){.kind = {.use = LOCK_HELD, .keyword = "gate", .name = "gate"},
                               .address = owner << 8,
                               .holder = holder,
                               .owner = holder == HOLDER_THREAD ? (int32_t)owner : 0,
                               .owner_task = holder == HOLDER_TASK ? owner : 0,
                               .shared = true};
}

static unsigned add_pipe_wait(struct snapshot *snapshot, struct wait *wait, unsigned waiter)
{
    *wait = (struct wait){.in_call = true,
                          .confirmed = true,
                          .call = syscall_by_name("read"),
                          .object = text_copy("pipe:"),
                          .channel = {.kind = CHANNEL_PIPE, .inode = 100 + waiter}};
    wait_add_own_endpoint(wait);
    unsigned wakers = 0;
    bool only_itself = true;
    for (unsigned left = 1 + random_below(2); left > 0; left--) {
        const unsigned peer = random_below(PROCESSES);
        struct process *holder = &snapshot->processes[peer];
        *PUSH(holder->channels, holder->channel_count) = endpoint_other_end(wait->endpoints);
        wakers |= ((1U << THREADS) - 1) << peer * EACH;
        only_itself &= peer == waiter / EACH;
    }
    return only_itself ? 0 : wakers;
}

/* Returns a bit for each one who could end the wait, or 0 if there is no wait. */
static unsigned add_random_wait(struct snapshot *snapshot, unsigned waiter)
{
    const unsigned kind = random_below(8), first = waiter - waiter % EACH;
    const struct process *process = &snapshot->processes[waiter / EACH];
    struct wait *wait;
    if (waiter % EACH < THREADS) {
        process->threads[waiter % EACH].asleep_ms = random_below(3000);
        wait = &process->threads[waiter % EACH].wait;
    } else {
        struct task_member *task = task_with_id(process, 1 + waiter);
        wait = wait_of_task(task, random_below(3000));
        task->tid = kind == 0 && random_below(2) ? process->pid : 0;
        if (task->tid)
            return 1U << first;
    }
    if (kind == 0)
        return 0;
    if (kind >= 6)
        return add_pipe_wait(snapshot, wait, waiter);
    const bool by_task = kind < 3;
    const unsigned owner = by_task ? first + THREADS + random_below(TASKS)
                                   : random_below(PROCESSES) * EACH + random_below(THREADS);
    wait_for_lock(wait, by_task ? HOLDER_TASK : HOLDER_THREAD, 1 + owner);
    wait->in_call = random_below(2);
    wait->call = wait->in_call ? syscall_by_name("futex") : NULL;
    return 1U << owner;
}

static unsigned number_of(const struct actor *actor)
{
    return (actor->thread ? (unsigned)actor->thread->tid : (unsigned)actor->task->id) - 1;
}

/* Returns how many tasks are in cycles. */
static size_t check_verdict(const struct snapshot *snapshot, const unsigned wakers[ALL])
{
    unsigned can_go_on = 0, listed = 0;
    size_t tasks = 0;
    for (unsigned step = 0; step < ALL * ALL; step++)
        if (!wakers[step % ALL] || (wakers[step % ALL] & can_go_on))
            can_go_on |= 1U << step % ALL;
    for (size_t i = 0; i < snapshot->finding_count; i++) {
        const struct finding *finding = &snapshot->findings[i];
        for (size_t j = 0; finding->kind == FINDING_DEADLOCK && j < finding->cause_count; j++) {
            const unsigned waiter = number_of(&finding->causes[j]);
            EXPECT(wakers[waiter] >> number_of(&finding->causes[(j + 1) % finding->cause_count]) &
                   1);
            listed += 1U << waiter;
            tasks += finding->causes[j].task != NULL;
        }
        for (size_t j = 0; j < finding->waiter_count; j++)
            if (finding->waiters[j].diagnosis->behind_deadlock)
                listed += 1U << number_of(&finding->waiters[j]);
    }
    EXPECT(listed == (~can_go_on & ((1U << ALL) - 1)));
    return tasks;
}

static void test_random_graphs(void)
{
    size_t tasks_in_cycles = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_SNAPSHOT struct snapshot snapshot = with_processes(PROCESSES);
        unsigned wakers[ALL];
        for (unsigned i = 0; i < ALL; i++) {
            if (i % EACH >= THREADS)
                add_task(&snapshot.processes[i / EACH], 1 + i, "work", "parked");
            wakers[i] = add_random_wait(&snapshot, i);
        }
        analysis_run(&snapshot);
        tasks_in_cycles += check_verdict(&snapshot, wakers);
    }
    EXPECT(tasks_in_cycles > ROUNDS / 10);
}

static struct buffer take_contents(int fd)
{
    struct buffer bytes = {0};
    EXPECT(lseek(fd, 0, SEEK_SET) == 0 && read_to_end(fd, &bytes, LIMIT_STREAM, NO_DEADLINE));
    close(fd);
    return bytes;
}

/* The report is of a saved copy, so that it also shows the waits to survive a file. */
static void expect_report(const struct snapshot *snapshot, enum format format, const char *wanted)
{
    int fd = memfd_create("snapshot", 0);
    EXPECT(snapshot_file_write(fd, snapshot));
    AUTO_BUFFER struct buffer file = take_contents(fd);
    AUTO_SNAPSHOT struct snapshot copy = {0};
    struct error error;
    EXPECT(snapshot_file_read(buffer_span(&file), &copy, &error));
    analysis_run(&copy);
    fd = memfd_create("report", 0);
    const struct report_settings settings = {.format = format, .max_frames = 9, .summary = true};
    EXPECT(report_write(fd, &copy, &settings));
    AUTO_BUFFER struct buffer report = take_contents(fd);
    if (!EXPECT(strstr(buffer_text(&report), wanted)))
        fprintf(stderr, "wanted:\n%s\ngot:\n%s\n", wanted, buffer_text(&report));
}

static void test_cycle_of_a_thread_and_tasks(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    struct process *process = snapshot.processes;
    add_task(process, 7, "pay", "gatewait");
    add_task(process, 8, "audit", "running");
    for (uint64_t id = 20; id < 23; id++) {
        add_task(process, id, "serve", "gatewait");
        wait_for_lock(wait_of_task(task_with_id(process, id), 0), HOLDER_TASK, 7);
    }
    wait_for_lock(&process->threads[0].wait, HOLDER_TASK, 7);
    wait_for_lock(wait_of_task(task_with_id(process, 7), 0), HOLDER_TASK, 8);
    task_with_id(process, 7)->name = text_copy("pay\nment");
    task_with_id(process, 8)->tid = 1;
    expect_report(&snapshot, FORMAT_GDB,
                  "Deadlock: 1 thread and 2 fibers wait for each other\n"
                  "    LWP 1 of process 1 \"toy\"\n"
                  "        sleeping, and waiting: gate at 0x700, held by fiber 7\n"
                  "    fiber 7 \"pay\\x0ament\" of process 1 \"toy\"\n"
                  "        in gatewait: gate at 0x800, held by fiber 8\n"
                  "        in pay () at a.toy:3\n"
                  "    fiber 8 of process 1 \"toy\"\n"
                  "        running on LWP 1\n"
                  "        in audit () at a.toy:3\n"
                  "Stuck behind it: 3 fibers\n"
                  "    process 1 \"toy\": fiber 20-22\n");
    expect_report(
        &snapshot, FORMAT_JSON,
        "\"pid\": 1, \"tid\": null, \"task\": 7, \"name\": \"pay\\u000ament\", \"wait\": "
        "{\"syscall\": null, "
        "\"number\": null, \"summary\": \"gate at 0x800, held by fiber 8\", \"address\": null, "
        "\"lock_address\": \"0x800\", \"lock\": \"gate\", \"symbol\": null, \"owner\": 1, "
        "\"owner_task\": 8, ");
    expect_report(&snapshot, FORMAT_JSON,
                  "\"pid\": 1, \"tid\": 1, \"task\": 8, \"name\": null, \"wait\": null, ");

    /* Each of these takes away the proof. */
    struct wait *wait = task_with_id(process, 7)->wait;
    wait->confirmed = false;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    wait->confirmed = wait->lock.timed = true;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    wait->lock.timed = false;
    struct place *place = &process->tasks.groups[1].stack.places->place;
    place->guessed = true;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    place->guessed = false;
    add_task(process, 8, "namesake", "running");
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
}

static void test_starved_pool(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    struct thread *threads = snapshot.processes->threads;
    for (size_t i = 0; i < THREADS; i++) {
        threads[i].runtime.pool = 0x900;
        threads[i].wait = (struct wait){.confirmed = true,
                                        .lock = {.kind = {.use = LOCK_FUTURE, .name = "promise"},
                                                 .subject = "footer",
                                                 .holder = HOLDER_POOL,
                                                 .pool = {.id = 0x900, .size = THREADS}}};
    }
    expect_report(
        &snapshot, FORMAT_GDB,
        "Deadlock: 2 threads wait for each other\n"
        "    LWP 1 of process 1 \"toy\"\n"
        "        sleeping, and waiting: promise footer, queued for its own pool of 2 threads\n");

    /* One thread that may go on, or that was not seen, frees all. */
    struct lock *lock = &threads[1].wait.lock;
    lock->timed = true;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    lock->timed = false;
    lock->pool.size++;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    lock->pool.size--;
    lock->pool.may_grow = true;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    threads[1].asleep_ms = LONG_WAIT_MS;
    expect_report(&snapshot, FORMAT_GDB, "not proven: the pool will start another thread");
}

static void test_task_that_keeps_no_time(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    struct process *process = snapshot.processes;
    add_task(process, 7, "fetch", "waiting");
    add_task(process, 8, "serve", "gatewait");
    struct wait *wait = wait_of_task(task_with_id(process, 8), 0);
    wait_for_lock(wait, HOLDER_TASK, 7);
    wait->lock.waiting = (struct lock_evidence){0x800, 1, 4};
    const struct suspects suspects = analysis_list_suspects(&snapshot);
    EXPECT(suspects.count == 1 && suspects.items->wait == wait);
    suspects_deinit(&suspects);
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    wait->progress = PROGRESS_SEEN;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    wait->progress = PROGRESS_NONE;
    expect_report(&snapshot, FORMAT_GDB, "Blocked: 1 fiber has waited at least 1s for fiber 7");
}

static void test_chain_that_ends_at_a_task(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    struct process *process = snapshot.processes;
    add_task(process, 7, "fetch", "chan receive");
    add_task(process, 8, "serve", "gatewait");
    wait_for_lock(wait_of_task(task_with_id(process, 8), 5000), HOLDER_TASK, 7);
    wait_for_lock(&process->threads[1].wait, HOLDER_TASK, 8);
    process->threads[1].asleep_ms = 5000;
    expect_report(&snapshot, FORMAT_GDB,
                  "Blocked: 1 thread and 1 fiber have waited 5s for fiber 7 of process 1 \"toy\"\n"
                  "    it holds gate at 0x700, and is in chan receive\n"
                  "    in fetch () at a.toy:3\n"
                  "    waiting: LWP 2\n"
                  "        sleeping, and waiting: gate at 0x800, held by fiber 8\n"
                  "    waiting: fiber 8, in serve () at a.toy:3\n");
    expect_report(&snapshot, FORMAT_JSON,
                  "\"causes\": [\n{\"host\": null, \"pid\": 1, \"tid\": null, \"task\": 7, ");

    /* A runtime may not have listed every task, so a missing one is not said to be gone. */
    task_with_id(process, 7)->id = 9;
    task_with_id(process, 8)->wait->lock.shared = false;
    expect_report(
        &snapshot, FORMAT_GDB,
        "Blocked: 1 thread and 1 fiber have waited 5s for gate at 0x700, in process 1 \"toy\"\n"
        "    fiber 8, in serve () at a.toy:3\n"
        "        in gatewait: gate at 0x700, held by task 7, which is not among the tasks "
        "dumped\n");
}

static void test_matching_of_claims(void)
{
    struct claims claims = {0};
    struct lock lock = {.address = 0x100};
    EXPECT(!claims_match(&claims, &lock, false));
    claims_file(&claims, (struct claim){.lock = 0x100, .tid = 5});
    claims_file(&claims, (struct claim){.lock = 0x100, .tid = 5});
    EXPECT(claims_match(&claims, &lock, true) && lock.claimed && lock.owner == 5);
    claims_file(&claims, (struct claim){.lock = 0x100, .task = 5, .reads = true});
    EXPECT(!claims_match(&claims, &lock, false));
    lock = (struct lock){.address = 0x200};
    for (uint64_t id = 1; id <= 3; id++)
        claims_file(&claims,
                    (struct claim){.lock = 0x200, .task = id, .reads = true, .rank = id == 2});
    EXPECT(!claims_match(&claims, &lock, true) && lock.holder == HOLDER_NOT_RECORDED);
    EXPECT(claims_match(&claims, &lock, false) && lock.owner_task == 2 && lock.other_holders == 2);
    claims_deinit(&claims);
}

static void test_cycle_of_claims(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    struct process *process = snapshot.processes;
    add_task(process, 7, "pay", "gatewait");
    struct wait *of_task = wait_of_task(task_with_id(process, 7), 3000);
    wait_for_lock(of_task, HOLDER_THREAD, 2);
    wait_for_lock(&process->threads[1].wait, HOLDER_TASK, 7);
    process->threads[1].wait.lock.claimed = true;
    process->threads[1].asleep_ms = 3000;
    expect_report(&snapshot, FORMAT_GDB, "Probable deadlock: 1 thread and 1 fiber wait for each");
    expect_report(&snapshot, FORMAT_GDB, "gate at 0x700, likely held by fiber 7\n");
    expect_report(&snapshot, FORMAT_GDB, "not proven: a likely holder has a release pending");
    expect_report(&snapshot, FORMAT_JSON, "\"holder\": \"claimed\"");
    process->threads[1].asleep_ms = task_with_id(process, 7)->waited_ms = 10;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
}

static void test_claims_across_processes(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(3);
    struct process *processes = snapshot.processes;
    for (size_t i = 0; i < 2; i++) {
        processes[i].threads->asleep_ms = 5000;
        wait_for_lock(&processes[i].threads->wait, HOLDER_NOT_RECORDED, 1 + i);
        processes[i].threads->wait.lock.kind.use = LOCK_AMBIGUOUS;
        processes[i].threads->wait.lock.shared_key = 40 + i;
    }
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    processes[1].threads->wait.lock.shared_key = 40;
    expect_report(&snapshot, FORMAT_GDB, "Blocked: 2 threads have waited 5s for gate at 0x100");
    *PUSH(processes[2].claims, processes[2].claim_count) = (struct shared_claim){40, 10};
    expect_report(&snapshot, FORMAT_GDB,
                  "for LWP 10 \"\" of process 9 \"toy\", the likely holder\n"
                  "    it likely holds gate");
    *PUSH(processes[1].claims, processes[1].claim_count) = (struct shared_claim){40, 6};
    expect_report(&snapshot, FORMAT_GDB, "    the holder is unknown\n");
}

static void test_holder_in_the_same_container(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(2);
    for (int32_t i = 0; i < 2; i++) {
        snapshot.processes[i].inner_pid = snapshot.processes[i].threads->inner_tid = 70 + i;
        snapshot.processes[i].pid_namespace = 900;
    }
    snapshot.processes->threads->asleep_ms = 5000;
    wait_for_lock(&snapshot.processes->threads->wait, HOLDER_THREAD, 71);
    expect_report(&snapshot, FORMAT_GDB, "waited 5s for LWP 5 ");
    snapshot.processes[1].pid_namespace++;
    expect_report(&snapshot, FORMAT_GDB, "LWP 71 of its namespace, which is not among the threads");
}

static void test_only_the_latest_sample_counts(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    while (snapshot.hosts->sample_count < 3)
        (void)PUSH(snapshot.hosts->sample_times, snapshot.hosts->sample_count);
    add_task(snapshot.processes, 7, "pay", "gatewait");
    struct task_member *task = task_with_id(snapshot.processes, 7);
    wait_for_lock(wait_of_task(task, 0), HOLDER_TASK, 7);
    task->sample_count = 2;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
    task->first_sample = 1;
    expect_report(&snapshot, FORMAT_GDB, "Deadlock: a fiber waits for itself\n");
    task->first_sample = 2;
    task->sample_count = 1;
    expect_report(&snapshot, FORMAT_GDB, "No findings.");
}

/* This would not end if a step were quadratic, and would overflow the stack if one recursed. */
static void test_long_chain(void)
{
    enum { LENGTH = 100000 };
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(1);
    add_task(snapshot.processes, 1, "serve", "gatewait");
    struct task_group *group = snapshot.processes->tasks.groups;
    for (uint64_t id = 2; id <= LENGTH; id++) {
        struct task_member *task = PUSH(group->members, group->member_count);
        task->id = id;
        wait_for_lock(wait_of_task(task, 2000), HOLDER_TASK, id - 1);
    }
    analysis_run(&snapshot);
    EXPECT(snapshot.finding_count == 1 && snapshot.findings->kind == FINDING_BLOCKED &&
           snapshot.findings->causes->task->id == 1 &&
           snapshot.findings->waiter_count == LENGTH - 1);
    snapshot_clear_analysis(&snapshot);
    wait_for_lock(wait_of_task(group->members, 2000), HOLDER_TASK, LENGTH);
    analysis_run(&snapshot);
    EXPECT(snapshot.finding_count == 1 && snapshot.findings->kind == FINDING_DEADLOCK &&
           snapshot.findings->cause_count == LENGTH);
}

/* Neighbouring processes often have neighbouring inodes, which a weak hash would confuse. */
static void test_unseen_readers_of_two_pipes_are_two_findings(void)
{
    AUTO_SNAPSHOT struct snapshot snapshot = with_processes(2);
    for (unsigned i = 0; i < 2; i++) {
        struct thread *thread = snapshot.processes[i].threads;
        thread->asleep_ms = 5000;
        thread->wait =
            (struct wait){.in_call = true,
                          .call = syscall_by_name("write"),
                          .channel = {.kind = CHANNEL_PIPE, .inode = 100 + i, .writes = true}};
        wait_add_own_endpoint(&thread->wait);
    }
    analysis_run(&snapshot);
    EXPECT(snapshot.finding_count == 2);
}

int main(void)
{
    test_random_graphs();
    test_cycle_of_a_thread_and_tasks();
    test_starved_pool();
    test_task_that_keeps_no_time();
    test_chain_that_ends_at_a_task();
    test_only_the_latest_sample_counts();
    test_matching_of_claims();
    test_cycle_of_claims();
    test_claims_across_processes();
    test_holder_in_the_same_container();
    test_long_chain();
    test_unseen_readers_of_two_pipes_are_two_findings();
    return expect_failures != 0;
}
