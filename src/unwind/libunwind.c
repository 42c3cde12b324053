#include "unwind/libunwind.h"

#include <libunwind-ptrace.h>

#include "unwind/site.h"

#include "unwind/libunwind_search.h"

/* libunwind numbers registers as DWARF does, except on i386. */
static unw_regnum_t libunwind_number(unsigned ours)
{
#ifdef __i386__
    static const unw_regnum_t numbers[] = {UNW_X86_EAX, UNW_X86_ECX, UNW_X86_EDX, UNW_X86_EBX,
                                           UNW_X86_ESP, UNW_X86_EBP, UNW_X86_ESI, UNW_X86_EDI};
    if (ours < sizeof numbers / sizeof *numbers)
        return numbers[ours];
#endif
    return (unw_regnum_t)ours;
}

static unsigned dwarf_number(unw_regnum_t theirs)
{
#ifdef __i386__
    for (unsigned ours = 0; ours < UNW_X86_EIP; ours++)
        if (libunwind_number(ours) == theirs)
            return ours;
#endif
    return (unsigned)theirs;
}

struct access {
    struct walk *walk;
    const struct registers *registers;
    const struct position *position;
    unw_word_t ip;
    bool reading_tables;
    bool innermost; /* the registers are still the thread's own */
    bool failed;
};

/* We look up the unwind entry ourselves, because the lookup in libunwind-ptrace rereads the
 * mappings, cannot see the vDSO, and aborts on a header without a table. */
static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct position *position = ((const struct access *)argument)->position;
#ifdef __arm__
    struct elf_segment index;
    if (!position->site->row &&
        elf_file_find_segment(&position->object->binary, PT_ARM_EXIDX, &index)) {
        unw_dyn_info_t exidx = {
            .start_ip = ip, .end_ip = ip + 1, .format = UNW_INFO_FORMAT_ARM_EXIDX};
        exidx.u.rti.table_data = (unw_word_t)(index.address + position->bias);
        exidx.u.rti.table_len = (unw_word_t)index.file_size;
        return search_exidx(space, ip, &exidx, info, need_unwind_info, argument);
    }
#endif
    const struct cfi_tables *tables = &position->rules->tables;
    const unw_word_t header = (unw_word_t)(tables->header_address + position->bias);
    unw_dyn_info_t table = {
        .start_ip = ip, .end_ip = ip + 1, .format = UNW_INFO_FORMAT_REMOTE_TABLE};
    table.u.rti =
        (unw_dyn_remote_table_info_t){.segbase = header,
                                      .table_data = header + EH_HEADER_SIZE,
                                      .table_len = tables->sorted.size / sizeof(unw_word_t)};
    return search_eh_frame(space, ip, &table, info, need_unwind_info, argument);
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int no_dynamic_info(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)argument;
    *address = 0;
    return -UNW_ENOINFO;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    const struct access *access = argument;
    uint64_t word = 0;
    if (write)
        return -UNW_EINVAL;
    /* An EXIDX step reads both its table and the stack, so there an address that is not in the
     * thread's memory is taken to be in the file. */
    if (access->reading_tables ||
        (!access->position->site->row &&
         !memory_at(&access->walk->request->thread->capture.stack_copy, address).size)) {
        /* libunwind reads whole words, even past the end of a table, and follows the pointer to a
         * personality routine, which we do not need. Missing bytes therefore read as zeros. */
        const struct span bytes =
            object_bytes(access->position->object,
                         arch_wrap(access->walk->arch, address - access->position->bias));
        word = span_integer(bytes, 0, min_size(bytes.size, sizeof *value));
    } else if (!walk_read(access->walk, address, sizeof *value, &word)) {
        return -UNW_EINVAL;
    }
    *value = (unw_word_t)word;
    return 0;
}

static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space;
    const struct access *access = argument;
    const struct arch *arch = access->walk->arch;
    const unsigned ours = dwarf_number(number);
    if (write)
        return -UNW_EREADONLYREG;
    if (ours < arch->register_count && register_known(access->registers, ours))
        *value = (unw_word_t)access->registers->value[ours];
    else if (ours == arch->register_count) /* on every CPU the program counter comes next */
        *value = access->ip;
    else
        return -UNW_EBADREG;
    return 0;
}

/* ptrace would read device memory too, which can have effects on hardware. */
static int access_traced_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value,
                                int write, void *argument)
{
    struct access *access = argument;
    const struct walk_request *request = access->walk->request;
    const struct address_space *memory = &request->process->space;
    const int result = write || !range_find(memory->readable, memory->readable_count, address)
                           ? -UNW_EINVAL
                           : _UPT_access_mem(space, address, value, 0, request->traced);
    access->failed |= result != 0;
    return result;
}

/* ptrace knows only the innermost frame's registers. The program counter is always ours, because
 * an ARM kernel moves it back to restart a call. */
static int access_traced_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                                  int write, void *argument)
{
    const struct access *access = argument;
    if (write || !access->innermost || dwarf_number(number) >= access->walk->arch->register_count)
        return access_register(space, number, value, write, argument);
    return _UPT_access_reg(space, number, value, 0, access->walk->request->traced);
}

