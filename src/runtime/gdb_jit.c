#include "runtime/gdb_jit.h"

#include "object/jit_image.h"
#include "object/symbol_table.h"
#include "runtime/kit/gather.h"
#include "runtime/kit/heap.h"
#include "runtime/runtime.h"

enum { MOST_ENTRIES = 1 << 16, MOST_SECTIONS = 1 << 18, ROOM_FOR_SEGMENTS = 256 };

struct listing {
    struct objects *objects;
    const struct arch *arch;
    struct heap heap;
    struct jit_code *items;
    size_t count, entries, sections;
};

static void list_section(struct listing *listing, uint64_t header, struct range symbol_file)
{
    const size_t word = listing->arch->word_size;
    const uint64_t flags_at = header + offsetof(Elf32_Shdr, sh_flags);
    const uint64_t address = heap_word(&listing->heap, flags_at + word),
                   size = heap_word(&listing->heap, flags_at + 3 * word);
    if ((heap_word(&listing->heap, flags_at) & SHF_EXECINSTR) && address &&
        address + size > address)
        *PUSH(listing->items, listing->count) =
            (struct jit_code){{address, address + size}, symbol_file};
}

static void list_symbol_file(struct listing *listing, uint64_t address, uint64_t size)
{
    const bool wide = listing->arch->word_size == 8;
    uint8_t bytes[sizeof(Elf64_Ehdr)];
    struct elf_header header;
    if (size > LIMIT_IMAGE || !heap_read(&listing->heap, address, bytes, sizeof bytes) ||
        !elf_header_parse((struct span){bytes, sizeof bytes}, &header) ||
        header.arch != listing->arch)
        return;
    const uint64_t count = load_integer(
        bytes + (wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum)), 2);
    for (uint64_t i = 0; i < count && listing->sections++ < MOST_SECTIONS; i++)
        list_section(listing,
                     address + header.sections_offset +
                         i * (wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr)),
                     (struct range){address, address + size});
}

/* A descriptor has a version, an action and two pointers, of which the second starts the list. An
 * entry has pointers to the next and previous ones and to its symbol file, then a 64-bit size. */
static void list_descriptor(struct listing *listing, uint64_t descriptor)
{
    struct heap *heap = &listing->heap;
    const uint64_t word = listing->arch->word_size;
    const uint64_t size_at = listing->arch == &arch_arm ? 4 * word : 3 * word;
    if (heap_integer(heap, descriptor, 4) != 1)
        return;
    for (uint64_t entry = heap_word(heap, descriptor + 8 + word);
         entry && listing->entries++ < MOST_ENTRIES; entry = heap_word(heap, entry)) {
        listing->objects->progress->beat++;
        list_symbol_file(listing, heap_word(heap, entry + 2 * word),
                         heap_integer(heap, entry + size_at, 8));
    }
}

struct jit_code *gdb_jit_list(struct objects *objects, const struct process *process,
                              struct page_supply *supply, size_t *count)
{
    struct listing listing = {.objects = objects, .arch = process->arch};
    heap_init(&listing.heap, supply, process->arch->word_size);
    for (size_t i = 0; i < process->module_count; i++) {
        struct object *object = objects_get(objects, process->modules[i].file);
        uint64_t address;
        /* A runtime that we walk ourselves registers no code, and has very many symbols to search.
         */
        if (object && !object->file.image.size && !process->modules[i].copied_from &&
            !runtime_generates_code(&object->file) &&
            symbol_table_address_of(object, "__jit_debug_descriptor", &address))
            list_descriptor(&listing,
                            address - object->file.link_address + process->modules[i].base);
    }
    heap_forget(&listing.heap);
    *count = listing.count;
    return listing.items;
}

bool gdb_jit_read(struct page_supply *supply, const struct jit_code *code, struct buffer *image)
{
    AUTO_BUFFER struct buffer instructions = {0};
    return code->code.end - code->code.start <= LIMIT_IMAGE &&
           range_size(code->code) + range_size(code->symbol_file) + ROOM_FOR_SEGMENTS <=
               LIMIT_IMAGE &&
           gather_range(supply, code->symbol_file, image) &&
           gather_range(supply, code->code, &instructions) &&
           jit_image_link(image, code->code.start, buffer_span(&instructions));
}
