#include "object/locate.h"

#include <errno.h>
#include <stdio.h>

#include "base/io.h"
#include "object/folder_search.h"
#include "object/inflate.h"
#include "object/package.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct file_lookup {
    struct object *object;
    bool (*accepts)(const struct file_lookup *lookup, const struct elf_file *file);
    struct build_id build_id;
    uint64_t offset; /* in an archive */
    uint32_t link_checksum;
    uint64_t unit_id;
    uint32_t origin;   /* which of the file's origins to go through */
    bool skips_target; /* its root has been tried already */

    struct elf_file found;
    uint64_t inode; /* of the candidate */
    int64_t modified;
    char *found_at;
    bool saw_another, saw_no_elf, was_denied;
};

static bool try_request(struct file_lookup *lookup, enum open_kind kind, const char *path)
{
    if (lookup->found.bytes.data)
        return true;
    struct open_request request = {.kind = kind,
                                   .file = lookup->object->index,
                                   .origin = lookup->origin,
                                   .debug_id = lookup->build_id};
    if ((size_t)snprintf(request.path, sizeof request.path, "%s", path) >= sizeof request.path)
        return false;
    struct opened_file opened;
    const struct span bytes = objects_map(lookup->object->objects, &request, &opened);
    if (!bytes.data) {
        lookup->saw_no_elf |= errno == ENOEXEC;
        lookup->saw_another |= errno == ESTALE && kind != OPEN_PROGRAM;
        lookup->was_denied |= errno == EACCES && kind <= OPEN_IN_TARGET;
        if (kind >= OPEN_FETCH_BINARY && errno != ENOENT)
            object_note(lookup->object, "debuginfod gave nothing: %s",
                        errno == ELIBACC  ? "libdebuginfod cannot be loaded"
                        : errno == ENOSYS ? "DEBUGINFOD_URLS names no server"
                                          : strerror(errno));
        return false;
    }
    /* A copy that was taken out of its archive starts at 0. */
    const struct span in_archive = span_from(bytes, lookup->offset);
    lookup->inode = kind == OPEN_FROM_MEMORY ? lookup->object->file.inode : opened.inode;
    if (elf_file_init(&lookup->found, elf_has_magic(in_archive) ? in_archive : bytes) &&
        lookup->accepts(lookup, &lookup->found)) {
        if (kind == OPEN_FROM_MEMORY)
            lookup->object->memory_base = opened.base;
        lookup->modified = opened.modified;
        text_replace(&lookup->found_at, *path ? text_copy(path) : NULL);
        return true;
    }
    lookup->saw_another |= kind != OPEN_PROGRAM;
    elf_file_deinit(&lookup->found);
    unmap_file(bytes);
    return false;
}

static bool tries_target(const struct file_lookup *lookup)
{
    return lookup->object->file.origins[0].tid && !lookup->skips_target;
}

/* Tries a path in the target's root, then in the sysroot, then in our own root. */
static bool try_roots(struct file_lookup *lookup, char *owned_path)
{
    AUTO_FREE char *path = owned_path;
    return (tries_target(lookup) && try_request(lookup, OPEN_IN_TARGET, path)) ||
           (lookup->object->objects->settings->sysroot &&
            try_request(lookup, OPEN_IN_SYSROOT, path)) ||
           try_request(lookup, OPEN_PATH, path);
}

static bool try_debug_dirs(struct file_lookup *lookup, char *owned_name)
{
    AUTO_FREE char *name = owned_name;
    const struct lookup_settings *settings = lookup->object->objects->settings;
    for (size_t i = 0; i < settings->debug_dir_count; i++) {
        AUTO_FREE char *path = text_format("%s/%s", settings->debug_dirs[i], name);
        if (try_request(lookup, OPEN_PATH, path))
            return true;
    }
    return false;
}

/* A chrooted process's paths have its root in front, and we are not told how much of them that is.
 * This takes each folder above the binary for the root, and looks for `name` in its `tree`. With
 * `mirrors`, the tree repeats the path from that root to the binary's folder. */
static bool try_chroots(struct file_lookup *lookup, const char *tree, bool mirrors,
                        const char *name)
{
    enum { DEEPEST_ROOT = 16 };
    static const char *const system_folders[] = {"/usr/bin/", "/usr/sbin/", "/usr/lib", "/lib",
                                                 "/bin/",     "/sbin/",     NULL};
    const char *path = lookup->object->file.path, *last = strrchr(path, '/'), *rest = path;
    if (path[0] != '/' || text_starts_with_any(path, system_folders))
        return false;
    for (int depth = 0; depth < DEEPEST_ROOT && (rest = strchr(rest + 1, '/')); depth++)
        if (try_roots(lookup, text_format("%.*s%s%.*s/%s", (int)(rest - path), path, tree,
                                          mirrors ? (int)(last - rest) : 0, rest, name)))
            return true;
    return false;
}

