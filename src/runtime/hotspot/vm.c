#include "runtime/hotspot/vm.h"

enum { MOST_ENTRIES = 1 << 13, WIDEST_ENTRY = 256, MOST_BASES = 16 };

enum table_id { VM_FIELDS, VM_TYPES, VM_INTS, VM_LONGS, VM_TABLE_COUNT };

/* Where each column lies in an entry of one table. A column that the table lacks is at 0. */
struct columns {
    uint64_t name, value, owner, type, address;
};

static uint64_t hash_name(const char *name, size_t length)
{
    return hash_bytes(0, (struct span){(const uint8_t *)name, length});
}

static uint64_t hash_type(const char *type)
{
    static const char *const qualifiers[] = {"const ", "volatile ", NULL};
    while (text_starts_with_any(type, qualifiers))
        type = strchr(type, ' ') + 1;
    return type ? hash_name(type, strlen(type)) : 0;
}

static const char *text_at(struct vm *vm, uint64_t pointer)
{
    return inspection_constant(vm->inspection, heap_word(vm->heap, pointer));
}

/* Returns false for the empty entry that ends a table. */
static bool load_entry(struct vm *vm, enum table_id id, const struct columns *columns,
                       uint64_t entry)
{
    const char *name = text_at(vm, entry + columns->name);
    if (!name)
        return false;
    uint64_t hash = hash_name(name, strlen(name));
    uint64_t value = heap_integer(vm->heap, entry + columns->value, id == VM_INTS ? 4 : VM_WORD);
    if (id == VM_INTS)
        value = (uint64_t)sign_extend(value, 32);
    if (id == VM_FIELDS) {
        hash = hash_integer(hash_type(text_at(vm, entry + columns->owner)), hash);
        /* A field has an offset or an address, and the other is 0. */
        value += heap_word(vm->heap, entry + columns->address);
    }
    const uint64_t type = id <= VM_TYPES ? hash_type(text_at(vm, entry + columns->type)) : 0;
    table_add(&vm->entry_by_hash, hash, vm->entry_count);
    *PUSH(vm->entries, vm->entry_count) = (struct vm_entry){value, type};
    return true;
}

/* Reads one of the exported variables that describe a table. Returns 0 if there is none. */
static uint64_t read_exported(struct vm *vm, enum table_id id, const char *suffix)
{
    static const char *const tables[] = {"Struct", "Type", "IntConstant", "LongConstant"};
    AUTO_FREE char *name = text_format("gHotSpotVM%s%s", tables[id], suffix);
    return heap_word(vm->heap, inspection_export(vm->inspection, name));
}

static struct columns read_columns(struct vm *vm, enum table_id id)
{
    if (id == VM_FIELDS)
        return (struct columns){.name = read_exported(vm, id, "EntryFieldNameOffset"),
                                .value = read_exported(vm, id, "EntryOffsetOffset"),
                                .owner = read_exported(vm, id, "EntryTypeNameOffset"),
                                .type = read_exported(vm, id, "EntryTypeStringOffset"),
                                .address = read_exported(vm, id, "EntryAddressOffset")};
    if (id == VM_TYPES)
        return (struct columns){.name = read_exported(vm, id, "EntryTypeNameOffset"),
                                .value = read_exported(vm, id, "EntrySizeOffset"),
                                .type = read_exported(vm, id, "EntrySuperclassNameOffset")};
    return (struct columns){.name = read_exported(vm, id, "EntryNameOffset"),
                            .value = read_exported(vm, id, "EntryValueOffset")};
}

static bool load_table(struct vm *vm, enum table_id id)
{
    const uint64_t entries = read_exported(vm, id, "s");
    const uint64_t stride = read_exported(vm, id, "EntryArrayStride");
    const struct columns columns = read_columns(vm, id);
    if (!stride || stride > WIDEST_ENTRY)
        return false;
    for (uint64_t i = 0; i < MOST_ENTRIES; i++)
        if (!load_entry(vm, id, &columns, entries + i * stride))
            return i > 0;
    return false;
}

/* Up to Java 8, HotSpot had version numbers of its own, which were 17 higher. */
static unsigned read_version(struct vm *vm)
{
    enum { OLD_NUMBERING = 17 };
    const unsigned major = (unsigned)vm_read_static(vm, "Abstract_VM_Version::_vm_major_version");
    return vm_has(vm, "Abstract_VM_Version::_vm_security_version") || major < OLD_NUMBERING
               ? major
               : major - OLD_NUMBERING;
}

bool vm_load(struct vm *vm)
{
    for (enum table_id id = 0; id < VM_TABLE_COUNT; id++)
        if (!load_table(vm, id))
            return false;
    vm->version = read_version(vm);
    return true;
}

void vm_deinit(struct vm *vm)
{
    for (size_t i = 0; i < VM_KNOWN_PLACES; i++)
        place_deinit(&vm->known_places[i].place);
    free(vm->entries);
    free(vm->meanings);
    table_deinit(&vm->entry_by_hash);
    table_deinit(&vm->meaning_by_name);
}

static const struct vm_entry *entry_of(const struct vm *vm, uint64_t hash)
{
    const size_t index = table_find(&vm->entry_by_hash, hash);
    return index == NOT_FOUND ? NULL : &vm->entries[index];
}

