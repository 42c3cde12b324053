/* Loads an object's DWARF. */
#include <elfutils/libdwelf.h>

#include "object/inflate.h"
#include "object/locate.h"
#include "object/object.h"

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

static Dwarf *finish(struct object *object, struct inflation *inflation, struct elf_file *plain)
{
    const char *problem = inflation_finish(inflation, plain);
    Dwarf *dwarf = !problem && plain->elf ? dwarf_begin_elf(plain->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        object_note(object, "its debug data cannot be read (%s), so only symbols are shown",
                    problem ? problem : dwarf_errmsg(-1));
    return dwarf;
}

static Dwarf *begin(struct object *object, const struct elf_file *file, enum dwarf_need need)
{
    object_work_on(object, STAGE_DEBUG, file->bytes.size);
    struct elf_file plain;
    return finish(object, inflation_start(file, need), &plain);
}

static enum dwarf_need full_need(const struct object *object)
{
    return object->objects->settings->arguments ? NEED_VARIABLES : NEED_LINES;
}

/* Returns the name of the file that dwz has moved shared debug data to, or NULL. */
static const char *shared_file_link(struct object *object, struct span *id)
{
    const char *name;
    const void *id_bytes;
    const ssize_t size = dwelf_dwarf_gnu_debugaltlink(object->dwarf, &name, &id_bytes);
    if (size <= 0)
        return elf_file_supplement(object_debug_file(object), id);
    *id = (struct span){id_bytes, (size_t)size};
    return name;
}

static void attach_shared_file(struct object *object)
{
    struct span id_bytes;
    const char *name = shared_file_link(object, &id_bytes);
    struct build_id id;
    struct elf_file shared;
    if (!name || !*name)
        return;
    if (!build_id_set(&id, id_bytes) || !locate_shared_debug_file(object, name, &id, &shared)) {
        object_note(object, "its shared debug file %s was not found, so some names are missing",
                    name);
        return;
    }
    object->shared_dwarf = begin(object, &shared, full_need(object));
    dwarf_setalt(object->dwarf, object->shared_dwarf);
}

static bool start_inflating(struct object *object)
{
    const struct elf_file *file = object_debug_file(object);
    if (!file || !elf_file_has_dwarf(file, "info"))
        return false;
    object_work_on(object, STAGE_DEBUG, file->bytes.size);
    if (!object->inflation)
        object->inflation = inflation_start(file, full_need(object));
    return true;
}

void object_inflate_ahead(struct object *object)
{
    if (!object->objects->may_inflate_ahead || object->loaded_dwarf)
        return;
    if (start_inflating(object) && inflation_has_thread(object->inflation)) {
        object->objects->may_inflate_ahead = false;
        object->file.is_inflating = object->has_update = true;
    }
    object_work_on(object, STAGE_BINARY, 0);
}

Dwarf *object_dwarf(struct object *object)
{
    if (object->loaded_dwarf)
        return object->dwarf;
    object->loaded_dwarf = true;
    if (!start_inflating(object))
        return NULL;
    object->dwarf = finish(object, object->inflation, &object->dwarf_file);
    object->inflation = NULL;
    if (object->dwarf)
        attach_shared_file(object);
    return object->dwarf;
}

Dwarf *object_frames_dwarf(struct object *object)
{
    if (!object->loaded_frames && may_read_debug_data(object)) {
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