static bool try_debug_trees(struct file_lookup *lookup, char *name)
{
    char *in_system = text_format(SYSTEM_DEBUG_DIR "/%s", name);
    const bool found = try_debug_dirs(lookup, name);
    return try_roots(lookup, in_system) || found;
}

static bool try_build_id(struct file_lookup *lookup, const char *suffix)
{
    AUTO_BUFFER struct buffer id = {0};
    build_id_format(&lookup->build_id, &id);
    const char *hex = buffer_text(&id);
    if (id.size <= 2)
        return false;
    AUTO_FREE char *name = text_format(".build-id/%.2s/%s%s", hex, hex + 2, suffix);
    /* A live process's own root has been tried already. */
    return try_debug_trees(lookup, text_copy(name)) ||
           (!tries_target(lookup) && try_chroots(lookup, SYSTEM_DEBUG_DIR, false, name));
}

static bool has_no_identity(const struct file *file)
{
    return !file->build_id.size && !file->inode && !file->size && !file->head_size;
}

static bool is_the_binary(const struct file_lookup *lookup, const struct elf_file *candidate)
{
    const struct file *file = &lookup->object->file;
    if (!elf_file_has_code(candidate) || (file->arch && file->arch != candidate->header.arch))
        return false;
    if (file->build_id.size)
        return build_id_equal(&file->build_id, &candidate->build_id);
    const struct span head = span_part(candidate->bytes, 0, file->head_size);
    const bool same_head = !file->head_size || lookup->object->from_memory ||
                           (head.data && checksum(head) == file->head_checksum);
    /* Device numbers are not compared, because overlayfs and btrfs report one in the mappings and
     * another to stat. */
    if (file->inode)
        return lookup->inode == file->inode && same_head;
    if (!file->size)
        return same_head;
    object_work_on(lookup->object, STAGE_BINARY, file->size);
    return candidate->bytes.size == file->size && checksum(candidate->bytes) == file->checksum;
}

static bool try_live_binary(struct file_lookup *lookup)
{
    const struct file *file = &lookup->object->file;
    for (uint32_t i = 0; i < COUNT_OF(file->origins) && file->origins[i].tid; i++) {
        lookup->origin = i;
        if (try_request(lookup, OPEN_MAPPING, "") ||
            (!file->deleted && try_request(lookup, OPEN_IN_TARGET, file->path)) ||
            try_request(lookup, OPEN_PROGRAM, ""))
            return true;
    }
    return false;
}

static bool try_beside_core(struct file_lookup *lookup, const char *name)
{
    const uint32_t core = lookup->object->file.origins[0].core;
    if (!core)
        return false;
    AUTO_FREE char *folder = folder_of_core(lookup->object->objects->settings, core);
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    return try_request(lookup, OPEN_PATH, path);
}

static bool try_stored_binary(struct file_lookup *lookup)
{
    const struct file *file = &lookup->object->file;
    const char *path = file->path, *name = path_base_name(path);
    lookup->origin = 0;
    lookup->skips_target = true;
    if (try_roots(lookup, text_copy(path)) || try_beside_core(lookup, name))
        return true;
    if (has_no_identity(file))
        return false;
    /* The target's system may have merged /lib into /usr/lib and ours not, or the reverse. */
    return try_roots(lookup, text_starts_with(path, "/usr/") ? text_copy(path + strlen("/usr"))
                                                             : text_format("/usr%s", path)) ||
           try_build_id(lookup, "") || try_build_id(lookup, ".debug") ||
           try_debug_dirs(lookup, text_copy(path)) || try_debug_dirs(lookup, text_copy(name)) ||
           (lookup->object->objects->settings->sysroot &&
            try_request(lookup, OPEN_IN_SYSROOT, name)) ||
           (file->build_id.size && try_request(lookup, OPEN_BY_BUILD_ID, ""));
}

static bool try_memory(struct file_lookup *lookup)
{
    struct object *object = lookup->object;
    object->from_memory = true;
    object->from_memory = try_request(lookup, OPEN_FROM_MEMORY, "");
    return object->from_memory;
}

