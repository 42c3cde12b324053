#include "unwind/cfi.h"

#include <dwarf.h>

#include "object/expression.h"

/* libdw uses the search table only if that section comes first, and otherwise indexes every
 * function. gold puts it second, so libdw is shown the two section headers exchanged. */
static Dwarf_CFI *open_eh_frame(const struct elf_file *file)
{
    struct elf_section frames, table;
    if (!elf_file_find_section(file, ".eh_frame", &frames) ||
        !elf_file_find_section(file, ".eh_frame_hdr", &table) ||
        elf_ndxscn(table.handle) < elf_ndxscn(frames.handle))
        return dwarf_getcfi_elf(file->elf);
    gelf_update_shdr(frames.handle, &table.header);
    gelf_update_shdr(table.handle, &frames.header);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    gelf_update_shdr(frames.handle, &frames.header);
    gelf_update_shdr(table.handle, &table.header);
    return cfi;
}

void cfi_tables_init(struct cfi_tables *tables, struct object *object)
{
    enum {
        USUAL_FORM = 1 | (DW_EH_PE_pcrel | DW_EH_PE_sdata4) << 8 | DW_EH_PE_udata4 << 16 |
                     (DW_EH_PE_datarel | DW_EH_PE_sdata4) << 24
    };
    *tables = (struct cfi_tables){.object = object};
    if (object->binary.elf)
        tables->eh_frame = open_eh_frame(&object->binary);
    struct elf_segment segment;
    if (!elf_file_find_segment(&object->binary, PT_GNU_EH_FRAME, &segment))
        return;
    const struct span header = object_bytes(object, segment.address);
    tables->header_address = segment.address;
    if (span_integer(header, 0, 4) == USUAL_FORM)
        tables->sorted = span_part(header, EH_HEADER_SIZE, span_integer(header, 8, 4) * 8);
}

static uint64_t sorted_entry(const struct cfi_tables *tables, size_t index)
{
    return tables->header_address +
           (uint64_t)sign_extend(span_integer(tables->sorted, index * 8, 4), 32);
}

static size_t count_entries_up_to(const struct cfi_tables *tables, uint64_t address)
{
    return COUNT_LEADING(i, tables->sorted.size / 8, sorted_entry(tables, i) <= address);
}

bool cfi_function_start(const struct cfi_tables *tables, uint64_t address, uint64_t *start)
{
    const size_t count = count_entries_up_to(tables, address);
    if (count)
        *start = sorted_entry(tables, count - 1);
    return count;
}

uint64_t cfi_next_function(const struct cfi_tables *tables, uint64_t address)
{
    const size_t count = count_entries_up_to(tables, address);
    return count < tables->sorted.size / 8 ? sorted_entry(tables, count) : 0;
}

/* Reads one register's rule into `row`. Returns whether the rule is simple: the register is
 * unchanged, undefined, or saved at an offset from the CFA. */
static bool read_rule(struct cfi_row *row, const struct arch *arch, unsigned number)
{
    Dwarf_Op room[3], *operations;
    size_t count;
    struct cfi_rule *rule = &row->rules[number];
    if (dwarf_frame_register(row->frame, (int)number, room, &operations, &count) != 0)
        return false;
    if (count == 0) {
        /* The register has no rule of its own. libdw's defaults for which registers a callee
         * preserves are unreliable, so it stays out of `changed`, and `arch.callee_saved`
         * decides. */
        rule->kind = operations ? RULE_UNDEFINED : RULE_SAME;
        return true;
    }
    const bool from_cfa = operations[0].atom == DW_OP_call_frame_cfa;
    if (number == arch->sp && from_cfa && count == 2 && operations[1].atom == DW_OP_stack_value)
        return true;
    row->changed |= UINT32_C(1) << number;
    if (from_cfa && (count == 1 || (count == 2 && operations[1].atom == DW_OP_plus_uconst))) {
        *rule = (struct cfi_rule){RULE_AT_OFFSET, count == 1 ? 0 : (int32_t)operations[1].number};
        return number != arch->sp;
    }
    rule->kind = RULE_EXPRESSION;
    return false;
}

