#include "object/dynamic.h"

#include "model/memory.h"

struct relocations {
    struct span entries;
    size_t entry_size;
};

struct dynamic {
    struct elf_symbols symbols;
    struct relocations relocations[3];
    uint64_t got;
    struct table symbol_by_slot;
    size_t indexed_tables; /* of relocations */
};

static size_t symbol_size(size_t word)
{
    return word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

bool elf_symbol_at(const struct elf_symbols *symbols, uint64_t index, struct elf_symbol *symbol)
{
    const size_t size = symbol_size(symbols->word_size);
    if (index >= elf_symbols_count(symbols))
        return false;
    Elf64_Sym wide;
    if (symbols->word_size == 8) {
        memcpy(&wide, symbols->entries.data + index * size, sizeof wide);
    } else {
        Elf32_Sym narrow;
        memcpy(&narrow, symbols->entries.data + index * size, sizeof narrow);
        wide = (Elf64_Sym){narrow.st_name,  narrow.st_info,  0,
                           narrow.st_shndx, narrow.st_value, narrow.st_size};
    }
    /* If the string table ends with a zero byte, every name in it is terminated, so the names need
     * not be read here. */
    const struct span names = symbols->names;
    const bool named = wide.st_name && wide.st_name < names.size && names.data[names.size - 1] == 0;
    *symbol = (struct elf_symbol){named ? (const char *)names.data + wide.st_name : NULL,
                                  wide.st_value,
                                  wide.st_size,
                                  ELF64_ST_TYPE(wide.st_info),
                                  ELF64_ST_BIND(wide.st_info),
                                  wide.st_shndx};
    return true;
}

static uint64_t tag_value(const struct object *object, struct span tags, uint64_t wanted)
{
    const size_t word = object->binary.header.word_size;
    for (uint64_t at = 0, tag; (tag = span_integer(tags, at, word)) != DT_NULL; at += 2 * word)
        if (tag == wanted)
            return span_integer(tags, at + word, word);
    return 0;
}

/* In an image from memory, the loader may have relocated the pointers. */
static uint64_t tag_address(const struct object *object, struct span tags, uint64_t wanted)
{
    const uint64_t address = tag_value(object, tags, wanted);
    const uint64_t unmoved = address - object->memory_base + object->file.link_address;
    if (object->from_memory && address && !object_bytes(object, address).data &&
        object_bytes(object, unmoved).data)
        return unmoved;
    return address;
}

static struct span tag_bytes(const struct object *object, struct span tags, uint64_t wanted)
{
    const uint64_t address = tag_address(object, tags, wanted);
    return address ? object_bytes(object, address) : (struct span){0};
}

/* The last entry of each chain has its lowest bit set. */
static uint64_t end_of_chain(struct span chains, uint64_t entry)
{
    while (entry * 4 < chains.size && !(span_integer(chains, entry * 4, 4) & 1))
        entry++;
    return entry + 1;
}

/* Only the hash tables say how many symbols there are. */
static uint64_t count_symbols(const struct object *object, struct span tags)
{
    const struct span gnu = tag_bytes(object, tags, DT_GNU_HASH),
                      classic = tag_bytes(object, tags, DT_HASH);
    if (classic.size || !gnu.size)
        return span_integer(classic, 4, 4);
    const uint64_t bucket_count = span_integer(gnu, 0, 4), first = span_integer(gnu, 4, 4);
    const struct span rest =
        span_from(gnu, 16 + span_integer(gnu, 8, 4) * object->binary.header.word_size);
    const struct span buckets = span_part(rest, 0, bucket_count * 4),
                      chains = span_from(rest, bucket_count * 4);
    uint64_t last = 0;
    for (size_t at = 0; at < buckets.size; at += 4)
        last = max_u64(last, span_integer(buckets, at, 4));
    return last < first ? first : first + end_of_chain(chains, last - first);
}

static struct span tags_of(const struct object *object)
{
    struct elf_segment segment;
    return !object->objects->tables_only &&
                   elf_file_find_segment(&object->binary, PT_DYNAMIC, &segment)
               ? span_part(object->binary.bytes, segment.offset, segment.file_size)
               : (struct span){0};
}

/* Returns the indexes of the symbols that may have this name. GNU's table keeps those side by side.
 */
static struct range candidates_for(const struct object *object, struct span tags, const char *name)
{
    const struct span gnu = tag_bytes(object, tags, DT_GNU_HASH);
    const uint64_t bucket_count = span_integer(gnu, 0, 4), first = span_integer(gnu, 4, 4);
    if (!bucket_count)
        return (struct range){0, count_symbols(object, tags)};
    uint32_t hash = 5381;
    for (; *name; name++)
        hash = hash * 33 + (uint8_t)*name;
    const struct span buckets =
        span_from(gnu, 16 + span_integer(gnu, 8, 4) * object->binary.header.word_size);
    const struct span chains = span_from(buckets, bucket_count * 4);
    const uint64_t start = span_integer(buckets, hash % bucket_count * 4, 4);
    return start < first ? (struct range){0, 0}
                         : (struct range){start, first + end_of_chain(chains, start - first)};
}

bool dynamic_next_definition(const struct object *object, const char *name, size_t *cursor,
                             struct elf_symbol *symbol)
{
    const struct span tags = tags_of(object);
    if (!tags.size)
        return false;
    const struct elf_symbols symbols = {
        tag_bytes(object, tags, DT_SYMTAB),
        span_part(tag_bytes(object, tags, DT_STRTAB), 0, tag_value(object, tags, DT_STRSZ)),
        object->binary.header.word_size, false};
    const struct range candidates = candidates_for(object, tags, name);
    while (*cursor < range_size(candidates) &&
           elf_symbol_at(&symbols, candidates.start + (*cursor)++, symbol))
        if (symbol->section != SHN_UNDEF && text_equal(symbol->name, name))
            return true;
    return false;
}

bool dynamic_find_export(const struct object *object, const char *name, struct elf_symbol *symbol)
{
    return dynamic_next_definition(object, name, &(size_t){0}, symbol);
}

static struct dynamic *load(struct object *object)
{
    if (object->dynamic)
        return object->dynamic;
    struct dynamic *dynamic = object->dynamic = ALLOCATE(struct dynamic, 1);
    const struct span tags = tags_of(object);
    if (!tags.size)
        return dynamic;
    const uint8_t word = object->binary.header.word_size;
    struct elf_section section;
    dynamic->symbols = (struct elf_symbols){
        elf_file_find_section(&object->binary, ".dynsym", &section)
            ? section.bytes
            : span_part(tag_bytes(object, tags, DT_SYMTAB), 0,
                        count_symbols(object, tags) * symbol_size(word)),
        span_part(tag_bytes(object, tags, DT_STRTAB), 0, tag_value(object, tags, DT_STRSZ)),
        word,
        object->binary.header.arch == &arch_arm,
    };
    const uint64_t tables[][3] = {
        {DT_JMPREL, DT_PLTRELSZ, tag_value(object, tags, DT_PLTREL) == DT_RELA ? 3 : 2},
        {DT_RELA, DT_RELASZ, 3},
        {DT_REL, DT_RELSZ, 2}};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        dynamic->relocations[i] =
            (struct relocations){span_part(tag_bytes(object, tags, tables[i][0]), 0,
                                           tag_value(object, tags, tables[i][1])),
                                 (size_t)tables[i][2] * word};
    dynamic->got = tag_address(object, tags, DT_PLTGOT);
    return dynamic;
}

const struct elf_symbols *dynamic_symbols(struct object *object)
{
    return &load(object)->symbols;
}

const char *dynamic_slot_name(struct object *object, uint64_t slot)
{
    struct dynamic *dynamic = load(object);
    const size_t word = object->binary.header.word_size;
    /* The PLT's table comes first. It usually has the slot, and the others may be huge. */
    while (dynamic->indexed_tables < COUNT_OF(dynamic->relocations) &&
           table_find(&dynamic->symbol_by_slot, slot) == NOT_FOUND) {
        const struct relocations *table = &dynamic->relocations[dynamic->indexed_tables++];
        for (size_t at = 0; at < table->entries.size; at += table->entry_size) {
            const uint64_t symbol =
                span_integer(table->entries, at + word, word) >> (word == 8 ? 32 : 8);
            if (symbol)
                table_add(&dynamic->symbol_by_slot, span_integer(table->entries, at, word),
                          (size_t)symbol);
        }
    }
    struct elf_symbol symbol;
    return elf_symbol_at(&dynamic->symbols, table_find(&dynamic->symbol_by_slot, slot), &symbol)
               ? symbol.name
               : NULL;
}

uint64_t dynamic_stub_slot(struct object *object, uint64_t address)
{
    const struct arch *arch = object->binary.header.arch;
    return arch ? arch->plt_slot(object_bytes(object, arch_code_address(arch, address)), address,
                                 load(object)->got)
                : 0;
}