void locate_binary(struct object *object)
{
    struct file *file = &object->file;
    if (file->access == ACCESS_NONE || !file->path)
        return;
    if (file->image.size) {
        elf_file_init(&object->binary, buffer_span(&file->image));
        return;
    }
    struct file_lookup lookup = {.object = object,
                                 .accepts = is_the_binary,
                                 .build_id = file->build_id,
                                 .offset = file->offset};
    const bool may_fetch = object->objects->settings->debuginfod && !object->objects->tables_only;
    const bool found =
        (file->access == ACCESS_DISK && (try_live_binary(&lookup) || try_stored_binary(&lookup))) ||
        (file->origins[0].tid && try_memory(&lookup)) ||
        (may_fetch && try_request(&lookup, OPEN_FETCH_BINARY, "")) ||
        (file->origins[0].core && try_memory(&lookup));
    object->binary = lookup.found;
    object->modified = lookup.modified;
    object->found_at = lookup.found_at;
    if (!found) {
        file->missing = object->has_update = true;
        if (lookup.saw_no_elf && has_no_identity(file))
            object_note(object,
                        "it is not an ELF file, so its code has no symbols or unwind tables");
        else if (lookup.saw_another || lookup.was_denied)
            object_note(object,
                        lookup.saw_another
                            ? "the file found under that name is not the one that was mapped"
                            : "permission to read it was denied");
    } else if (object->from_memory) {
        object_note(object,
                    "its file could not be opened, so it was read from the process's memory");
    } else if (has_no_identity(file)) {
        object_note(object,
                    "the input gives no build-id or checksum, so the file was taken on trust");
    } else if (!file->build_id.size && !file->inode && !file->size) {
        object_note(object, "it has no build-id, so only its first page could be checked; if it "
                            "was rebuilt since, the names are wrong");
    }
}

static bool has_build_id(const struct file_lookup *lookup, const struct elf_file *candidate)
{
    return lookup->build_id.size && build_id_equal(&lookup->build_id, &candidate->build_id);
}

static bool is_the_debug_file(const struct file_lookup *lookup, const struct elf_file *candidate)
{
    /* A stripped copy has the same build-id, so the candidate must also hold debug data or
     * symbols. */
    if (!elf_file_has_dwarf(candidate, "info") && !elf_file_has_dwarf(candidate, "frame") &&
        !elf_file_section(candidate, ".symtab").size)
        return false;
    if (lookup->build_id.size && candidate->build_id.size)
        return has_build_id(lookup, candidate);
    object_work_on(lookup->object, STAGE_DEBUG, candidate->bytes.size);
    return lookup->link_checksum && checksum(candidate->bytes) == lookup->link_checksum;
}

static char *folder_of(const char *path)
{
    return text_copy_part(path, (size_t)(path_base_name(path) - path));
}

static const char *binary_path(const struct object *object)
{
    return object->found_at ? object->found_at : object->file.path;
}

static bool try_debug_link(struct file_lookup *lookup)
{
    const struct object *object = lookup->object;
    const struct span link = elf_file_section(&object->binary, ".gnu_debuglink");
    const char *name = span_text(link, 0);
    if (!name)
        return false;
    lookup->link_checksum = (uint32_t)span_integer(link, align_up(strlen(name) + 1, 4), 4);
    name = path_base_name(name);
    AUTO_FREE char *folder = folder_of(binary_path(object));
    return (strcmp(name, path_base_name(object->file.path)) != 0 &&
            try_roots(lookup, text_format("%s%s", folder, name))) ||
           try_roots(lookup, text_format("%s.debug/%s", folder, name)) ||
           try_debug_trees(lookup, text_format("%s%s", folder, name)) ||
           try_debug_dirs(lookup, text_copy(name)) ||
           try_chroots(lookup, SYSTEM_DEBUG_DIR, true, name);
}

void locate_debug_file(struct object *object, bool fetch)
{
    const struct file *file = &object->file;
    struct file_lookup lookup = {.object = object,
                                 .accepts = is_the_debug_file,
                                 .build_id = file->build_id.size ? file->build_id
                                                                 : object->binary.build_id};
    const char *name = path_base_name(file->path);
    if (fetch)
        try_request(&lookup, OPEN_FETCH_DEBUG, "");
    else if (!try_build_id(&lookup, ".debug") && !try_debug_link(&lookup) &&
             !try_debug_dirs(&lookup, text_format("%s.debug", name)))
        try_debug_dirs(&lookup, text_copy(name));
    if (lookup.found.bytes.data)
        object->debug = lookup.found;
    text_replace(&object->debug_found_at, lookup.found_at);
}

static bool is_the_shared_file(const struct file_lookup *lookup, const struct elf_file *candidate)
{
    struct span bytes;
    struct build_id id;
    if (!text_equal(elf_file_supplement(candidate, &bytes), ""))
        return has_build_id(lookup, candidate);
    return build_id_set(&id, bytes) && id.size && build_id_equal(&lookup->build_id, &id);
}

/* Looks in the folder where the debug file was found, then where the binary was found, and then
 * where the binary was when it ran. */
static bool try_beside(struct file_lookup *lookup, const char *name)
{
    const struct object *object = lookup->object;
    const char *const paths[] = {object->debug_found_at, object->found_at, object->file.path};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO_FREE char *folder = paths[i] ? folder_of(paths[i]) : NULL;
        if (folder && try_roots(lookup, text_format("%s%s", folder, name)))
            return true;
    }
    return false;
}

