#include "object/symbol_table.h"

#include "object/dynamic.h"
#include "object/inflate.h"

/* `start` is a 32-bit offset from the file's base, so symbols beyond 4 GiB are left out. */
struct entry {
    const char *name;
    uint32_t start, size;
    uint8_t binding;
    bool is_variable : 1, is_thumb : 1, is_indirect : 1;
    bool is_open; /* it has no size, so it runs to the next function or the end of its section */
};

struct symbol_source {
    struct elf_symbols symbols;
    const struct elf_file *file; /* NULL if its sections are not known */
};

/* The symbols that start in one stretch of addresses. Sorting a large table, or scanning it for
 * each address, would take most of a dump's time; filling these takes one pass. */
struct bucket {
    uint32_t first; /* a symbol's number, which counts from 1 through all sources; 0 for none */
    uint32_t reach; /* the furthest end of a symbol in this bucket or one before it */
};

enum { BUCKET_SIZE = 4096, MOST_OVERLAPS = 4096, MOST_SYMBOLS = 1 << 28 };

struct symbol_table {
    struct symbol_source sources[2];
    size_t source_count;
    struct elf_file mini;
    bool sought_ada, has_ada;
    struct bucket *buckets;
    size_t bucket_count;
    uint32_t *next_in_bucket; /* by a symbol's number */
    /* Unwinding, locks and naming all ask about the same few addresses. */
    struct symbol_match *answers; /* one without a name stands for "none" */
    size_t answer_count;
    struct table answer_by_question;
};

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
                            symbol.binding,
                            symbol.type == STT_OBJECT,
                            is_thumb,
                            symbol.type == STT_GNU_IFUNC,
                            symbol.size == 0};
    return size > 0;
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

static size_t source_size(const struct symbol_source *source)
{
    return min_size(elf_symbols_count(&source->symbols), MOST_SYMBOLS);
}

static struct bucket *bucket_at(struct symbol_table *table, size_t index)
{
    if (index >= table->bucket_count) {
        const size_t count =
            (size_t)max_u64(index + 1, table->bucket_count + table->bucket_count / 4);
        table->buckets = reallocate(table->buckets, count, sizeof *table->buckets);
        memset(table->buckets + table->bucket_count, 0,
               (count - table->bucket_count) * sizeof *table->buckets);
        table->bucket_count = count;
    }
    return &table->buckets[index];
}

static void fill_buckets(struct symbol_table *table, uint64_t base)
{
    uint32_t number = 1;
    table->next_in_bucket = reallocate(
        NULL, 1 + source_size(&table->sources[0]) + source_size(&table->sources[1]), sizeof number);
    for (size_t s = 0; s < table->source_count; s++) {
        const struct elf_symbols symbols = table->sources[s].symbols;
        for (size_t i = 0, count = source_size(&table->sources[s]); i < count; i++, number++) {
            uint64_t size;
            const uint64_t start = elf_symbol_extent(&symbols, i, &size) - base;
            if (start > UINT32_MAX)
                continue;
            struct bucket *bucket = bucket_at(table, (size_t)start / BUCKET_SIZE);
            table->next_in_bucket[number] = bucket->first;
            bucket->first = number;
            bucket->reach =
                (uint32_t)max_u64(bucket->reach, start + min_u64(size, UINT32_MAX - start));
        }
    }
    for (size_t i = 1; i < table->bucket_count; i++)
        table->buckets[i].reach =
            (uint32_t)max_u64(table->buckets[i].reach, table->buckets[i - 1].reach);
}

struct search {
    const struct object *object;
    enum lookup kind;
    uint64_t offset;
    size_t visited;
    bool has_below;
    uint64_t below, above; /* where the nearest symbols on each side start */
    /* The best of those that have a size and cover the address, and of those that start at `below`
     * and need no size. Each has no name while there is none. */
    struct entry covering, nearest;
};

static void keep_better(struct entry *best, const struct entry *entry)
{
    if (is_better(entry, best->name ? best : NULL))
        *best = *entry;
}

static void consider(struct search *search, const struct entry *entry)
{
    if (entry->start > search->offset) {
        search->above = min_u64(search->above, entry->start);
        return;
    }
    if (!search->has_below || entry->start > search->below) {
        search->has_below = true;
        search->below = entry->start;
        search->nearest.name = NULL;
    }
    const bool covers = search->offset - entry->start < entry->size;
    if (entry->is_variable != (search->kind == LOOKUP_VARIABLE))
        return;
    if (search->kind != LOOKUP_BEFORE && !entry->is_open) {
        if (covers)
            keep_better(&search->covering, entry);
    } else if (entry->start == search->below && (covers || search->kind == LOOKUP_BEFORE)) {
        keep_better(&search->nearest, entry);
    }
}

