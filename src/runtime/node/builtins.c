#include "runtime/node/builtins.h"

/* No function is nearly as long as the block, which has more than twice this size. */
enum { SMALLEST_BLOCK = 512 << 10 };

/* Returns the stretch around `address` in which no unwind table starts, if it is long enough. The
 * function that comes before the block is its first part. */
static struct range long_stretch_at(const struct module_rules *rules, uint64_t address)
{
    struct range stretch = {.end = cfi_next_function(&rules->tables, address)};
    stretch.end = stretch.end ? stretch.end : object_all_code(rules->object).end;
    return cfi_function_start(&rules->tables, address, &stretch.start) && address < stretch.end &&
                   stretch.end - stretch.start >= SMALLEST_BLOCK
               ? stretch
               : (struct range){0};
}

enum site_role builtins_role(const struct module_rules *rules, const struct site *site)
{
    if (rules->arch->id != ARCH_X86_64 || !long_stretch_at(rules, site->address).end)
        return ROLE_PLAIN;
    AUTO_FREE struct cfi_row *row = cfi_find_row(&rules->tables, rules->arch, site->address, false);
    if (row)
        free(row->frame);
    return row ? ROLE_PLAIN : ROLE_GENERATED;
}

bool builtins_are_copied_to(const struct v8 *v8, struct range mapping)
{
    enum { COMPARED = 128, LONGEST_FUNCTION = 64 << 10 };
    const struct inspection *inspection = v8->inspection;
    const struct module_rules *rules =
        module_rules_get(inspection->unwinder, inspection->object->index);
    const struct range code = object_all_code(inspection->object);
    uint8_t first[COMPARED];
    if (!rules || mapping.end - mapping.start < SMALLEST_BLOCK ||
        !heap_read(v8->heap, mapping.start, first, sizeof first) ||
        !memcmp(first, first + 1, sizeof first - 1))
        return false;
    for (uint64_t at = code.start; at < code.end; at += SMALLEST_BLOCK) {
        const struct range stretch = long_stretch_at(rules, at);
        const struct span bytes =
            span_part(object_bytes(inspection->object, stretch.start), 0, LONGEST_FUNCTION);
        if (stretch.end && bytes.data && memmem(bytes.data, bytes.size, first, sizeof first))
            return true;
    }
    return false;
}