bool locate_shared_debug_file(struct object *object, const char *name, const struct build_id *id,
                              struct elf_file *found)
{
    struct file_lookup lookup = {.object = object, .accepts = is_the_shared_file, .build_id = *id};
    const char *in_tree = strstr(name, ".dwz/");
    const bool any =
        (name[0] == '/' ? try_roots(&lookup, text_copy(name)) : try_beside(&lookup, name)) ||
        try_build_id(&lookup, ".debug") ||
        (in_tree &&
         (try_debug_trees(&lookup, text_copy(in_tree)) || try_beside(&lookup, in_tree))) ||
        try_beside(&lookup, path_base_name(name)) ||
        try_debug_dirs(&lookup, text_copy(path_base_name(name))) ||
        (name[0] == '/' && try_chroots(&lookup, "", false, name + 1)) ||
        (object->objects->settings->debuginfod && try_request(&lookup, OPEN_FETCH_DEBUG, ""));
    *found = lookup.found;
    free(lookup.found_at);
    return any;
}

static bool is_the_package(const struct file_lookup *lookup, const struct elf_file *candidate)
{
    struct elf_file plain;
    object_work_on(lookup->object, STAGE_DEBUG, candidate->bytes.size);
    if (inflation_finish(inflation_start(candidate, NEED_SPLIT_UNITS), &plain) ||
        !package_has_unit(&plain, lookup->unit_id))
        return false;
    lookup->object->package = plain;
    return true;
}

void locate_package(struct object *object, uint64_t unit_id)
{
    struct file_lookup lookup = {.object = object,
                                 .accepts = is_the_package,
                                 .build_id = object->binary.build_id,
                                 .unit_id = unit_id};
    AUTO_FREE char *name = text_format("%s.dwp", path_base_name(object->file.path));
    (void)(try_beside(&lookup, name) ||
           (object->debug_found_at &&
            try_roots(&lookup, text_format("%s.dwp", object->debug_found_at))) ||
           try_debug_dirs(&lookup, text_copy(name)) ||
           try_debug_trees(&lookup, text_format("%s.dwp", object->file.path)) ||
           try_debug_trees(&lookup, text_copy(name)) || try_build_id(&lookup, ".dwp"));
    free(lookup.found_at);
}

static int open_split_file(struct object *object, enum open_kind kind, const char *folder,
                           const char *name)
{
    struct open_request request = {.kind = kind, .file = object->index};
    snprintf(request.path, sizeof request.path, "%s/%s", folder, name);
    return object->objects->opener->open(object->objects->opener, &request).fd;
}

int locate_split_file(struct object *object, const char *path)
{
    const struct lookup_settings *settings = object->objects->settings;
    const char *name = path_base_name(path);
    AUTO_FREE char *folder = folder_of(binary_path(object));
    const enum open_kind their_root =
        object->file.origins[0].tid ? OPEN_IN_TARGET : OPEN_IN_SYSROOT;
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < settings->debug_dir_count; i++)
        fd = open_split_file(object, OPEN_PATH, settings->debug_dirs[i], name);
    for (size_t i = 0; fd < 0 && i < 4; i++)
        fd = open_split_file(object, i % 2 ? OPEN_PATH : their_root, i < 2 ? "" : folder,
                             i < 2 ? path : name);
    return fd;
}

/* A source that is newer than the binary has been generated anew, and may differ in ways that its
 * text does not show. An installer may copy the two in either order. */
static struct span map_source(struct object *object, char *owned_path)
{
    enum { SECONDS_TO_INSTALL = 10 };
    AUTO_FREE char *path = owned_path;
    struct open_request request = {.file = object->index, .is_source = true};
    if ((size_t)snprintf(request.path, sizeof request.path, "%s", path) >= sizeof request.path)
        return (struct span){0};
    struct opened_file opened;
    request.kind = object->file.origins[0].tid ? OPEN_IN_TARGET : OPEN_IN_SYSROOT;
    struct span source = objects_map(object->objects, &request, &opened);
    request.kind = OPEN_PATH;
    if (!source.size)
        source = objects_map(object->objects, &request, &opened);
    /* A file may claim any time, so the first test keeps the subtraction from overflowing. */
    if (opened.modified <= SECONDS_TO_INSTALL ||
        opened.modified - SECONDS_TO_INSTALL <= object->modified)
        return source;
    unmap_file(source);
    return (struct span){0};
}

struct span locate_generated_source(struct object *object, const char *build_folder,
                                    const char *path)
{
    AUTO_FREE char *folder = folder_of(binary_path(object));
    const struct span beside =
        map_source(object, text_format("%s%s", folder, path_base_name(path)));
    if (beside.size || (*path != '/' && !build_folder))
        return beside;
    return map_source(object,
                      *path == '/' ? text_copy(path) : text_format("%s/%s", build_folder, path));
}