static void search_bucket(struct search *search, size_t index)
{
    const struct symbol_table *table = search->object->symbols;
    const size_t in_first = source_size(&table->sources[0]);
    struct entry entry;
    for (uint32_t number = table->buckets[index].first; number;
         number = table->next_in_bucket[number], search->visited++)
        if (make_entry(search->object, &table->sources[number > in_first],
                       number - 1 - (number > in_first ? in_first : 0), &entry))
            consider(search, &entry);
}

static bool needs_earlier_bucket(const struct search *search, const struct bucket *earlier)
{
    return !search->has_below || (earlier->reach > search->offset && !search->covering.name &&
                                  search->visited < MOST_OVERLAPS);
}

bool symbol_table_is_ready(const struct object *object)
{
    return object->symbols && object->symbols->next_in_bucket;
}

void symbol_table_prepare(struct object *object)
{
    if (!symbol_table_is_ready(object))
        fill_buckets(load(object), object->file.link_address);
}

void symbol_table_free(struct symbol_table *table)
{
    if (!table)
        return;
    elf_file_deinit(&table->mini);
    free(table->buckets);
    free(table->next_in_bucket);
    free(table->answers);
    table_deinit(&table->answer_by_question);
    free(table);
}

static struct symbol_match find(struct object *object, uint64_t address, enum lookup kind)
{
    symbol_table_prepare(object);
    const struct symbol_table *table = object->symbols;
    const uint64_t base = object->file.link_address;
    if (!table->bucket_count)
        return (struct symbol_match){0};
    struct search search = {
        .object = object, .kind = kind, .offset = address - base, .above = UINT32_MAX};
    const size_t own = min_size(search.offset / BUCKET_SIZE, table->bucket_count - 1);
    search_bucket(&search, own);
    for (size_t i = own; i-- > 0 && needs_earlier_bucket(&search, &table->buckets[i]);)
        search_bucket(&search, i);
    struct entry *best = search.covering.name ? &search.covering : &search.nearest;
    if (!best->name)
        return (struct symbol_match){0};
    for (size_t i = own + 1; best->is_open && search.above == UINT32_MAX && i < table->bucket_count;
         i++)
        search_bucket(&search, i);
    const uint64_t end = (uint64_t)best->start + best->size;
    return (struct symbol_match){best->name,
                                 base + best->start,
                                 base + (best->is_open ? min_u64(end, search.above) : end),
                                 best->is_thumb,
                                 best->binding != STB_LOCAL,
                                 best->is_indirect};
}

static bool look_up(struct object *object, uint64_t address, enum lookup kind,
                    struct symbol_match *match)
{
    struct symbol_table *table = load(object);
    const uint64_t question = address << 2 | kind;
    size_t index = table_find(&table->answer_by_question, question);
    if (index == NOT_FOUND) {
        const struct symbol_match answer = find(object, address, kind);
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

/* A program imports from GNAT's library, or contains that library with its variables. The names of
 * functions are passed over, since there can be many megabytes of them. */
static bool shows_ada(const struct elf_symbols *symbols)
{
    struct elf_symbol symbol;
    for (size_t i = 0, count = elf_symbols_count(symbols); i < count; i++) {
        uint64_t size;
        (void)elf_symbol_extent(symbols, i, &size);
        if ((size == 0 || size == sizeof(int32_t)) && elf_symbol_at(symbols, i, &symbol) &&
            (symbol.section == SHN_UNDEF || symbol.type == STT_OBJECT) &&
            symbol.binding != STB_LOCAL && text_starts_with(symbol.name, "__gnat_"))
            return true;
    }
    return false;
}

bool symbol_table_has_ada(struct object *object)
{
    struct symbol_table *table = load(object);
    if (!table->sought_ada && table->source_count)
        table->has_ada = shows_ada(&table->sources[0].symbols);
    table->sought_ada = true;
    return table->has_ada;
}

bool symbol_table_function_before(struct object *object, uint64_t address,
                                  struct symbol_match *match)
{
    return look_up(object, address, LOOKUP_BEFORE, match);
}
