#include "object/symbol_table.h"

#include "object/dynamic.h"
#include "object/inflate.h"

/* A file's addresses lie within 4 GiB of its base, or it gets no names there. */
struct entry {
    const char *name;
    uint32_t start, size;
    uint32_t reach; /* the furthest end of this entry and those before it */
    uint8_t binding;
    bool is_variable, is_thumb;
    bool is_open; /* it has no size, so it runs to the next function or the end of its section */
};

struct symbol_table {
    struct entry *entries;
    size_t count;
};

static void add_symbols(const struct object *object, const struct elf_file *file,
                        const struct elf_symbols *symbols)
{
    struct symbol_table *table = object->symbols;
    struct elf_symbol symbol;
    for (size_t i = 0; elf_symbol_at(symbols, i, &symbol); i++) {
        const bool is_function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
        const bool is_thumb = is_function && object->file.arch == &arch_arm && (symbol.value & 1);
        const uint64_t address = symbol.value - is_thumb,
                       start = address - object->file.link_address;
        if (!symbol.name || symbol.section == SHN_UNDEF || symbol.section >= SHN_LORESERVE ||
            start > UINT32_MAX ||
            (!is_function && symbol.type != STT_OBJECT && symbol.type != STT_NOTYPE))
            continue;
        uint64_t size = symbol.size;
        if (symbol.type == STT_NOTYPE || (is_function && size == 0)) {
            /* Labels in assembly. "$" marks ARM's mapping symbols, and "." an assembler's own. */
            struct elf_section section;
            if (!file || !elf_file_section_at(file, symbol.section, &section) ||
                !(section.header.sh_flags & SHF_EXECINSTR) || strchr("$.", symbol.name[0]) ||
                address - section.header.sh_addr >= section.header.sh_size)
                continue;
            size = size ? size : section.header.sh_addr + section.header.sh_size - address;
        }
        if (size)
            *PUSH(table->entries, table->count) = (struct entry){
                symbol.name, (uint32_t)start, (uint32_t)min_u64(size, UINT32_MAX - start),
                0,           symbol.binding,  symbol.type == STT_OBJECT,
                is_thumb,    symbol.size == 0};
    }
}

static bool add_symtab(struct object *object, const struct elf_file *file)
{
    struct elf_section entries, names;
    if (!file || !elf_file_find_section(file, ".symtab", &entries))
        return false;
    if (!entries.bytes.size || !elf_file_section_at(file, entries.header.sh_link, &names) ||
        !names.bytes.size) {
        object_note(object, "its symbol table is damaged");
        return false;
    }
    add_symbols(object, file,
                &(struct elf_symbols){entries.bytes, names.bytes, file->header.word_size});
    return true;
}

/* A radix sort: qsort took longer than all the rest of a small dump. */
static void sort_by_start(struct symbol_table *table)
{
    enum { BITS = 11, BUCKETS = 1 << BITS };
    uint32_t all_bits = 0;
    for (size_t i = 0; i < table->count; i++)
        all_bits |= table->entries[i].start;
    struct entry *spare = reallocate(NULL, table->count, sizeof *spare);
    for (unsigned shift = 0; shift < 32 && all_bits >> shift; shift += BITS) {
        size_t next[BUCKETS + 1] = {0};
        for (size_t i = 0; i < table->count; i++)
            next[(table->entries[i].start >> shift) % BUCKETS + 1]++;
        for (size_t i = 1; i < BUCKETS; i++)
            next[i] += next[i - 1];
        for (size_t i = 0; i < table->count; i++)
            spare[next[(table->entries[i].start >> shift) % BUCKETS]++] = table->entries[i];
        struct entry *sorted = spare;
        spare = table->entries;
        table->entries = sorted;
    }
    free(spare);
}

