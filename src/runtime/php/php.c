/* PHP's entry in the table of runtimes: its version, and the thread that runs its code. */
#include "object/dynamic.h"
#include "runtime/php/reader.h"

enum { TABLE_BUCKETS = 16, TABLE_COUNT = 28, MODULE_VERSION = 88 };

static const struct layout layouts[] = {
    {704, 0, LAYOUT_ON(X86_64), {488, 60, 64, 104, 136, 64, 160, 1 << 20}},
    {800, 0, LAYOUT_ON(X86_64), {488, 68, 72, 112, 144, 56, 152, 1 << 22}},
    {801, 0, LAYOUT_ON(X86_64), {488, 68, 72, 112, 144, 56, 152, 1 << 22}},
    {802, 0, LAYOUT_ON(X86_64), {488, 80, 88, 120, 152, 56, 152, 1 << 22}},
    {803, 0, LAYOUT_ON(X86_64), {488, 76, 80, 112, 144, 56, 152, 1 << 22}},
    {804, 0, LAYOUT_ON(X86_64), {488, 96, 104, 136, 168, 56, 152, 1 << 22}},
    {805, 0, LAYOUT_ON(X86_64), {512, 96, 104, 136, 168, 56, 152, 1 << 22}},
};

static bool claims(const struct object *object)
{
    struct elf_symbol symbol;
    return dynamic_find_export(object, "zend_execute_ex", &symbol);
}

/* A fiber's first function would return to `xor %rdi, %rdi; call _exit; hlt`, perhaps after an
 * `endbr64`. That code has no unwind table, and in most builds no name. */
static enum site_role site_role(const struct module_rules *rules, const struct site *site)
{
    static const uint32_t endbr64 = 0xfa1e0ff3, clear_and_call = 0xe8ff3148, halt = 0xf4;
    if (site->exact || site->has_call || rules->arch->id != ARCH_X86_64)
        return ROLE_PLAIN;
    const struct span code = object_bytes(rules->object, site->pc);
    const size_t at = span_integer(code, 0, 4) == endbr64 ? 4 : 0;
    return span_integer(code, at, 4) == clear_and_call && span_integer(code, at + 8, 1) == halt
               ? ROLE_OUTERMOST
               : ROLE_PLAIN;
}

static struct range find_export(const struct inspection *inspection, const char *name)
{
    struct elf_symbol symbol;
    if (!dynamic_find_export(inspection->object, name, &symbol))
        return (struct range){0};
    return (struct range){symbol.value + inspection->bias,
                          symbol.value + inspection->bias + symbol.size};
}

/* The first module is the engine itself. There is none while PHP starts or ends, and then no code
 * runs either. */
static bool find_layout(struct php *php)
{
    struct heap *heap = php->heap;
    const uint64_t modules = inspection_export(php->inspection, "module_registry");
    if (!heap_integer(heap, modules + TABLE_COUNT, 4))
        return false;
    const uint64_t engine = heap_word(heap, heap_word(heap, modules + TABLE_BUCKETS));
    const char *text =
        inspection_constant(php->inspection, heap_word(heap, engine + MODULE_VERSION));
    if (!heap_require(heap, text))
        return false;
    char *rest;
    const uint8_t major = (uint8_t)strtoul(text, &rest, 10);
    const uint8_t minor = *rest == '.' ? (uint8_t)strtoul(rest + 1, NULL, 10) : 0;
    php->layout.version = major * 100U + minor;
    if (layout_load(php->inspection, layouts, COUNT_OF(layouts), 0, &php->layout))
        return true;
    inspection_note(php->inspection, "PHP %u.%u is not a known version" ONLY_NATIVE, major, minor);
    return false;
}

/* A program that embeds PHP may run it in another thread than its first. */
static const struct thread *find_thread(const struct php *php)
{
    const struct process *process = php->inspection->process;
    const struct range evaluator = find_export(php->inspection, PHP_EVALUATOR);
    const struct thread *first = NULL;
    for (size_t t = 0; t < process->thread_count; t++) {
        const struct thread *thread = &process->threads[t];
        first = thread->tid == process->pid ? thread : first;
        for (size_t i = 0; i < thread->stack.count && !thread->stack.frames[i].guessed; i++)
            if (is_within(evaluator, thread->stack.frames[i].pc))
                return thread;
    }
    return first;
}

/* A FastCGI worker whose connection is kept open reads its next request from there. Whatever reads
 * during a request has the engine's functions among its callers. */
static bool awaits_request(const struct inspection *inspection, const struct thread *thread)
{
    static const char *const in_request[] = {"php_", "sapi_", "zend_", NULL};
    const struct stack *stack = &thread->stack;
    bool awaits =
        wait_kind(&thread->wait) == CALL_READ && stack_is_perfect(stack) && !stack->place_count;
    for (size_t i = 0; awaits && i < stack->count; i++)
        awaits = !text_starts_with_any(frame_function_name(inspection->unwinder->objects,
                                                           inspection->process, &stack->frames[i]),
                                       in_request);
    return awaits;
}

static void read_frames(struct php *php)
{
    struct inspection *inspection = php->inspection;
    const char *server = inspection_constant(
        inspection, heap_word(php->heap, inspection_export(inspection, "sapi_module")));
    php->has_one_request = text_equal(server, "cli");
    php->resume_code = find_export(inspection, "zend_generator_resume");
    const struct thread *thread = find_thread(php);
    if (!thread)
        return;
    struct known_thread *known = &inspection->roster.items[thread - inspection->process->threads];
    known->address = php->globals.start + php->layout.of[PHP_CURRENT_FRAME];
    php->thread = known->thread;
    php_unwind_jit(inspection, known->thread);
    if (interpreter_read_stacks(&php->interpreter) && server && text_ends_with(server, "-fcgi"))
        known->thread->runtime.is_idle = awaits_request(inspection, thread);
}

static void inspect(struct inspection *inspection)
{
    struct php php = {.interpreter = {.inspection = inspection,
                                      .read_chain = php_read_chain,
                                      .name_frame = php_name_frame,
                                      .evaluator = PHP_EVALUATOR},
                      .inspection = inspection,
                      .heap = &inspection->heap,
                      .globals = find_export(inspection, "executor_globals")};
    const struct arch *arch = inspection->process->arch;
    if (arch->id != ARCH_X86_64)
        inspection_note(inspection, "PHP is not read on %s" ONLY_NATIVE, arch->name);
    else if (!php.globals.start)
        inspection_note(inspection, "a thread-safe build of PHP is not read" ONLY_NATIVE);
    else if (find_layout(&php))
        read_frames(&php);
    else if (php.heap->failed)
        inspection_note_damage(inspection);
}

const struct runtime runtime_php = {.keyword = PHP_KEYWORD,
                                    .title = "PHP",
                                    .claims = claims,
                                    .unwinding.site_role = site_role,
                                    .inspect = inspect,
                                    .label_place = php_label_place,
                                    .label_process = php_label_process};