struct cfi_row *cfi_find_row(const struct cfi_tables *tables, const struct arch *arch,
                             uint64_t address, bool in_debug_frame)
{
    Dwarf *dwarf = in_debug_frame ? object_frames_dwarf(tables->object) : NULL;
    Dwarf_CFI *cfi = !in_debug_frame ? tables->eh_frame : dwarf ? dwarf_getcfi(dwarf) : NULL;
    if (dwarf)
        object_work_on(tables->object, STAGE_DEBUG, tables->object->binary.bytes.size);
    struct cfi_row row = {.cfa_register = NO_REGISTER};
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &row.frame) != 0)
        return NULL;
    const int column = dwarf_frame_info(row.frame, NULL, NULL, &row.is_signal);
    Dwarf_Op *cfa;
    size_t count;
    if (column < 0 || column >= REGISTER_COUNT || dwarf_frame_cfa(row.frame, &cfa, &count) != 0 ||
        count == 0) {
        free(row.frame);
        return NULL;
    }
    row.return_column = (uint8_t)column;
    if (count == 1 && cfa->atom == DW_OP_bregx && cfa->number < arch->register_count) {
        row.cfa_register = (uint8_t)cfa->number;
        row.cfa_offset = (int64_t)cfa->number2;
    }
    row.is_simple = !in_debug_frame && !row.is_signal && row.cfa_register != NO_REGISTER &&
                    column == arch->return_register;
    for (unsigned number = 0; number < REGISTER_COUNT; number++)
        if (number < arch->register_count || number == row.return_column)
            row.is_simple &= read_rule(&row, arch, number);
    struct cfi_row *kept = ALLOCATE(struct cfi_row, 1);
    *kept = row;
    return kept;
}

static uint32_t saved_below_sp(const struct cfi_row *row, const struct arch *arch)
{
    uint32_t below = 0;
    for (unsigned number = 0; row->cfa_register == arch->sp && number < arch->register_count;
         number++)
        if (row->rules[number].kind == RULE_AT_OFFSET &&
            row->rules[number].offset + row->cfa_offset < 0)
            below |= UINT32_C(1) << number;
    return below;
}

/* Compilers leave a popped register's rule pointing below sp, where a perf sample has no bytes. A
 * leaf function may really keep a register there, but then its slot was never inside the frame. */
void cfi_forget_popped(const struct cfi_tables *tables, const struct arch *arch, uint64_t address,
                       struct cfi_row *row)
{
    enum { MOST_EARLIER_ROWS = 8 };
    uint32_t doubtful = saved_below_sp(row, arch);
    for (int i = 0; doubtful && i < MOST_EARLIER_ROWS; i++) {
        AUTO_FREE struct cfi_row *earlier = cfi_find_row(tables, arch, address - 1, false);
        if (!earlier)
            return;
        dwarf_frame_info(earlier->frame, &address, NULL, NULL);
        free(earlier->frame);
        const uint32_t popped = doubtful & earlier->changed & ~saved_below_sp(earlier, arch);
        for (uint32_t left = popped; left; left &= left - 1)
            row->rules[__builtin_ctz(left)].kind = RULE_SAME;
        row->changed &= ~popped;
        doubtful &= earlier->changed & ~popped;
    }
}

bool cfi_is_entry(const struct cfi_tables *tables, const struct arch *arch, uint64_t address)
{
    AUTO_FREE struct cfi_row *row = cfi_find_row(tables, arch, address, false);
    if (!row)
        return false;
    free(row->frame);
    return row->cfa_register == arch->sp && row->cfa_offset == arch->pushed_by_call;
}

struct evaluation {
    struct expression_context context;
    struct walk *walk;
};

static bool read_for_expression(struct expression_context *context, uint64_t address, size_t size,
                                uint64_t *value)
{
    return walk_read(CONTAINER_OF(context, struct evaluation, context)->walk, address, size, value);
}

static enum step_status evaluate(struct evaluation *evaluation, const Dwarf_Op *operations,
                                 size_t count, struct expression_result *result)
{
    static const enum step_status statuses[] = {[EXPRESSION_OK] = STEP_OK,
                                                [EXPRESSION_NEEDS_REGISTER] = STEP_NEEDS_REGISTER,
                                                [EXPRESSION_NEEDS_MEMORY] = STEP_NEEDS_MEMORY,
                                                [EXPRESSION_BAD] = STEP_NO_RULE};
    return statuses[expression_evaluate(&evaluation->context, operations, count, result)];
}