static unw_addr_space_t address_space(bool traced)
{
    static unw_addr_space_t spaces[2];
    if (spaces[traced])
        return spaces[traced];
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = no_dynamic_info,
                                 .access_mem = traced ? access_traced_memory : access_memory,
                                 .access_reg = traced ? access_traced_register : access_register};
    spaces[traced] = unw_create_addr_space(&accessors, 0);
    /* Without the cache, each frame of a recursion would read its table through ptrace again. */
    if (traced && spaces[traced])
        unw_set_caching_policy(spaces[traced], UNW_CACHE_GLOBAL);
    return spaces[traced];
}

static int keep_state(void *argument, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    const struct access *access = argument;
    struct buffer *kept = &access->position->site->libunwind_state;
    if (access->ip >= start && access->ip < end && !kept->size)
        buffer_add(kept, state, size);
    return 0;
}

static bool read_caller(struct walk *walk, unw_cursor_t *cursor, uint32_t changed,
                        struct cursor *to)
{
    unw_word_t ip, sp, value;
    if (unw_get_reg(cursor, UNW_REG_IP, &ip) != 0 || unw_get_reg(cursor, UNW_REG_SP, &sp) != 0)
        return false;
    cursor_set_return_address(walk, to, ip);
    register_set(&to->registers, walk->arch->sp, sp);
    for (uint32_t left = changed & walk->arch->callee_saved; left; left &= left - 1) {
        const unsigned number = (unsigned)__builtin_ctz(left);
        if (unw_get_reg(cursor, libunwind_number(number), &value) == 0)
            register_set(&to->registers, number, value);
        else
            register_forget(&to->registers, number);
    }
    return true;
}

static struct access access_for(struct walk *walk, const struct cursor *from,
                                const struct position *position)
{
    return (struct access){.walk = walk,
                           .registers = &from->registers,
                           .position = position,
                           .ip = (unw_word_t)(position->site->address + position->bias),
                           .innermost = from->method == METHOD_REGISTERS};
}

static bool step_once(struct walk *walk, const struct cursor *from, const struct position *position,
                      uint32_t changed, struct cursor *to)
{
    struct access access = access_for(walk, from, position);
    unw_addr_space_t space = address_space(walk->request->traced);
    unw_cursor_t cursor;
    return space && unw_init_remote(&cursor, space, &access) == 0 && unw_step(&cursor) > 0 &&
           read_caller(walk, &cursor, changed, to) && !access.failed;
}

bool libunwind_step_exidx(struct walk *walk, const struct cursor *from,
                          const struct position *position, struct cursor *to)
{
    return step_once(walk, from, position, UINT32_MAX, to);
}

/* When unw_step() cannot use a table it silently follows the frame pointer, so its result counts
 * only if the stack pointer is the one that the table gives. */
static bool step_traced(struct walk *walk, const struct cursor *from,
                        const struct position *position, struct cursor *to)
{
    const struct cfi_row *row = position->site->row;
    return step_once(walk, from, position, row->changed, to) &&
           cursor_sp(walk, to) == arch_wrap(walk->arch, from->registers.value[row->cfa_register] +
                                                            (uint64_t)row->cfa_offset);
}

bool libunwind_step(struct walk *walk, const struct cursor *from, const struct position *position,
                    struct cursor *to)
{
    struct site *site = position->site;
    const struct cfi_row *row = site->row;
    if (!row->is_simple || !position->rules->tables.sorted.size ||
        row->rules[row->return_column].kind != RULE_AT_OFFSET || !address_space(false))
        return false;
    *to = cursor_for_caller(walk, from, METHOD_CFI);
    if (walk->request->traced)
        return step_traced(walk, from, position, to);
    /* libunwind's own cache is small, is per process and takes locks, so we cache its register
     * state ourselves. A state without expressions holds no addresses, and so serves every process
     * that maps the file. */
    struct access access = access_for(walk, from, position);
    access.reading_tables = !site->asked_libunwind;
    unw_cursor_t cursor;
    if (!site->asked_libunwind) {
        site->asked_libunwind = true;
        if (unw_init_remote(&cursor, address_space(false), &access) == 0)
            unw_reg_states_iterate(&cursor, keep_state, &access);
        access.reading_tables = false;
    }
    return site->libunwind_state.size &&
           unw_init_remote(&cursor, address_space(false), &access) == 0 &&
           unw_apply_reg_state(&cursor, site->libunwind_state.data) >= 0 &&
           read_caller(walk, &cursor, row->changed, to);
}

struct traced_thread *traced_thread_open(int32_t tid)
{
    /* The cache is keyed by address alone, and the last thread may have been of another process. */
    if (address_space(true))
        unw_flush_cache(address_space(true), 0, 0);
    return _UPT_create(tid);
}

void traced_thread_close(struct traced_thread *thread)
{
    if (thread)
        _UPT_destroy(thread);
}
