#include "object/symbol_table.h"

#include "object/dynamic.h"
#include "object/inflate.h"

/* `start` is a 32-bit offset from the file's base, so symbols beyond 4 GiB are left out. */
struct entry {
    const char *name;
    uint32_t start, size;
    uint32_t reach; /* the furthest end of this entry and those before it */
    uint8_t binding;
    bool is_variable : 1, is_thumb : 1, is_indirect : 1;
    bool is_open; /* it has no size, so it runs to the next function or the end of its section */
};

struct entries {
    struct entry *items;
    size_t count;
};

struct symbol_source {
    struct elf_symbols symbols;
    const struct elf_file *file; /* NULL if its sections are not known */
};

struct symbol_table {
    struct symbol_source sources[2];
    size_t source_count;
    struct elf_file mini;
    bool sought_ada, has_ada;
    unsigned lookups;
    struct entries sorted;
    /* Unwinding, locks and naming all ask about the same few addresses. */
    struct symbol_match *answers; /* one without a name stands for "none" */
    size_t answer_count;
    struct table answer_by_question;
};

/* For this many lookups, a scan for each address is cheaper than sorting the table. */
enum { LOOKUPS_BEFORE_SORTING = 24 };

static bool make_entry(const struct object *object, const struct symbol_source *source,
                       size_t index, struct entry *entry)
{
    struct elf_symbol symbol;
    if (!elf_symbol_at(&source->symbols, index, &symbol))
        return false;
    const bool is_function = symbol.type == STT_FUNC || symbol.type == STT_GNU_IFUNC;
    const bool is_thumb = is_function && source->symbols.has_thumb && (symbol.value & 1);
    const uint64_t address = symbol.value - is_thumb, start = address - object->file.link_address;
    if (!symbol.name || symbol.section == SHN_UNDEF || symbol.section >= SHN_LORESERVE ||
        start > UINT32_MAX ||
        (!is_function && symbol.type != STT_OBJECT && symbol.type != STT_NOTYPE))
        return false;
    uint64_t size = symbol.size;
    if (symbol.type == STT_NOTYPE || (is_function && size == 0)) {
        /* Labels in assembly count as functions, except ARM's mapping symbols ("$") and the
         * assembler's local labels ("."). */
        struct elf_section section;
        if (!source->file || strchr("$.", symbol.name[0]) ||
            !elf_file_section_at(source->file, symbol.section, &section) ||
            !(section.header.sh_flags & SHF_EXECINSTR) ||
            address - section.header.sh_addr >= section.header.sh_size)
            return false;
        size = size ? size : section.header.sh_addr + section.header.sh_size - address;
    }
    *entry = (struct entry){symbol.name,
                            (uint32_t)start,
                            (uint32_t)min_u64(size, UINT32_MAX - start),
                            0,
                            symbol.binding,
                            symbol.type == STT_OBJECT,
                            is_thumb,
                            symbol.type == STT_GNU_IFUNC,
                            symbol.size == 0};
    return size > 0;
}

static struct entries gather_all(const struct object *object)
{
    struct entries entries = {0};
    struct entry entry;
    for (size_t s = 0; s < object->symbols->source_count; s++) {
        const struct symbol_source *source = &object->symbols->sources[s];
        for (size_t i = 0, count = elf_symbols_count(&source->symbols); i < count; i++)
            if (make_entry(object, source, i, &entry))
                *PUSH(entries.items, entries.count) = entry;
    }
    return entries;
}