static void settle_extents(struct symbol_table *table)
{
    uint32_t next_start = UINT32_MAX, reach = 0;
    for (size_t i = table->count; i-- > 0;) {
        struct entry *entry = &table->entries[i];
        if (i + 1 < table->count && entry[1].start > entry->start)
            next_start = entry[1].start;
        if (entry->is_open)
            entry->size = (uint32_t)min_u64(entry->size, next_start - entry->start);
    }
    for (size_t i = 0; i < table->count; i++)
        reach = table->entries[i].reach =
            (uint32_t)max_u64(reach, table->entries[i].start + table->entries[i].size);
}

static const struct symbol_table *load(struct object *object)
{
    if (object->symbols)
        return object->symbols;
    const bool allowed = !object->objects->tables_only;
    const bool has_own = elf_file_section(&object->binary, ".symtab").size;
    const struct elf_file *debug = allowed && !has_own ? object_debug_file(object) : NULL;
    object->symbols = ALLOCATE(struct symbol_table, 1);
    if (!allowed)
        return object->symbols;
    object_work_on(object, debug ? STAGE_DEBUG : STAGE_BINARY,
                   debug ? debug->bytes.size : object->binary.bytes.size);
    if (!add_symtab(object, debug ? debug : &object->binary)) {
        const struct span packed = elf_file_section(&object->binary, ".gnu_debugdata");
        struct elf_file mini;
        if (packed.size && inflate_mini_debug_info(packed, &mini))
            add_symtab(object, &mini);
        else if (packed.size)
            object_note(object, "its MiniDebugInfo is damaged");
    }
    /* A partly stripped table may lack them. Without all labels, one that has no size proves
     * nothing. */
    add_symbols(object, NULL, dynamic_symbols(object));
    sort_by_start(object->symbols);
    settle_extents(object->symbols);
    return object->symbols;
}

/* Lower is better. */
static uint64_t rank(const struct entry *entry)
{
    const uint64_t underscores = text_starts_with(entry->name, "_Z") ? 0 : strspn(entry->name, "_");
    const char *version = strchr(entry->name, '@');
    const uint64_t is_old_version = version && version[1] != '@';
    const uint64_t length = version ? (uint64_t)(version - entry->name) : strlen(entry->name);
    return (uint64_t)entry->is_open << 62 | (uint64_t)(entry->binding == STB_LOCAL) << 61 |
           underscores << 40 | is_old_version << 39 | (uint64_t)(entry->binding == STB_WEAK) << 38 |
           length;
}

static bool is_better(const struct entry *entry, const struct entry *best)
{
    if (!best || entry->is_open != best->is_open)
        return !best || best->is_open;
    if (entry->start != best->start)
        return entry->start > best->start;
    const uint64_t own = rank(entry), other = rank(best);
    return own < other || (own == other && strcmp(entry->name, best->name) < 0);
}

enum lookup { LOOKUP_FUNCTION, LOOKUP_VARIABLE, LOOKUP_BEFORE };

static bool look_up(struct object *object, uint64_t address, enum lookup kind,
                    struct symbol_match *match)
{
    enum { MOST_OVERLAPS = 4096 };
    const struct symbol_table *table = load(object);
    const uint64_t base = object->file.link_address, offset = address - base;
    size_t low = 0, high = table->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (table->entries[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *best = NULL;
    for (size_t i = low; i-- > 0 && low - i < MOST_OVERLAPS;) {
        const struct entry *entry = &table->entries[i];
        if (kind == LOOKUP_BEFORE ? entry->start != table->entries[low - 1].start
                                  : entry->reach <= offset)
            break;
        if ((kind == LOOKUP_BEFORE || offset - entry->start < entry->size) &&
            entry->is_variable == (kind == LOOKUP_VARIABLE) && is_better(entry, best))
            best = entry;
    }
    if (best)
        *match =
            (struct symbol_match){best->name, base + best->start, base + best->start + best->size,
                                  best->is_thumb, best->binding != STB_LOCAL};
    return best != NULL;
}

bool symbol_table_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_FUNCTION, match);
}

bool symbol_table_variable(struct object *object, uint64_t address, struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_VARIABLE, match);
}

bool symbol_table_function_before(struct object *object, uint64_t address,
                                  struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_BEFORE, match);
}
