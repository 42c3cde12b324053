#include "core/calls.h"

#include <errno.h>
#include <linux/futex.h>

#include "core/format.h"
#include "target/call.h"

static struct wait decode(struct memory_reader *reader, const struct arch *arch, int64_t number,
                          const struct registers *registers)
{
    uint64_t arguments[SYSCALL_ARGUMENTS];
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = registers->value[arch->syscall_arguments[i]];
    return call_decode(reader, arch, NULL, number, arguments);
}

static bool is_futex_sleep(const struct wait *wait)
{
    enum { LOCK_PI_WITH_CLOCK = 13 };
    const uint32_t command = (uint32_t)wait->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    return wait_kind(wait) == CALL_FUTEX && wait->has_futex_words &&
           (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
            command == FUTEX_WAIT_REQUEUE_PI || command == LOCK_PI_WITH_CLOCK);
}

/* On x86 the kernel keeps the call's number, and the result says that the call was interrupted.
 * qemu-user leaves the number in the place of the result. */
static bool judge_x86(struct wait *wait, int64_t result)
{
    if (call_result_is_interruption(result))
        return true;
    wait->presumed = CALL_BEFORE_PC;
    return result == wait->number && is_futex_sleep(wait);
}

/* On ARM only the code shows that a thread is in a call. The kernel steps back to the instruction
 * if it can restart the call, and else stores EINTR. qemu-user does neither, but no call returns
 * the address of its futex. */
static bool judge_arm(struct wait *wait, int64_t result)
{
    if (wait_kind(wait) == CALL_FUTEX) {
        wait->presumed = CALL_AT_PC | CALL_BEFORE_PC;
        return is_futex_sleep(wait);
    }
    wait->presumed = result == -EINTR ? CALL_BEFORE_PC : CALL_AT_PC;
    return wait->call != NULL;
}

static bool is_restart(const struct arch *arch, int64_t number)
{
    const struct syscall *call = syscall_by_number(arch, number);
    return call && strcmp(call->name, "restart_syscall") == 0;
}

/* Release 1.0 wrote no flag, but its threads lack registers unless they were held. */
bool core_thread_was_held(const struct arch *arch, struct span record)
{
    const uint32_t known = (uint32_t)span_integer(record, THREAD_RECORD_KNOWN, 4);
    return !record.data || (record.data[THREAD_RECORD_STANDING] == STANDING_HELD &&
                            __builtin_popcount(known) == arch->register_count);
}

void core_read_wait(struct memory_reader *reader, const struct arch *arch, struct span general,
                    struct span record, struct thread *thread)
{
    const struct registers *registers = &thread->capture.registers;
    const int64_t recorded = (int64_t)span_integer(record, THREAD_RECORD_CALL, 2) - 1;
    if (!core_thread_was_held(arch, record)) {
        if (recorded >= 0)
            thread->wait = decode(reader, arch, recorded, registers);
        return;
    }
    const unsigned word = arch->word_size;
    const int64_t result = sign_extend(registers->value[arch->syscall_result], word * 8);
    int64_t number = sign_extend(
        span_integer(general, (size_t)arch->syscall_number_word * word, word), word * 8);
    /* Only the live process could tell which call is being resumed. */
    if (recorded >= 0 && is_restart(arch, number))
        number = recorded;
    if (number < 0)
        return;
    thread->wait = decode(reader, arch, number, registers);
    if (!(arch->syscall_number_is_exact ? judge_x86 : judge_arm)(&thread->wait, result))
        wait_clear(&thread->wait);
}