static void drop_superseded(struct entries *entries, uint64_t offset, uint64_t below,
                            uint64_t above)
{
    size_t kept = 0;
    for (size_t i = 0; i < entries->count; i++) {
        const struct entry *entry = &entries->items[i];
        if ((entry->start >= below && entry->start <= above) ||
            (!entry->is_open && offset - entry->start < entry->size))
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
}

/* Collects only the entries that matter for one address: those that cover it, and its nearest
 * neighbours. */
static struct entries gather_around(const struct object *object, uint64_t offset)
{
    enum { PRUNE_EVERY = 64 };
    struct entries entries = {0};
    uint64_t below = 0, above = UINT32_MAX;
    struct entry entry;
    for (size_t s = 0; s < object->symbols->source_count; s++) {
        const struct symbol_source *source = &object->symbols->sources[s];
        for (size_t i = 0, count = elf_symbols_count(&source->symbols); i < count; i++) {
            uint64_t size;
            /* For a Thumb function, `value` is one more than its start. */
            const uint64_t value =
                elf_symbol_extent(&source->symbols, i, &size) - object->file.link_address;
            if ((value - below > above + 1 - below && offset - value >= size) ||
                !make_entry(object, source, i, &entry))
                continue;
            if (entry.start <= offset)
                below = max_u64(below, entry.start);
            else
                above = min_u64(above, entry.start);
            *PUSH(entries.items, entries.count) = entry;
            if (entries.count % PRUNE_EVERY == 0)
                drop_superseded(&entries, offset, below, above);
        }
    }
    drop_superseded(&entries, offset, below, above);
    return entries;
}

static bool add_symtab(struct object *object, const struct elf_file *file)
{
    struct elf_section entries, names;
    if (!elf_file_find_section(file, ".symtab", &entries))
        return false;
    if (!entries.bytes.size || !elf_file_section_at(file, entries.header.sh_link, &names) ||
        !names.bytes.size) {
        object_note(object, "its symbol table is damaged");
        return false;
    }
    object->symbols->sources[object->symbols->source_count++] = (struct symbol_source){
        {entries.bytes, names.bytes, file->header.word_size, file->header.arch == &arch_arm}, file};
    return true;
}

/* A radix sort, since large programs have millions of symbols. */
static void sort_by_start(struct entries *table)
{
    enum { BITS = 8, BUCKETS = 1 << BITS };
    uint32_t all_bits = 0;
    for (size_t i = 0; i < table->count; i++)
        all_bits |= table->items[i].start;
    struct entry *spare = reallocate(NULL, table->count, sizeof *spare);
    for (unsigned shift = 0; shift < 32 && all_bits >> shift; shift += BITS) {
        size_t next[BUCKETS + 1] = {0};
        for (size_t i = 0; i < table->count; i++)
            next[(table->items[i].start >> shift) % BUCKETS + 1]++;
        for (size_t i = 1; i < BUCKETS; i++)
            next[i] += next[i - 1];
        for (size_t i = 0; i < table->count; i++)
            spare[next[(table->items[i].start >> shift) % BUCKETS]++] = table->items[i];
        struct entry *sorted = spare;
        spare = table->items;
        table->items = sorted;
    }
    free(spare);
}

static void settle_extents(struct entries *table)
{
    uint32_t next_start = UINT32_MAX, reach = 0;
    for (size_t i = table->count; i-- > 0;) {
        struct entry *entry = &table->items[i];
        if (i + 1 < table->count && entry[1].start > entry->start)
            next_start = entry[1].start;
        if (entry->is_open)
            entry->size = (uint32_t)min_u64(entry->size, next_start - entry->start);
    }
    for (size_t i = 0; i < table->count; i++)
        reach = table->items[i].reach =
            (uint32_t)max_u64(reach, table->items[i].start + table->items[i].size);
}

static struct symbol_table *load(struct object *object)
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
        if (packed.size && inflate_mini_debug_info(packed, &object->symbols->mini))
            add_symtab(object, &object->symbols->mini);
        else if (packed.size)
            object_note(object, "its MiniDebugInfo is damaged");
    }
    /* The dynamic symbols are always added, since a partly stripped symbol table may lack them.
     * They do not list every label, so one without a size has no known end and is not used. */
    object->symbols->sources[object->symbols->source_count++] =
        (struct symbol_source){*dynamic_symbols(object), NULL};
    return object->symbols;
}

