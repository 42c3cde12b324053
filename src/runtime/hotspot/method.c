#include "runtime/hotspot/method.h"

enum { MOST_LINE_ENTRIES = 1 << 16 };

struct line_entry {
    uint32_t bytecode, line;
};

bool method_is_native(struct vm *vm, uint64_t method)
{
    enum { ACCESS_NATIVE = 0x100 };
    return heap_integer(vm->heap, method + vm_value(vm, "Method::_access_flags"), 2) &
           ACCESS_NATIVE;
}

static struct range bytecode_of(struct vm *vm, uint64_t constant_part)
{
    const uint64_t start = constant_part + vm_value(vm, "ConstMethod");
    return (struct range){start, start + vm_read(vm, constant_part, "ConstMethod::_code_size")};
}

uint32_t method_bytecode_index(struct vm *vm, uint64_t method, uint64_t pointer)
{
    const struct range code = bytecode_of(vm, vm_read(vm, method, "Method::_constMethod"));
    return pointer >= code.start && pointer < code.end ? (uint32_t)(pointer - code.start)
                                                       : NO_BYTECODE;
}

bool method_has_goto_at(struct vm *vm, uint64_t method, uint32_t bytecode)
{
    enum { GOTO = 0xa7 };
    const struct range code = bytecode_of(vm, vm_read(vm, method, "Method::_constMethod"));
    return bytecode < code.end - code.start &&
           heap_integer(vm->heap, code.start + bytecode, 1) == GOTO;
}

static uint32_t read_signed(struct vm *vm, uint64_t *address)
{
    const uint32_t folded = vm_read_packed(vm, address);
    return folded >> 1 ^ (0 - (folded & 1));
}

/* One byte holds both steps where they are small. */
static bool next_line_entry(struct vm *vm, uint64_t *address, struct line_entry *entry)
{
    enum { LONG_FORM = 0xff, LINE_BITS = 3 };
    const uint32_t byte = (uint32_t)heap_integer(vm->heap, (*address)++, 1);
    entry->bytecode += byte == LONG_FORM ? read_signed(vm, address) : byte >> LINE_BITS;
    entry->line += byte == LONG_FORM ? read_signed(vm, address) : byte % (1 << LINE_BITS);
    return byte != 0;
}

static bool has_lines(struct vm *vm, uint64_t constant_part)
{
    return vm_read(vm, constant_part, "ConstMethod::_flags._flags|ConstMethod::_flags") &
           vm_value(vm, "ConstMethodFlags::_misc_has_linenumber_table|"
                        "ConstMethod::_has_linenumber_table");
}

/* The table follows the bytecode, and is not sorted. */
static uint32_t line_at(struct vm *vm, uint64_t constant_part, uint32_t bytecode)
{
    const struct range code = bytecode_of(vm, constant_part);
    if (bytecode >= code.end - code.start || !has_lines(vm, constant_part))
        return 0;
    struct line_entry entry = {0}, best = {0};
    uint64_t address = code.end;
    for (int i = 0; i < MOST_LINE_ENTRIES && next_line_entry(vm, &address, &entry); i++) {
        if (entry.bytecode == bytecode)
            return entry.line;
        if (entry.bytecode < bytecode && entry.bytecode >= best.bytecode)
            best = entry;
    }
    return best.line;
}

/* Java writes packages with dots, and a slash before the address that ends a hidden class's name.
 */
char *class_name(struct vm *vm, uint64_t class)
{
    char *name = vm_symbol(vm, vm_read(vm, class, "Klass::_name"));
    for (char *slash = name; slash && (slash = strchr(slash, '/'));)
        *slash = '.';
    char *address = name ? strstr(name, "+0x") : NULL;
    if (address)
        *address = '/';
    return name;
}

static char *source_name(struct vm *vm, uint64_t class, uint64_t pool)
{
    return vm_pool_text(vm, pool,
                        vm_has(vm, "ConstantPool::_source_file_name_index")
                            ? vm_read(vm, pool, "ConstantPool::_source_file_name_index")
                            : vm_read(vm, class, "InstanceKlass::_source_file_name_index"));
}

static bool read_place(struct vm *vm, uint64_t method, uint32_t bytecode, struct place *place)
{
    const uint64_t constant_part = vm_read(vm, method, "Method::_constMethod");
    const uint64_t pool = vm_read(vm, constant_part, "ConstMethod::_constants");
    const uint64_t class = vm_read(vm, pool, "ConstantPool::_pool_holder");
    /* A class that was redefined has a newer pool than its running methods. */
    const uint64_t newest_pool = vm_read(vm, class, "InstanceKlass::_constants");
    if (vm_read(vm, newest_pool, "ConstantPool::_pool_holder") != class)
        return false;
    AUTO_FREE char *owner = class_name(vm, class);
    AUTO_FREE char *name =
        vm_pool_text(vm, pool, vm_read(vm, constant_part, "ConstMethod::_name_index"));
    if (!owner || !name)
        return false;
    *place = (struct place){.function = text_format("%s.%s", owner, name),
                            .source = source_name(vm, class, newest_pool),
                            .line = line_at(vm, constant_part, bytecode),
                            .runtime = JAVA_KEYWORD};
    return true;
}

bool method_place(struct vm *vm, uint64_t method, uint32_t bytecode, struct place *place)
{
    struct vm_known_place *known =
        &vm->known_places[hash_integer(hash_integer(0, method), bytecode) % VM_KNOWN_PLACES];
    if (!known->place.function || known->method != method || known->bytecode != bytecode) {
        place_deinit(&known->place);
        *known = (struct vm_known_place){.method = method, .bytecode = bytecode};
        if (!read_place(vm, method, bytecode, &known->place))
            return false;
    }
    *place = known->place;
    place->function = text_copy(place->function);
    place->source = text_copy(place->source);
    return true;
}
