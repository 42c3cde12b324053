/* Loads an object's DWARF. */
#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "object/inflate.h"
#include "object/libdw_open.h"
#include "object/locate.h"

static bool may_read_debug_data(const struct object *object)
{
    return !object->objects->tables_only && !object->file.skip_debug_data &&
           object->file.access != ACCESS_NONE && object->file.path;
}

const struct elf_file *object_debug_file(struct object *object)
{
    if (!may_read_debug_data(object))
        return NULL;
    if (!object->debug.bytes.data && elf_file_has_dwarf(&object->binary, "info"))
        return &object->binary;
    if (!object->searched_debug) {
        object->searched_debug = true;
        object_work_on(object, STAGE_DEBUG, 0);
        locate_debug_file(object, false);
    }
    return object->debug.bytes.data ? &object->debug : NULL;
}

void object_fetch_debug_file(struct object *object)
{
    if (!object->objects->settings->debuginfod || object->fetched_debug ||
        !may_read_debug_data(object) || object_debug_file(object) || object->file.image.size)
        return;
    object->fetched_debug = true;
    locate_debug_file(object, true);
    if (object->debug.bytes.data) {
        object->symbols = NULL;
        object->loaded_dwarf = object->loaded_frames = false;
    }
}

static Dwarf *begin(struct object *object, const struct elf_file *file, enum dwarf_need need)
{
    object_work_on(object, STAGE_DEBUG, file->bytes.size);
    const char *problem = NULL;
    Elf *elf = inflate_dwarf_sections(file, need, &problem);
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        object_note(object, "its debug data cannot be read (%s), so only symbols are shown",
                    problem ? problem : dwarf_errmsg(-1));
    return dwarf;
}

static enum dwarf_need full_need(const struct object *object)
{
    return object->objects->settings->arguments ? NEED_VARIABLES : NEED_LINES;
}

static void attach_shared_file(struct object *object)
{
    const char *name;
    const void *id_bytes;
    const ssize_t size = dwelf_dwarf_gnu_debugaltlink(object->dwarf, &name, &id_bytes);
    struct build_id id;
    struct elf_file shared;
    if (size <= 0)
        return;
    if (build_id_set(&id, (struct span){id_bytes, (size_t)size}) &&
        locate_shared_debug_file(object, name, &id, &shared))
        dwarf_setalt(object->dwarf, begin(object, &shared, full_need(object)));
    else
        object_note(object, "its shared debug file %s was not found, so some names are missing",
                    name);
}

Dwarf *object_dwarf(struct object *object)
{
    if (!object->loaded_dwarf) {
        object->loaded_dwarf = true;
        const struct elf_file *file = object_debug_file(object);
        object->dwarf = file && elf_file_has_dwarf(file, "info")
                            ? begin(object, file, full_need(object))
                            : NULL;
        if (object->dwarf)
            attach_shared_file(object);
    }
    return object->dwarf;
}

Dwarf *object_frames_dwarf(struct object *object)
{
    if (!object->loaded_frames && may_read_debug_data(object)) {
        object->loaded_frames = true;
        if (!elf_file_has_dwarf(&object->binary, "frame"))
            object_fetch_debug_file(object);
        object->loaded_frames = true;
        const struct elf_file *file = elf_file_has_dwarf(&object->binary, "frame")
                                          ? &object->binary
                                          : object_debug_file(object);
        object->frames_dwarf =
            file && elf_file_has_dwarf(file, "frame") ? begin(object, file, NEED_FRAMES) : NULL;
    }
    return object->frames_dwarf;
}

bool object_split_unit(struct object *object, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    libdw_open_for(object);
    const bool found =
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 && split->cu;
    libdw_open_for(NULL);
    if (!found)
        object_note(object, "its split debug data (.dwo) is missing, or packed in a .dwp that "
                            "libdw cannot read, so inlined frames are not shown");
    return found;
}
