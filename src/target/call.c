#include "target/call.h"

#include <limits.h>

#include "target/timeouts.h"

void call_read_futex(struct memory_reader *reader, struct wait *wait)
{
    uint8_t bytes[sizeof wait->futex_words] = {0};
    const size_t size = reader->read(reader, wait->arguments[0], bytes, sizeof bytes);
    memcpy(wait->futex_words, bytes, sizeof bytes);
    wait->has_futex_words = size >= sizeof *wait->futex_words;
}

bool call_ends_at(struct memory_reader *reader, const struct arch *arch, uint64_t pc)
{
    enum { THUMB_SVC = 0xdf00, X86_SYSCALL = 0x050f, X86_INT_80 = 0x80cd };
    uint8_t code[4];
    if (reader->read(reader, arch_code_address(arch, pc) - sizeof code, code, sizeof code) !=
        sizeof code)
        return false;
    const uint64_t word = load_integer(code, 4), half = word >> 16;
    if (!arch->has_link_register)
        return half == X86_SYSCALL || half == X86_INT_80;
    return arch->has_thumb ? word == 0xef000000 || half == THUMB_SVC : word == 0xd4000001;
}

static void unwrap_socketcall(struct memory_reader *reader, struct wait *wait)
{
    const struct syscall *call = syscall_behind_socketcall(wait->arguments[0]);
    uint8_t bytes[4 * SYSCALL_ARGUMENTS];
    const struct span arguments = {bytes,
                                   reader->read(reader, wait->arguments[1], bytes, sizeof bytes)};
    if (!call || !arguments.size)
        return;
    wait->call = call;
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait->arguments[i] = span_integer(arguments, 4 * i, 4);
}

static char *read_path(struct memory_reader *reader, uint64_t address)
{
    char path[PATH_MAX];
    const size_t size = reader->read(reader, address, (uint8_t *)path, sizeof path);
    return size && path[0] ? text_copy_part(path, strnlen(path, size)) : NULL;
}

struct wait call_decode(struct memory_reader *reader, const struct arch *arch, int64_t number,
                        const uint64_t arguments[SYSCALL_ARGUMENTS])
{
    struct wait wait = {.in_call = true, .number = number, .call = syscall_by_number(arch, number)};
    for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
        wait.arguments[i] = arch_wrap(arch, arguments[i]);

    call_read_timeout(reader, arch, &wait);
    const enum call_kind kind = wait_kind(&wait);
    if (kind == CALL_SOCKETCALL)
        unwrap_socketcall(reader, &wait);
    else if (kind == CALL_FUTEX)
        call_read_futex(reader, &wait);
    else if (kind == CALL_OPEN || kind == CALL_OPEN_AT)
        wait.object = read_path(reader, wait.arguments[kind == CALL_OPEN_AT]);
    return wait;
}