static enum step_status find_cfa(struct evaluation *evaluation, const struct cfi_row *row)
{
    struct expression_context *context = &evaluation->context;
    struct expression_result result = {0};
    enum step_status status = STEP_OK;
    if (row->cfa_register == NO_REGISTER) {
        Dwarf_Op *operations;
        size_t count;
        status = dwarf_frame_cfa(row->frame, &operations, &count) == 0
                     ? evaluate(evaluation, operations, count, &result)
                     : STEP_NO_RULE;
    } else if (register_known(context->registers, row->cfa_register)) {
        result.value = context->registers->value[row->cfa_register] + (uint64_t)row->cfa_offset;
    } else {
        status = STEP_NEEDS_REGISTER;
    }
    context->cfa = arch_wrap(context->arch, result.value);
    context->has_cfa = true;
    return status;
}

static enum step_status recover(struct evaluation *evaluation, const struct cfi_row *row,
                                unsigned number, uint64_t *value)
{
    const struct expression_context *context = &evaluation->context;
    const struct cfi_rule *rule = &row->rules[number];
    struct expression_result result = {context->cfa + (uint64_t)(int64_t)rule->offset, true};
    if (rule->kind == RULE_SAME) {
        *value = context->registers->value[number];
        return register_known(context->registers, number) ? STEP_OK
               : context->arch->has_link_register         ? STEP_NEEDS_REGISTER
                                                          : STEP_NO_RULE;
    }
    if (rule->kind == RULE_EXPRESSION) {
        Dwarf_Op room[3], *operations;
        size_t count;
        const enum step_status status =
            dwarf_frame_register(row->frame, (int)number, room, &operations, &count) == 0
                ? evaluate(evaluation, operations, count, &result)
                : STEP_NO_RULE;
        if (status != STEP_OK)
            return status;
    }
    *value = result.value;
    /* In a realigned frame, gcc says that fp is saved where fp points, and goes on saying so after
     * the epilogue has restored fp. It then points outside the frame. */
    const uint64_t sp = context->registers->value[context->arch->sp];
    if (number == context->arch->fp && rule->kind == RULE_EXPRESSION && !row->is_signal &&
        row->cfa_register != NO_REGISTER && register_known(context->registers, number) &&
        *value == context->registers->value[number] && *value - sp >= context->cfa - sp)
        return STEP_OK;
    return !result.is_address ||
                   walk_read(evaluation->walk, result.value, context->arch->word_size, value)
               ? STEP_OK
               : STEP_NEEDS_MEMORY;
}

enum step_status cfi_step(struct walk *walk, const struct cursor *from, const struct cfi_row *row,
                          uint64_t bias, struct cursor *to)
{
    const struct arch *arch = walk->arch;
    if (row->rules[row->return_column].kind == RULE_UNDEFINED)
        return STEP_OUTERMOST;
    struct evaluation evaluation = {
        {.arch = arch, .registers = &from->registers, .bias = bias, .read = read_for_expression},
        walk};
    uint64_t return_address = 0;
    enum step_status status = find_cfa(&evaluation, row);
    if (status == STEP_OK)
        status = recover(&evaluation, row, row->return_column, &return_address);
    if (status != STEP_OK)
        return status;
    *to = cursor_for_caller(walk, from, row->is_signal ? METHOD_SIGNAL : METHOD_CFI);
    to->exact = row->is_signal;
    cursor_set_return_address(walk, to, return_address);
    register_set(&to->registers, arch->sp, evaluation.context.cfa);
    for (uint32_t left = row->changed & ~(UINT32_C(1) << row->return_column); left;
         left &= left - 1) {
        const unsigned number = (unsigned)__builtin_ctz(left);
        uint64_t value = 0;
        if (recover(&evaluation, row, number, &value) == STEP_OK)
            register_set(&to->registers, number, value);
        else if (number != arch->sp)
            register_forget(&to->registers, number);
    }
    return STEP_OK;
}