static const struct vm_entry *find_field(const struct vm *vm, uint64_t type, uint64_t field)
{
    for (int depth = 0; depth < MOST_BASES; depth++) {
        const struct vm_entry *found = entry_of(vm, hash_integer(type, field));
        const struct vm_entry *owner = entry_of(vm, type);
        if (found || !owner)
            return found;
        type = owner->type;
    }
    return NULL;
}

static const struct vm_entry *find_entry(const struct vm *vm, const char *name, size_t length)
{
    const struct vm_entry *whole = entry_of(vm, hash_name(name, length));
    /* An array's index may have colons of its own. */
    const char *colon = memrchr(name, ':', min_size(length, strcspn(name, "[")));
    if (whole || !colon)
        return whole;
    const size_t start = (size_t)(colon - name) + 1;
    return find_field(vm, hash_name(name, start - 2), hash_name(colon + 1, length - start));
}

/* The table of types leaves out most pointers, so an unlisted type is a word wide. */
static struct heap_field resolve(const struct vm *vm, const char *names)
{
    for (const char *name = names; *name; name += *name == '|') {
        const size_t length = strcspn(name, "|");
        const struct vm_entry *entry = find_entry(vm, name, length);
        const struct vm_entry *type = entry ? entry_of(vm, entry->type) : NULL;
        if (entry)
            return (struct heap_field){
                entry->value,
                (uint8_t)(type && type->value ? min_u64(type->value, VM_WORD) : VM_WORD)};
        name += length;
    }
    return (struct heap_field){0};
}

static struct heap_field meaning_of(struct vm *vm, const char *name)
{
    const size_t index = table_find(&vm->meaning_by_name, (uintptr_t)name);
    if (index != NOT_FOUND)
        return vm->meanings[index];
    const struct heap_field meaning = resolve(vm, name);
    table_add(&vm->meaning_by_name, (uintptr_t)name, vm->meaning_count);
    *PUSH(vm->meanings, vm->meaning_count) = meaning;
    return meaning;
}

bool vm_has(struct vm *vm, const char *name)
{
    return meaning_of(vm, name).size;
}

uint64_t vm_value(struct vm *vm, const char *name)
{
    const struct heap_field meaning = meaning_of(vm, name);
    heap_require(vm->heap, meaning.size);
    return meaning.offset;
}

uint64_t vm_read(struct vm *vm, uint64_t object, const char *field)
{
    const struct heap_field meaning = meaning_of(vm, field);
    heap_require(vm->heap, meaning.size);
    return heap_member(vm->heap, object, meaning);
}

uint64_t vm_read_static(struct vm *vm, const char *field)
{
    return vm_read(vm, 0, field);
}

bool vm_option(struct vm *vm, const char *option, bool otherwise)
{
    const uint64_t first = vm_read_static(vm, "JVMFlag::flags|Flag::flags");
    const uint64_t count = vm_read_static(vm, "JVMFlag::numFlags|Flag::numFlags");
    const uint64_t size = vm_value(vm, "JVMFlag|Flag"),
                   name_at = vm_value(vm, "JVMFlag::_name|Flag::_name");
    for (uint64_t i = 0; i < min_u64(count, MOST_ENTRIES); i++) {
        const uint64_t flag = first + i * size;
        if (text_equal(text_at(vm, flag + name_at), option))
            return heap_integer(vm->heap, vm_read(vm, flag, "JVMFlag::_addr|Flag::_addr"), 1);
    }
    return otherwise;
}

uint32_t vm_read_packed(struct vm *vm, uint64_t *address)
{
    enum { MOST_BYTES = 5, CONTINUES = 192, BITS_PER_BYTE = 6, FIRST_WITHOUT_ZEROS = 20 };
    const uint32_t bias = vm->version >= FIRST_WITHOUT_ZEROS;
    uint32_t value = 0, byte = CONTINUES;
    for (unsigned i = 0; i < MOST_BYTES && byte >= CONTINUES; i++) {
        byte = (uint32_t)heap_integer(vm->heap, (*address)++, 1);
        value += (byte - bias) << (BITS_PER_BYTE * i);
    }
    return value;
}

char *vm_symbol(struct vm *vm, uint64_t symbol)
{
    uint8_t text[HEAP_LONGEST_NAME];
    const uint64_t length = vm_read(vm, symbol, "Symbol::_length");
    /* A name never holds a zero byte, since Java writes that character as two other bytes. */
    if (!length || length > sizeof text ||
        !heap_read(vm->heap, symbol + vm_value(vm, "Symbol::_body"), text, (size_t)length) ||
        memchr(text, 0, (size_t)length))
        return NULL;
    return text_copy_part((const char *)text, (size_t)length);
}

char *vm_pool_text(struct vm *vm, uint64_t pool, uint64_t index)
{
    enum { TAG_UTF8 = 1 };
    const uint64_t tags =
        vm_read(vm, pool, "ConstantPool::_tags") + vm_value(vm, "Array<u1>::_data");
    if (index >= vm_read(vm, pool, "ConstantPool::_length") ||
        heap_integer(vm->heap, tags + index, 1) != TAG_UTF8)
        return NULL;
    return vm_symbol(vm,
                     heap_word(vm->heap, pool + vm_value(vm, "ConstantPool") + index * VM_WORD));
}
