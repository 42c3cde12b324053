#include "runtime/go/binary.h"

/* The words of the runtime's `moduledata`. Go 1.20 put two more before TYPES. */
enum module_word {
    TABLE,
    NAMES,
    NAMES_LENGTH,
    NAMES_CAPACITY,
    LAST_PC = 21,
    TEXT,
    DATA = 26,
    DATA_END,
    BSS,
    BSS_END,
    TYPES = 35,
    WORDS_READ = TYPES + 9,
};
/* The indexes of the words that follow TYPES, counted from it. */
struct type_words {
    uint8_t end, constants, function_data;
};
/* The table's names follow its header, at most this far from its start. */
enum { LARGEST_HEADER = 256, GO_BUILD_ID_NOTE = 4 };

/* A file has one runtime, so each runtime defines this for itself. */
struct runtime_cache {
    struct go_binary go;
};

static bool has_go_note(const struct elf_file *file)
{
    struct elf_segment segment;
    for (size_t i = 0; elf_segment_parse(file->bytes, &file->header, i, &segment); i++) {
        struct span notes = span_part(file->bytes, segment.offset, segment.file_size);
        for (struct elf_note note;
             segment.type == PT_NOTE && elf_note_next(&notes, segment.alignment, &note);)
            if (note.type == GO_BUILD_ID_NOTE && text_equal(note.owner, "Go"))
                return true;
    }
    return false;
}

bool go_is_in(const struct object *object)
{
    static const char *const names[] = {".gopclntab", ".go.buildinfo", ".note.go.buildid", NULL};
    struct elf_section section = {0};
    while (elf_file_next_section(&object->binary, &section))
        if (text_among(section.name, names))
            return true;
    return has_go_note(&object->binary);
}

static bool read_table(struct go_binary *binary, uint64_t address, uint64_t names)
{
    if (names - address - 1 >= LARGEST_HEADER)
        return false;
    const struct span bytes = object_bytes(binary->object, address);
    return go_table_init(&binary->table, bytes, binary->word_size) &&
           binary->table.names.data == span_from(bytes, names - address).data;
}

static struct range mapped_range(const struct object *object, uint64_t start, uint64_t end)
{
    return start < end && end - start <= object_bytes(object, start).size
               ? (struct range){start, end}
               : (struct range){0};
}

/* Go 1.27 put sizes among these words, and left the table's magic number as it was. Its first size
 * fits between the types' start and end, which an older version's address in that word cannot. */
static struct type_words find_type_words(const uint64_t *from_types)
{
    const uint64_t start = from_types[0], size = from_types[1], end = from_types[2];
    return start < end && size <= end - start ? (struct type_words){2, 5, 6}
                                              : (struct type_words){1, 2, 3};
}

/* The checks refuse a version that has moved these words, and code that the linker has split into
 * several sections, whose addresses the table alone does not give. */
static bool take_module(struct go_binary *binary, const uint64_t words[WORDS_READ])
{
    if (!read_table(binary, words[TABLE], words[NAMES]) ||
        words[LAST_PC] - words[TEXT] != go_table_end(&binary->table))
        return false;
    const uint64_t *types = words + TYPES + (binary->table.since_1_20 ? 2 : 0);
    const struct type_words indexes = find_type_words(types);
    binary->table.text = words[TEXT];
    binary->data = mapped_range(binary->object, words[DATA], words[DATA_END]);
    binary->bss = (struct range){words[BSS], max_u64(words[BSS], words[BSS_END])};
    binary->types = mapped_range(binary->object, *types, types[indexes.end]);
    if (binary->types.end && object_bytes(binary->object, types[indexes.constants]).size)
        binary->table.function_data = object_bytes(binary->object, types[indexes.function_data]);
    return true;
}

static bool search_segment(struct go_binary *binary, struct span bytes)
{
    const size_t word = binary->word_size;
    for (size_t at = 0; at + WORDS_READ * word <= bytes.size; at += word) {
        const uint8_t *start = bytes.data + at;
        if (load_integer(start + word, word) - load_integer(start, word) - 1 >= LARGEST_HEADER)
            continue;
        uint64_t words[WORDS_READ];
        for (size_t i = 0; i < WORDS_READ; i++)
            words[i] = load_integer(start + i * word, word);
        if (words[NAMES_LENGTH] == words[NAMES_CAPACITY] && take_module(binary, words))
            return true;
    }
    return false;
}

/* The last segments come first, since the variables lie there and the large constants before. */
static bool search_variables(struct go_binary *binary)
{
    const struct object *object = binary->object;
    for (size_t i = object->load_count; i-- > 0;)
        if ((object->loads[i].flags & PF_W) &&
            search_segment(binary, object_bytes(object, align_up(object->loads[i].address,
                                                                 binary->word_size))))
            return true;
    return false;
}

static uint64_t relocation_field(struct span relocations, size_t index, size_t offset)
{
    return span_integer(relocations, index * sizeof(Elf64_Rela) + offset, 8);
}

static bool take_relocated_module(struct go_binary *binary, struct span relocations,
                                  uint64_t address)
{
    uint64_t words[WORDS_READ] = {0};
    for (size_t i = 0; i < relocations.size / sizeof(Elf64_Rela); i++) {
        const uint64_t word =
            (relocation_field(relocations, i, offsetof(Elf64_Rela, r_offset)) - address) / 8;
        if (word < WORDS_READ)
            words[word] = relocation_field(relocations, i, offsetof(Elf64_Rela, r_addend));
    }
    return take_module(binary, words);
}

/* lld leaves a position-independent program's pointers as zeros, and only in its relocations. */
static bool search_relocations(struct go_binary *binary)
{
    const struct span relocations = elf_file_section(&binary->object->binary, ".rela.dyn");
    for (size_t i = 0; binary->word_size == 8 && i < relocations.size / sizeof(Elf64_Rela); i++)
        if (read_table(binary, relocation_field(relocations, i, offsetof(Elf64_Rela, r_addend)),
                       relocation_field(relocations, i + 1, offsetof(Elf64_Rela, r_addend))))
            return take_relocated_module(
                binary, relocations,
                relocation_field(relocations, i, offsetof(Elf64_Rela, r_offset)));
    return false;
}

struct go_binary *go_binary_of(struct object *object)
{
    if (object->runtime_cache)
        return &object->runtime_cache->go;
    object->runtime_cache = ALLOCATE(struct runtime_cache, 1);
    struct go_binary *binary = &object->runtime_cache->go;
    binary->object = object;
    binary->word_size = object->binary.header.word_size;
    object_work_on(object, STAGE_BINARY, object->binary.bytes.size);
    if (!search_variables(binary) && !search_relocations(binary))
        binary->table = (struct go_table){0};
    return binary;
}
