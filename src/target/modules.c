#include "target/modules.h"

#include <elf.h>

#include "base/pool.h"
#include "elf/header.h"

enum { HEAD_SIZE = 4096 };

/* How a file lies in memory. Addresses are relative to the module's base. */
struct module_layout {
    bool is_elf;
    uint64_t size;
    uint64_t code_start, code_offset; /* of the first executable segment */
    uint32_t file;
    const struct arch *arch;
};

struct known_file {
    bool examined;
    atomic_bool stuck;
    struct module_layout layout;
};

struct module_scan {
    struct module_finder *finder;
    struct process *process;
    const struct maps *maps;
    struct memory_reader *memory;
    uint64_t program;
};

void module_finder_init(struct module_finder *finder, struct snapshot *snapshot)
{
    *finder = (struct module_finder){.snapshot = snapshot, .lock = PTHREAD_MUTEX_INITIALIZER};
}

void module_finder_deinit(struct module_finder *finder)
{
    for (size_t i = 0; i < finder->known_count; i++)
        free(finder->known[i]);
    free(finder->known);
    table_deinit(&finder->index);
}

void module_finder_forget(struct module_finder *finder)
{
    for (size_t i = 0; i < finder->known_count; i++)
        *finder->known[i] = (struct known_file){.stuck = finder->known[i]->stuck};
}

static struct span read_page(const struct module_scan *scan, uint64_t address, uint64_t size,
                             uint8_t page[HEAD_SIZE])
{
    return (struct span){
        page, scan->memory->read(scan->memory, address, page, min_size(size, HEAD_SIZE))};
}

static struct module_layout read_headers(const struct module_scan *scan, uint64_t base,
                                         struct file *file)
{
    uint8_t page[HEAD_SIZE], notes[HEAD_SIZE];
    struct span head = read_page(scan, base, HEAD_SIZE, page);
    struct module_layout layout = {0};
    struct elf_header header;
    if (!elf_header_parse(head, &header))
        return layout;
    bool loads = false;
    struct elf_segment segment;
    for (size_t i = 0; elf_segment_parse(head, &header, i, &segment); i++) {
        if (segment.type != PT_LOAD)
            continue;
        if (!loads) {
            file->link_address = segment.address - segment.offset;
            /* A writable first segment may differ from the file, as in the vDSO of a patched
             * kernel, so it is not used to identify the file. */
            file->head_size =
                segment.flags & PF_W
                    ? 0
                    : (uint32_t)min_u64(head.size, segment.offset + segment.file_size);
        }
        loads = true;
        layout.size =
            max_u64(layout.size, segment.address + segment.memory_size - file->link_address);
        if ((segment.flags & PF_X) && !layout.is_elf) {
            layout.is_elf = true;
            layout.code_start = segment.address - file->link_address;
            layout.code_offset = segment.offset;
        }
    }
    for (size_t i = 0; !file->build_id.size && elf_segment_parse(head, &header, i, &segment); i++)
        if (segment.type == PT_NOTE)
            elf_notes_build_id(read_page(scan, base + segment.address - file->link_address,
                                         segment.file_size, notes),
                               segment.alignment, &file->build_id);
    if (file->build_id.size)
        file->head_size = 0;
    file->head_checksum = file->head_size ? checksum(span_part(head, 0, file->head_size)) : 0;
    file->arch = layout.arch = header.arch;
    return layout;
}

static bool same_file(const struct map_entry *a, const struct map_entry *b)
{
    return a->inode == b->inode && a->device == b->device && strcmp(a->path, b->path) == 0;
}

/* When a file's headers cannot be read, the file is taken to span its neighbouring mappings. */
static struct module_layout layout_from_mappings(const struct maps *maps, size_t first)
{
    struct module_layout layout = {0};
    const struct map_entry *head = &maps->entries[first];
    for (size_t i = first; i < maps->count && same_file(head, &maps->entries[i]); i++) {
        const struct map_entry *entry = &maps->entries[i];
        layout.size = entry->end - head->start;
        if (entry->executable && !layout.is_elf)
            layout = (struct module_layout){true,          layout.size, entry->start - head->start,
                                            entry->offset, 0,           NULL};
    }
    return layout;
}

