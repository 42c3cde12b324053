#include "target/modules.h"

#include <elf.h>

#include "base/pool.h"
#include "model/modules.h"
#include "target/loaded_headers.h"
#include "target/module_layout.h"

struct known_file {
    bool examined;
    bool is_doubted;
    int32_t read_from; /* the process in whose memory it was examined */
    atomic_bool stuck;
    struct module_layout layout;
    uint32_t file;
};

struct module_scan {
    struct module_finder *finder;
    struct process *process;
    const struct maps *maps;
    struct memory_reader *memory;
    uint64_t program;
    bool afresh;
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

void module_finder_doubt(struct module_finder *finder, int32_t pid)
{
    pthread_mutex_lock(&finder->lock);
    for (size_t i = 0; i < finder->known_count; i++)
        finder->known[i]->is_doubted |= finder->known[i]->read_from == pid;
    pthread_mutex_unlock(&finder->lock);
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

/* Returns where in its file the module starts, which is not 0 for a library inside an archive. */
static uint64_t offset_in_file(const struct maps *maps, size_t head, const struct map_entry *named)
{
    return named == &maps->entries[head] ? named->offset : 0;
}

static bool is_mapped_from_its_start(const struct maps *maps, const struct map_entry *entry)
{
    for (size_t i = 0; i < maps->count; i++)
        if (!maps->entries[i].offset && map_entries_share_file(&maps->entries[i], entry) &&
            module_layout_from_mappings(maps, i).is_elf)
            return true;
    return false;
}

/* A core may lack a file's first page, and with it the ELF headers. A loaded file has more than one
 * mapping, and gdb's cores do not say whether a mapping that they leave out is executable. */
static bool may_have_lost_headers(const struct module_scan *scan, size_t head)
{
    const struct map_entry *entry = &scan->maps->entries[head];
    const struct address_space *space = &scan->process->space;
    uint8_t byte;
    return !space->source->tid && !scan->memory->read(scan->memory, entry->start, &byte, 1) &&
           (module_layout_from_mappings(scan->maps, head).size > entry->end - entry->start ||
            !range_find(space->readable, space->readable_count, entry->start)) &&
           !(entry->offset && is_mapped_from_its_start(scan->maps, entry));
}

static struct module_layout examine(const struct module_scan *scan, size_t head,
                                    const struct map_entry *named, struct known_file *known,
                                    struct file *file)
{
    const uint64_t base = scan->maps->entries[head].start;
    *file = (struct file){.path = text_copy(named->path),
                          .offset = offset_in_file(scan->maps, head, named),
                          .deleted = named->deleted,
                          .device = named->device,
                          .inode = named->inode};
    if (known->stuck) {
        file->access = ACCESS_NONE;
        file->note = text_copy("its file system does not answer");
        return module_layout_from_mappings(scan->maps, head);
    }
    atomic_bool *before = pool_blame(&known->stuck);
    struct module_layout layout = module_layout_from_headers(scan->maps, head, scan->memory, file);
    pool_blame(before);
    if (is_vdso(named)) {
        const size_t size = min_size(named->end - base, LIMIT_IMAGE);
        file->image.size =
            scan->memory->read(scan->memory, base, buffer_reserve(&file->image, size), size);
    }
    if (!layout.is_elf && may_have_lost_headers(scan, head)) {
        file->arch = scan->process->arch;
        layout = module_layout_from_mappings(scan->maps, head);
    }
    return layout;
}

static uint64_t key_of(const struct module_scan *scan, size_t head, const struct map_entry *named)
{
    uint8_t header[sizeof(Elf32_Ehdr)];
    const size_t size =
        is_vdso(named) ? scan->memory->read(scan->memory, named->start, header, sizeof header) : 0;
    const uint64_t key = hash_integer(
        hash_integer(offset_in_file(scan->maps, head, named), named->device), named->inode);
    return hash_bytes(hash_text(key, named->path), (struct span){header, size});
}

/* Returns the layout of the file that `named` maps, whose ELF header would be in mapping `head`.
 * If it is an ELF file, `*index` is set to its index in the snapshot. */
static struct module_layout layout_of(const struct module_scan *scan, size_t head,
                                      const struct map_entry *named, uint32_t *index)
{
    struct module_finder *finder = scan->finder;
    const uint64_t base = scan->maps->entries[head].start, key = key_of(scan, head, named);
    pthread_mutex_lock(&finder->lock);
    struct known_file *remembered = remember(finder, key), own = {0};
    const bool afresh = scan->afresh || remembered->is_doubted;
    struct known_file *known = afresh && !remembered->stuck && !is_vdso(named) ? &own : remembered;
    const bool examined = known->examined;
    pthread_mutex_unlock(&finder->lock);

    struct file file = {0};
    struct module_layout layout =
        examined ? known->layout : examine(scan, head, named, remembered, &file);

    pthread_mutex_lock(&finder->lock);
    if (!known->examined && layout.is_elf) {
        known->examined = true;
        known->read_from = scan->process->pid;
        known->layout = layout;
        known->file = snapshot_add_file(finder->snapshot, &file);
    }
    layout = known->layout;
    *index = known->file;
    if (layout.is_elf) {
        /* We remember the first and the latest process that map the file, in case one has gone by
         * the time the file is opened. */
        struct file_origin *origins = finder->snapshot->files[*index]->origins;
        const int32_t tid = scan->process->space.source->tid;
        origins[origins[0].tid && origins[0].tid != tid] =
            (struct file_origin){.tid = tid,
                                 .map_start = named->start,
                                 .map_end = named->end,
                                 .base = base,
                                 .program_headers = base + layout.program_headers};
    }
    pthread_mutex_unlock(&finder->lock);
    file_deinit(&file);
    return layout;
}

/* Some programs move their text to anonymous memory or a memfd, to get huge pages for it. */
static bool could_be_moved_text(const struct map_entry *entry)
{
    return entry->executable && !is_vdso(entry) && (!map_entry_is_file(entry) || entry->deleted);
}

/* Tells whether an executable mapping follows closely. Only then can this mapping start a
 * module, so others need not be read. */
static bool leads_to_code(const struct maps *maps, size_t first)
{
    for (size_t i = first; i < maps->count && i < first + 8; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (entry->executable)
            return map_entries_share_file(entry, &maps->entries[first]) ||
                   could_be_moved_text(entry);
    }
    return false;
}

/* Tells a loaded file from one that a linker or a debugger has merely mapped to read it. */
static bool code_is_loaded(const struct maps *maps, size_t head, const struct map_entry *named,
                           const struct module_layout *layout)
{
    const uint64_t code = maps->entries[head].start + layout->code_start;
    for (size_t i = head; i < maps->count && maps->entries[i].start <= code; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (code >= entry->end)
            continue;
        if (map_entries_share_file(entry, named))
            return entry->executable && entry->offset + (code - entry->start) ==
                                            offset_in_file(maps, head, named) + layout->code_offset;
        return could_be_moved_text(entry);
    }
    return false;
}

/* Text that was moved to anonymous memory can take the ELF headers with it. This finds the
 * mapping of the module's data, which is then the only one that still names the file. */
static const struct map_entry *data_after(const struct maps *maps, size_t head)
{
    for (size_t i = head + 1; i < maps->count && i <= head + 3; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (map_entry_is_file(entry) && !map_entries_share_file(entry, &maps->entries[head]))
            return entry->offset && !entry->shared && !map_entry_is_device(entry) ? entry : NULL;
        if (entry->offset && map_entry_is_file(entry))
            return NULL;
    }
    return NULL;
}

static bool add_module(const struct module_scan *scan, size_t head, const struct map_entry *named)
{
    struct process *process = scan->process;
    uint32_t file;
    const struct module_layout layout = layout_of(scan, head, named, &file);
    const uint64_t base = scan->maps->entries[head].start, end = base + layout.size;
    if (!layout.is_elf || end <= named->start || !code_is_loaded(scan->maps, head, named, &layout))
        return false;
    *PUSH(process->modules, process->module_count) =
        (struct module){.base = base, .end = end, .file = file};
    const uint64_t program = scan->program;
    if (!process->arch || (program >= base && program < end))
        process->arch = layout.arch;
    return true;
}

/* A library inside an archive starts at an offset. Runtimes that generate code may map one shared
 * file thousands of times, so those mappings are not read. */
static bool could_start_module(const struct maps *maps, size_t index)
{
    const struct map_entry *entry = &maps->entries[index];
    if (!map_entry_is_file(entry) || !leads_to_code(maps, index))
        return false;
    return entry->offset == 0 ||
           (!entry->shared && module_layout_from_mappings(maps, index).is_elf);
}

/* Tools that patch code may put an anonymous copy in place of a module's first pages. This tries
 * the mapping before number `first`, which is the first that names the file. */
static bool add_with_replaced_head(const struct module_scan *scan, size_t first)
{
    enum { MOST_MAPPINGS = 16 };
    const struct map_entry *named = &scan->maps->entries[first];
    if (!first || named->shared || !map_entry_is_file(named) || !leads_to_code(scan->maps, first))
        return false;
    struct map_entry own[MOST_MAPPINGS];
    const struct maps maps = {.entries = own,
                              .count = min_size(MOST_MAPPINGS, scan->maps->count - (first - 1))};
    memcpy(own, named - 1, maps.count * sizeof *own);
    if (!own->readable || map_entry_is_device(own) || (map_entry_is_file(own) && !own->deleted))
        return false;
    /* The kernel may have joined the copy to anonymous memory below it. */
    const uint64_t base = named->start - max_u64(named->offset, SMALLEST_PAGE);
    if (base > own->start && base < own->end)
        own->start = base;
    struct module_scan narrowed = *scan;
    narrowed.maps = &maps;
    return !process_module_at(scan->process, own->start) && add_module(&narrowed, 0, &own[1]);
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
    /* In a small file from lld or mold, the code shares the file's first page with the headers. So
     * such a mapping follows a replaced head only if its own headers do not fit. */
    const bool lacks_headers =
        entry->offset || (entry->executable && may_have_lost_headers(scan, index));
    if (lacks_headers && add_with_replaced_head(scan, index))
        return;
    if ((is_vdso(entry) || could_start_module(scan->maps, index)) && add_module(scan, index, entry))
        return;
    if (!lacks_headers && entry->executable)
        add_with_replaced_head(scan, index);
}

/* Returns where in the module the code is that `copy` maps again, or 0. */
static uint64_t find_original(const struct maps *maps, const struct module *module,
                              const struct map_entry *copy)
{
    const struct map_entry *end = maps->entries + maps->count;
    for (const struct map_entry *entry = maps_find(maps, module->base);
         entry && entry < end && entry->start < module->end; entry++) {
        const uint64_t address = entry->start - entry->offset + copy->offset;
        const struct map_entry *there = maps_find(maps, address);
        if (map_entries_share_file(entry, copy) && there && there->executable &&
            address >= module->base && address < module->end &&
            (there == entry || !map_entry_is_file(there)))
            return address;
    }
    return 0;
}

/* A program may map some of its code again, as V8 does to have it near the code that it generates.
 * Returns false if `entry` is no such copy. */
static bool add_copy(const struct module_scan *scan, const struct map_entry *entry)
{
    struct process *process = scan->process;
    struct module copy = {0};
    pthread_mutex_lock(&scan->finder->lock);
    for (size_t i = 0; !copy.copied_from && i < process->module_count; i++) {
        const struct module *module = &process->modules[i];
        const bool same_file =
            !module->copied_from &&
            text_equal(scan->finder->snapshot->files[module->file]->path, entry->path);
        const uint64_t original = same_file ? find_original(scan->maps, module, entry) : 0;
        if (original)
            copy = (struct module){entry->start,
                                   entry->start +
                                       min_u64(entry->end - entry->start, module->end - original),
                                   module->file, original - module->base};
    }
    pthread_mutex_unlock(&scan->finder->lock);
    if (!copy.copied_from || !process_has_room_for(process, &copy))
        return false;
    process_add_module(process, copy);
    return true;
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

static void find_all(const struct module_scan *scan)
{
    struct process *process = scan->process;
    const struct maps *maps = scan->maps;
    for (size_t i = 0; i < maps->count; i++) {
        const struct map_entry *entry = &maps->entries[i];
        end_module_at_other_file(scan, entry);
        if (!process_module_at(process, entry->start))
            consider(scan, i);
    }
    for (size_t i = 0; i < maps->count; i++) {
        const struct map_entry *entry = &maps->entries[i];
        if (!entry->executable)
            continue;
        struct code_mapping *code = PUSH(process->code, process->code_count);
        code->range = (struct range){entry->start, entry->end};
        if (entry->path[0] && !process_module_at(process, entry->start) && !add_copy(scan, entry))
            code->path = text_copy(entry->path);
    }
    process->pointer_mask = pointer_mask(process, maps);
}

void modules_find(struct module_finder *finder, struct process *process, const struct maps *maps,
                  struct memory_reader *memory, uint64_t program)
{
    find_all(&(struct module_scan){finder, process, maps, memory, program, false});
}

void modules_find_afresh(struct module_finder *finder, struct process *process,
                         const struct maps *maps, struct memory_reader *memory, uint64_t program)
{
    find_all(&(struct module_scan){finder, process, maps, memory, program, true});
}
