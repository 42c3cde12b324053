#include "object/jit_image.h"

#include <dwarf.h>

#include "object/dynamic.h"

struct linker {
    struct elf_file file;
    uint8_t *bytes;
    uint64_t code_address;
    struct elf_symbols symbols;
};

/* Stores a member of the Elf32_ or Elf64_ structure at `at`. */
#define STORE_MEMBER(at, type, member, value)                                                      \
    store_integer((at) + offsetof(type, member), value, sizeof(((type *)0)->member))
#define STORE(file, at, kind, member, value)                                                       \
    ((file)->header.word_size == 8 ? STORE_MEMBER(at, Elf64_##kind, member, value)                 \
                                   : STORE_MEMBER(at, Elf32_##kind, member, value))

static uint8_t *writable(const struct linker *linker, struct span part)
{
    return linker->bytes + (part.data - linker->file.bytes.data);
}

struct relocation_kind {
    uint16_t machine, type;
    uint8_t size;
    bool is_relative;
};

/* Unwind tables and debug data use only these. */
static const struct relocation_kind *kind_of(const struct linker *linker, uint64_t type)
{
    static const struct relocation_kind kinds[] = {
        {EM_X86_64, R_X86_64_64, 8, false},      {EM_X86_64, R_X86_64_32, 4, false},
        {EM_X86_64, R_X86_64_32S, 4, false},     {EM_X86_64, R_X86_64_PC64, 8, true},
        {EM_X86_64, R_X86_64_PC32, 4, true},     {EM_AARCH64, R_AARCH64_ABS64, 8, false},
        {EM_AARCH64, R_AARCH64_ABS32, 4, false}, {EM_AARCH64, R_AARCH64_PREL64, 8, true},
        {EM_AARCH64, R_AARCH64_PREL32, 4, true}, {EM_386, R_386_32, 4, false},
        {EM_386, R_386_PC32, 4, true},           {EM_ARM, R_ARM_ABS32, 4, false},
        {EM_ARM, R_ARM_REL32, 4, true},
    };
    const uint64_t machine = span_integer(linker->file.bytes, offsetof(Elf32_Ehdr, e_machine), 2);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].machine == machine && kinds[i].type == type)
            return &kinds[i];
    return NULL;
}

/* An object's symbols count from their sections. */
static void place_symbols(struct linker *linker)
{
    const struct elf_file *file = &linker->file;
    const size_t size = file->header.word_size == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
    struct elf_symbol symbol;
    struct elf_section section;
    linker->symbols = (struct elf_symbols){.entries = elf_file_section(file, ".symtab"),
                                           .word_size = file->header.word_size};
    for (size_t i = 0; elf_symbol_at(&linker->symbols, i, &symbol); i++)
        if (symbol.section < SHN_LORESERVE && elf_file_section_at(file, symbol.section, &section) &&
            (section.header.sh_flags & SHF_ALLOC))
            STORE(file, writable(linker, linker->symbols.entries) + i * size, Sym, st_value,
                  symbol.value + section.header.sh_addr);
}

/* Unwind tables are placed at the start of the code, where every distance to it is short. */
static void relocate(const struct linker *linker, struct span entry, struct span section)
{
    const size_t word = linker->file.header.word_size, type_bits = word == 8 ? 32 : 8;
    const uint64_t offset = span_integer(entry, 0, word), info = span_integer(entry, word, word);
    const struct relocation_kind *kind = kind_of(linker, info & ((UINT64_C(1) << type_bits) - 1));
    const struct span field = kind ? span_part(section, offset, kind->size) : (struct span){0};
    struct elf_symbol symbol;
    if (!field.size || !elf_symbol_at(&linker->symbols, info >> type_bits, &symbol))
        return;
    const uint64_t addend = entry.size == 3 * word ? span_integer(entry, 2 * word, word)
                                                   : span_integer(field, 0, field.size);
    store_integer(writable(linker, field),
                  symbol.value + addend - (kind->is_relative ? linker->code_address + offset : 0),
                  field.size);
}

static void move_to_code(const struct linker *linker, const struct elf_section *section)
{
    const struct elf_file *file = &linker->file;
    const size_t size = file->header.word_size == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    const struct span header = span_part(span_from(file->bytes, file->header.sections_offset),
                                         elf_ndxscn(section->handle) * size, size);
    if (header.size)
        STORE(file, writable(linker, header), Shdr, sh_addr, linker->code_address);
}

static void apply_relocations(const struct linker *linker, const struct elf_section *table)
{
    const size_t size =
        (size_t)linker->file.header.word_size * (table->header.sh_type == SHT_RELA ? 3 : 2);
    struct elf_section target;
    if (!elf_file_section_at(&linker->file, table->header.sh_info, &target))
        return;
    const bool is_unwind_table = strcmp(target.name, ".eh_frame") == 0;
    if (!is_unwind_table && !text_starts_with(target.name, ".debug_"))
        return;
    for (size_t at = 0; at + size <= table->bytes.size; at += size)
        relocate(linker, span_part(table->bytes, at, size), target.bytes);
    if (is_unwind_table)
        move_to_code(linker, &target);
}

/* LuaJIT counts its one table entry from the start of the code, which libdw does not support. The
 * entry is made to count from itself. */
static void rebase_text_relative_table(const struct linker *linker)
{
    enum { AUGMENTATION_AT = 9, ENCODING_AT = 16, START_IN_ENTRY = 8 };
    struct elf_section table;
    if (!elf_file_find_section(&linker->file, ".eh_frame", &table) ||
        !text_equal(span_text(table.bytes, AUGMENTATION_AT), "zR") ||
        span_integer(table.bytes, ENCODING_AT, 1) != (DW_EH_PE_textrel | DW_EH_PE_udata4))
        return;
    const uint64_t at = 4 + span_integer(table.bytes, 0, 4) + START_IN_ENTRY;
    const struct span start = span_part(table.bytes, at, 4);
    if (!start.size)
        return;
    writable(linker, table.bytes)[ENCODING_AT] = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
    store_integer(writable(linker, start), span_integer(start, 0, 4) - at, 4);
    move_to_code(linker, &table);
}

static void link_object(struct linker *linker)
{
    place_symbols(linker);
    for (struct elf_section section = {0}; elf_file_next_section(&linker->file, &section);)
        if (section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL)
            apply_relocations(linker, &section);
    rebase_text_relative_table(linker);
}

static void add_segment(struct buffer *image, const struct elf_file *file, uint64_t address,
                        uint64_t offset, uint64_t size)
{
    uint8_t header[sizeof(Elf64_Phdr)] = {0};
    STORE(file, header, Phdr, p_type, PT_LOAD);
    STORE(file, header, Phdr, p_flags, PF_R | PF_X);
    STORE(file, header, Phdr, p_offset, offset);
    STORE(file, header, Phdr, p_vaddr, address);
    STORE(file, header, Phdr, p_filesz, size);
    STORE(file, header, Phdr, p_memsz, size);
    buffer_add(image, header,
               file->header.word_size == 8 ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
}

/* A module's base is where its first segment would have offset 0, so an empty one comes first. */
static void add_code(struct buffer *image, const struct elf_file *file, uint64_t address,
                     struct span code)
{
    const size_t code_at = image->size;
    buffer_add(image, code.data, code.size);
    buffer_add_zeros(image, -image->size % sizeof(uint64_t));
    const size_t table_at = image->size;
    add_segment(image, file, address, 0, 0);
    add_segment(image, file, address, code_at, code.size);
    STORE(file, image->data, Ehdr, e_type, ET_EXEC);
    STORE(file, image->data, Ehdr, e_entry, 0);
    STORE(file, image->data, Ehdr, e_phoff, table_at);
    STORE(file, image->data, Ehdr, e_phentsize, (image->size - table_at) / 2);
    STORE(file, image->data, Ehdr, e_phnum, 2);
}

bool jit_image_link(struct buffer *image, uint64_t address, struct span code)
{
    struct linker linker = {.bytes = image->data, .code_address = address};
    if (!elf_file_init(&linker.file, buffer_span(image)))
        return false;
    if (linker.file.header.type == ET_REL)
        link_object(&linker);
    const struct elf_file format = {.header = linker.file.header};
    elf_file_deinit(&linker.file);
    add_code(image, &format, address, code);
    return true;
}