static struct known_file *remember(struct module_finder *finder, uint64_t key)
{
    size_t index = table_find(&finder->index, key);
    if (index == NOT_FOUND) {
        index = finder->known_count;
        table_add(&finder->index, key, index);
        *PUSH(finder->known, finder->known_count) = ALLOCATE(struct known_file, 1);
    }
    return finder->known[index];
}

static bool is_vdso(const struct map_entry *entry)
{
    return strcmp(entry->path, "[vdso]") == 0;
}

static struct module_layout examine(const struct module_scan *scan, size_t head,
                                    const struct map_entry *named, struct known_file *known,
                                    struct file *file)
{
    const uint64_t base = scan->maps->entries[head].start;
    *file = (struct file){.path = text_copy(named->path),
                          .deleted = named->deleted,
                          .device = named->device,
                          .inode = named->inode};
    if (known->stuck) {
        file->access = ACCESS_NONE;
        file->note = text_copy("its file system does not answer");
        return layout_from_mappings(scan->maps, head);
    }
    atomic_bool *before = pool_blame(&known->stuck);
    struct module_layout layout = read_headers(scan, base, file);
    pool_blame(before);
    if (is_vdso(named)) {
        const size_t size = min_size(named->end - base, LIMIT_IMAGE);
        file->image.size =
            scan->memory->read(scan->memory, base, buffer_reserve(&file->image, size), size);
    }
    uint8_t byte;
    /* A core may lack the file's first page, and with it the ELF headers. */
    if (!layout.is_elf && !scan->process->space.source->tid &&
        !scan->memory->read(scan->memory, base, &byte, 1)) {
        file->arch = scan->process->arch;
        layout = layout_from_mappings(scan->maps, head);
    }
    return layout;
}

/* The layout of the file that `named` maps, whose ELF header would be in mapping `head`. */
static struct module_layout layout_of(const struct module_scan *scan, size_t head,
                                      const struct map_entry *named)
{
    struct module_finder *finder = scan->finder;
    const uint64_t base = scan->maps->entries[head].start;
    uint64_t key =
        hash_text(hash_integer(hash_integer(0, named->device), named->inode), named->path);
    if (is_vdso(named)) {
        uint8_t page[HEAD_SIZE];
        key = hash_bytes(key, read_page(scan, base, sizeof(Elf32_Ehdr), page));
    }
    pthread_mutex_lock(&finder->lock);
    struct known_file *known = remember(finder, key);
    const bool examined = known->examined;
    pthread_mutex_unlock(&finder->lock);

    struct file file = {0};
    struct module_layout layout =
        examined ? known->layout : examine(scan, head, named, known, &file);

    pthread_mutex_lock(&finder->lock);
    if (!known->examined && layout.is_elf) {
        known->examined = true;
        known->layout = layout;
        known->layout.file = snapshot_add_file(finder->snapshot, &file);
    }
    layout = known->layout;
    if (layout.is_elf) {
        /* We remember the first and the latest process that map the file, in case one has gone by
         * the time the file is opened. */
        struct file_origin *origins = finder->snapshot->files[layout.file]->origins;
        const int32_t tid = scan->process->space.source->tid;
        origins[origins[0].tid && origins[0].tid != tid] =
            (struct file_origin){tid, named->start, named->end, base};
    }
    pthread_mutex_unlock(&finder->lock);
    file_deinit(&file);
    return layout;
}

/* Text may have been moved to anonymous memory, a memfd or huge pages. */
static bool could_be_moved_text(const struct map_entry *entry)
{
    return entry->executable && !is_vdso(entry) && (!map_entry_is_file(entry) || entry->deleted);
}

/* Whether an executable mapping follows closely. Only then is this mapping worth reading. */
static bool leads_to_code(const struct maps *maps, size_t first)
{
    for (size_t i = first; i < maps->count && i < first + 8; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (entry->executable)
            return same_file(entry, &maps->entries[first]) || could_be_moved_text(entry);
    }
    return false;
}

