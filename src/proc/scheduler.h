/* What /proc tells of a thread's runs and sleeps: the call that it sleeps in, how often it has had
 * a CPU, and when it last had one. None of it disturbs the thread. The reads fail, and may get
 * stuck, as those of proc.h do. */
#ifndef USTACK_PROC_SCHEDULER_H
#define USTACK_PROC_SCHEDULER_H

#include "arch/syscalls.h"
#include "proc/proc.h"

/* What /proc/PID/task/TID/syscall says. */
struct syscall_line {
    bool running;
    int64_t number; /* negative outside a call */
    uint64_t arguments[SYSCALL_ARGUMENTS];
    uint64_t sp, pc;
};

bool syscall_line_parse(const char *text, struct syscall_line *line);

/* Fails with EINVAL if the line makes no sense. */
bool proc_read_syscall(int folder, int32_t tid, struct syscall_line *line);

/* A number that changes whenever the thread runs. */
struct run_counter {
    int folder, schedstat;
    int32_t tid;
    /* A kernel without schedstat still counts switches, though only as the thread leaves its CPU.
     */
    bool from_status;
    uint64_t count, cpu_ns;
};

/* Borrows `folder`, and keeps a file open so that the next read is quick. */
struct run_counter run_counter_open(int folder, int32_t tid);
void run_counter_close(struct run_counter *counter);
#define AUTO_RUN_COUNTER __attribute__((cleanup(run_counter_close)))
/* False if the thread has gone. */
bool run_counter_read(struct run_counter *counter);
/* Returns the run count of a sleeping thread, and 0 for any other. */
uint64_t proc_sleep_number(int folder, int32_t tid);
/* Does the same where the syscall file is closed to us, by another and slower count. */
uint64_t proc_count_sleeps(int folder, int32_t tid);

/* When a thread last ran. Each CPU has a clock of its own, which leaves out stolen time and drifts
 * from the others. */
struct last_run {
    uint64_t at;     /* by that CPU's clock; 0 if unknown */
    uint64_t cpu_ns; /* used since the thread began */
    int64_t read_at; /* by clock_now() */
    /* The scheduler's average of how much of a CPU it uses, in which the past counts half as much
     * every 32 ms. It stands still while the thread sleeps. It is 0 if unknown. */
    uint8_t cpu_percent;
};

struct last_run proc_read_last_run(int folder, int32_t tid);
/* Reads the clock of the CPU that the caller is on. */
struct last_run proc_read_cpu_clock(void);

#endif
