/* The program in the recorded snapshots. It uses no library and unmaps the kernel's code, so that
 * the recordings hold nothing but what is written here. It ends up as:
 *
 *     wait_here, in on_signal, in a signal frame, in raise_signal, in middle, in outer, in run
 */
#include <asm/unistd.h>

#define FRAME __attribute__((noipa))
#define INLINE static inline __attribute__((always_inline))
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum { SIGUSR1 = 10, SA_SIGINFO = 4, SA_RESTORER = 0x04000000, AT_FDCWD = -100 };

#if defined(__x86_64__)
#define TRAP "syscall"
#define REGISTER_NUMBER "rax"
#define REGISTER_RESULT "rax"
#define REGISTER_0 "rdi"
#define REGISTER_1 "rsi"
#define REGISTER_2 "rdx"
#define REGISTER_3 "r10"
#define CLOBBERED "memory", "rcx", "r11"
#define START ".cfi_startproc; .cfi_undefined rip; xor %ebp, %ebp; call run; hlt; .cfi_endproc"
#define RESTORE "mov $15, %rax; syscall"
#elif defined(__i386__)
#define TRAP "int $0x80"
#define REGISTER_NUMBER "eax"
#define REGISTER_RESULT "eax"
#define REGISTER_0 "ebx"
#define REGISTER_1 "ecx"
#define REGISTER_2 "edx"
#define REGISTER_3 "esi"
#define CLOBBERED "memory"
#define START ".cfi_startproc; .cfi_undefined eip; xor %ebp, %ebp; call run; hlt; .cfi_endproc"
#define RESTORE "mov $173, %eax; int $0x80"
#elif defined(__aarch64__)
#define TRAP "svc 0"
#define REGISTER_NUMBER "x8"
#define REGISTER_RESULT "x0"
#define REGISTER_0 "x0"
#define REGISTER_1 "x1"
#define REGISTER_2 "x2"
#define REGISTER_3 "x3"
#define CLOBBERED "memory"
#define START ".cfi_startproc; .cfi_undefined x30; mov x29, 0; bl run; brk 0; .cfi_endproc"
#define RESTORE "mov x8, 139; svc 0"
#else
#define TRAP "svc 0"
#define REGISTER_NUMBER "r7"
#define REGISTER_RESULT "r0"
#define REGISTER_0 "r0"
#define REGISTER_1 "r1"
#define REGISTER_2 "r2"
#define REGISTER_3 "r3"
#define CLOBBERED "memory"
#define START ".fnstart; .cantunwind; mov r11, #0; mov lr, #0; bl run; udf #0; .fnend"
#define RESTORE "mov r7, #173; svc 0"

/* EXIDX tables refer to these, though only an exception would call them. */
char __aeabi_unwind_cpp_pr0, __aeabi_unwind_cpp_pr1;
#endif

#define FUNCTION(name, code)                                                                       \
    __asm__(".text; .globl " name "; .type " name ", %function; nop; " name ": " code              \
            "; .size " name ", . - " name)
FUNCTION("_start", START);
FUNCTION("restore", RESTORE);
void restore(void);

INLINE long call(long number, long a, long b, long c, long d)
{
    register long in_number __asm__(REGISTER_NUMBER) = number;
    register long in_a __asm__(REGISTER_0) = a;
    register long in_b __asm__(REGISTER_1) = b;
    register long in_c __asm__(REGISTER_2) = c;
    register long in_d __asm__(REGISTER_3) = d;
    register long result __asm__(REGISTER_RESULT);
    __asm__ volatile(TRAP
                     : "=r"(result)
                     : "r"(in_number), "r"(in_a), "r"(in_b), "r"(in_c), "r"(in_d)
                     : CLOBBERED);
    return result;
}

static long parse_hex(const char **text)
{
    unsigned long value = 0;
    for (char digit; (digit = *(*text)++) >= '0';)
        value = value * 16 + (digit >= 'a' ? digit - 'a' + 10 : digit - '0');
    return (long)value;
}

/* The kernel's code is in the executable mappings whose names end with "]". */
FRAME static void unmap_kernel_code(void)
{
    static char maps[4096];
    long file = call(__NR_openat, AT_FDCWD, (long)"/proc/self/maps", 0, 0);
    call(__NR_read, file, (long)maps, sizeof maps - 1, 0);
    for (const char *text = maps; *text; text++) {
        long start = parse_hex(&text);
        long end = parse_hex(&text);
        int executable = text[2] == 'x';
        while (*text != '\n')
            text++;
        if (executable && text[-1] == ']')
            call(__NR_munmap, start, end - start, 0, 0);
    }
}

FRAME static void wait_here(void)
{
    call(__NR_write, 1, (long)"ready\n", 6, 0);
    call(__NR_ppoll, 0, 0, 0, 0);
}

FRAME static void on_signal(void)
{
    wait_here();
    KEEP(0);
}

FRAME static void raise_signal(void)
{
    static const struct {
        void (*handler)(void);
        unsigned long flags;
        void (*restorer)(void);
        unsigned mask[2];
    } action = {on_signal, SA_SIGINFO | SA_RESTORER, restore, {0, 0}};
    call(__NR_rt_sigaction, SIGUSR1, (long)&action, 0, sizeof action.mask);
    call(__NR_kill, call(__NR_getpid, 0, 0, 0, 0), SIGUSR1, 0, 0);
}

/* Its frame has no fixed size, so only the frame pointer leads out of it. */
FRAME static void middle(int size)
{
    char variable[size];
    raise_signal();
    KEEP(variable);
}

FRAME static void outer(void)
{
    char large[2000];
    middle(100);
    KEEP(large);
}

FRAME void run(void)
{
    unmap_kernel_code();
    outer();
    call(__NR_exit, 0, 0, 0, 0);
}