/* Tells a loaded file from one that a linker or a debugger has merely mapped to read it. */
static bool code_is_in_place(const struct maps *maps, size_t head, const struct map_entry *named,
                             const struct module_layout *layout)
{
    const uint64_t code = maps->entries[head].start + layout->code_start;
    for (size_t i = head; i < maps->count && maps->entries[i].start <= code; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (code >= entry->end)
            continue;
        if (same_file(entry, named))
            return entry->executable &&
                   entry->offset + (code - entry->start) == layout->code_offset;
        return could_be_moved_text(entry);
    }
    return false;
}

/* When the headers moved with the text, only the data that follows still names the file. */
static const struct map_entry *data_after(const struct maps *maps, size_t head)
{
    for (size_t i = head + 1; i < maps->count && i <= head + 3; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (map_entry_is_file(entry) && !same_file(entry, &maps->entries[head]))
            return entry->offset && !entry->shared && !map_entry_is_device(entry) ? entry : NULL;
        if (entry->offset && map_entry_is_file(entry))
            return NULL;
    }
    return NULL;
}

static bool add_module(const struct module_scan *scan, size_t head, const struct map_entry *named)
{
    struct process *process = scan->process;
    const struct module_layout layout = layout_of(scan, head, named);
    const uint64_t base = scan->maps->entries[head].start, end = base + layout.size;
    if (!layout.is_elf || end <= named->start ||
        !code_is_in_place(scan->maps, head, named, &layout))
        return false;
    *PUSH(process->modules, process->module_count) = (struct module){base, end, layout.file};
    const uint64_t program = scan->program;
    if (!process->arch || (program >= base && program < end))
        process->arch = layout.arch;
    return true;
}

static void consider(const struct module_scan *scan, size_t index)
{
    const struct map_entry *entry = &scan->maps->entries[index];
    if (!entry->readable || map_entry_is_device(entry))
        return;
    const struct map_entry *data =
        could_be_moved_text(entry) ? data_after(scan->maps, index) : NULL;
    if (data && add_module(scan, index, data))
        return;
    if (is_vdso(entry) ||
        (map_entry_is_file(entry) && entry->offset == 0 && leads_to_code(scan->maps, index)))
        add_module(scan, index, entry);
}

/* On AArch64, the bits above the highest mapped address (the top of the stack) may hold a pointer
 * authentication signature. This mask removes them. */
static uint64_t pointer_mask(const struct process *process, const struct maps *maps)
{
    if (process->arch != &arch_aarch64 || !maps->count)
        return UINT64_MAX;
    return UINT64_MAX >> __builtin_clzll((maps->entries[maps->count - 1].end - 1) | 1);
}

/* Segments that are aligned far apart leave holes, where the kernel may map other things. This ends
 * the last module where another one starts in such a hole. */
static void end_module_at_other_file(const struct module_scan *scan, const struct map_entry *entry)
{
    struct process *process = scan->process;
    struct module *last =
        process->module_count ? &process->modules[process->module_count - 1] : NULL;
    if (!last || entry->start >= last->end || entry->offset || could_be_moved_text(entry))
        return;
    pthread_mutex_lock(&scan->finder->lock);
    const bool same_path =
        strcmp(scan->finder->snapshot->files[last->file]->path, entry->path) == 0;
    pthread_mutex_unlock(&scan->finder->lock);
    if (is_vdso(entry) || (!same_path && map_entry_is_file(entry) &&
                           leads_to_code(scan->maps, (size_t)(entry - scan->maps->entries))))
        last->end = entry->start;
}

void modules_find(struct module_finder *finder, struct process *process, const struct maps *maps,
                  struct memory_reader *memory, uint64_t program)
{
    const struct module_scan scan = {finder, process, maps, memory, program};
    for (size_t i = 0; i < maps->count; i++) {
        const struct map_entry *entry = &maps->entries[i];
        end_module_at_other_file(&scan, entry);
        if (!process_module_at(process, entry->start))
            consider(&scan, i);
        if (!entry->executable)
            continue;
        struct code_mapping *code = PUSH(process->code, process->code_count);
        code->range = (struct range){entry->start, entry->end};
        if (entry->path[0] && !process_module_at(process, entry->start))
            code->path = text_copy(entry->path);
    }
    process->pointer_mask = pointer_mask(process, maps);
}