/* Ranks the aliases of one address. The name with the lowest rank is shown. */
static uint64_t rank(const struct entry *entry)
{
    const uint64_t underscores = text_starts_with(entry->name, "_Z") ? 0 : strspn(entry->name, "_");
    const char *version = strchr(entry->name, '@');
    const uint64_t is_old_version = version && version[1] != '@';
    const uint64_t length = version ? (uint64_t)(version - entry->name) : strlen(entry->name);
    return (uint64_t)entry->is_open << 63 | (uint64_t)entry->is_indirect << 62 |
           (uint64_t)(entry->binding == STB_LOCAL) << 61 | underscores << 40 |
           is_old_version << 39 | (uint64_t)(entry->binding == STB_WEAK) << 38 | length;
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

static const struct entries *entries_for(struct object *object, uint64_t offset,
                                         struct entries *scratch)
{
    struct symbol_table *table = load(object);
    if (table->lookups > LOOKUPS_BEFORE_SORTING)
        return &table->sorted;
    struct entries *entries = table->lookups++ == LOOKUPS_BEFORE_SORTING ? &table->sorted : scratch;
    *entries = entries == scratch ? gather_around(object, offset) : gather_all(object);
    sort_by_start(entries);
    settle_extents(entries);
    return entries;
}

static struct symbol_match search(struct object *object, uint64_t address, enum lookup kind)
{
    enum { MOST_OVERLAPS = 4096 };
    const uint64_t base = object->file.link_address, offset = address - base;
    struct entries scratch = {0};
    const struct entries *table = entries_for(object, offset, &scratch);
    size_t low = 0, high = table->count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (table->items[middle].start <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    const struct entry *best = NULL;
    for (size_t i = low; i-- > 0 && low - i < MOST_OVERLAPS;) {
        const struct entry *entry = &table->items[i];
        if (kind == LOOKUP_BEFORE ? entry->start != table->items[low - 1].start
                                  : entry->reach <= offset)
            break;
        if ((kind == LOOKUP_BEFORE || offset - entry->start < entry->size) &&
            entry->is_variable == (kind == LOOKUP_VARIABLE) && is_better(entry, best))
            best = entry;
    }
    struct symbol_match match = {0};
    if (best)
        match = (struct symbol_match){
            best->name,     base + best->start,         base + best->start + best->size,
            best->is_thumb, best->binding != STB_LOCAL, best->is_indirect};
    free(scratch.items);
    return match;
}

static bool look_up(struct object *object, uint64_t address, enum lookup kind,
                    struct symbol_match *match)
{
    struct symbol_table *table = load(object);
    const uint64_t question = address << 2 | kind;
    size_t index = table_find(&table->answer_by_question, question);
    if (index == NOT_FOUND) {
        const struct symbol_match answer = search(object, address, kind);
        index = table->answer_count;
        table_add(&table->answer_by_question, question, index);
        *PUSH(table->answers, table->answer_count) = answer;
    }
    *match = table->answers[index];
    return match->name != NULL;
}

bool symbol_table_function(struct object *object, uint64_t address, struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_FUNCTION, match);
}

bool symbol_table_variable(struct object *object, uint64_t address, struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_VARIABLE, match);
}

bool symbol_table_address_of(struct object *object, const char *name, uint64_t *address)
{
    const struct symbol_table *table = load(object);
    bool found = false;
    struct elf_symbol symbol;
    for (size_t s = 0; s < table->source_count; s++) {
        for (size_t i = 0; elf_symbol_at(&table->sources[s].symbols, i, &symbol); i++) {
            if (!symbol.name || symbol.name[0] != name[0] || strcmp(symbol.name, name) != 0)
                continue;
            if (symbol.section == SHN_UNDEF || symbol.type == STT_GNU_IFUNC ||
                (found && *address != symbol.value))
                return false;
            *address = symbol.value;
            found = true;
        }
    }
    return found;
}

bool symbol_table_has_ada(struct object *object)
{
    static const char prefix[] = "__gnat_";
    struct symbol_table *table = load(object);
    for (size_t s = 0; !table->sought_ada && !table->has_ada && s < table->source_count; s++) {
        const struct span names = table->sources[s].symbols.names;
        table->has_ada = names.size && memmem(names.data, names.size, prefix, strlen(prefix));
    }
    table->sought_ada = true;
    return table->has_ada;
}

bool symbol_table_function_before(struct object *object, uint64_t address,
                                  struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_BEFORE, match);
}
