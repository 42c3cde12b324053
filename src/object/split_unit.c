/* Gives libdw the split half of a unit, from a package or a .dwo file. */
#include <dwarf.h>
#include <unistd.h>

#include "base/io.h"
#include "object/elf_builder.h"
#include "object/inflate.h"
#include "object/libdw_open.h"
#include "object/locate.h"
#include "object/object.h"
#include "object/package.h"

struct split_request {
    struct libdw_opener opener;
    struct object *object;
    uint64_t unit_id;
    const char *folder, *name;
    char first_letter; /* of `name`, which may be overwritten meanwhile */
    bool was_tried;
};

static int open_copy(const struct elf_file *file)
{
    struct elf_builder builder = {0};
    for (struct elf_section section = {0}; elf_file_next_section(file, &section);) {
        if (!text_ends_with(section.name, ".dwo"))
            continue;
        buffer_add(&builder.bytes, section.bytes.data, section.bytes.size);
        elf_builder_end_section(&builder, section.name);
    }
    return elf_builder_open(&builder, file);
}

/* Takes `fd`. If its sections are compressed, in a way that libdw may not know, the result is a
 * descriptor for an inflated copy. */
static int inflated(struct object *object, int fd)
{
    const off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    const struct span bytes = size > 0 ? map_file_of_size(fd, (uint64_t)size) : (struct span){0};
    struct elf_file file, plain;
    object_work_on(object, STAGE_DEBUG, bytes.size);
    if (elf_file_init(&file, bytes) &&
        !inflation_finish(inflation_start(&file, NEED_SPLIT_UNITS), &plain) &&
        plain.elf != file.elf) {
        close(fd);
        fd = open_copy(&plain);
        elf_file_deinit(&plain);
    }
    elf_file_deinit(&file);
    unmap_file(bytes);
    return fd;
}

static int open_split_file(struct libdw_opener *opener)
{
    struct split_request *request = CONTAINER_OF(opener, struct split_request, opener);
    struct object *object = request->object;
    if (request->was_tried)
        return -1;
    request->was_tried = true;
    if (!object->package.bytes.data)
        locate_package(object, request->unit_id);
    const int fd = package_open_unit(&object->package, request->unit_id);
    if (fd >= 0)
        return fd;
    AUTO_FREE char *path =
        text_format("%s/%c%s", request->first_letter == '/' ? "" : request->folder,
                    request->first_letter, request->name + 1);
    return inflated(object, locate_split_file(object, path));
}

static const char *text_of(Dwarf_Die *die, unsigned attribute)
{
    Dwarf_Attribute value;
    const char *text = dwarf_formstring(dwarf_attr(die, attribute, &value));
    return text ? text : "";
}

static bool ask_libdw(struct split_request *request, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    /* libdw opens nothing unless it can form an absolute path, which reproducible builds do not
     * record. So it is shown an absolute name, in our private copy of the debug data. */
    const bool is_relative = request->folder[0] != '/' && request->first_letter != '/';
    if (is_relative)
        *(char *)request->name = '/';
    libdw_open_through(&request->opener);
    const bool found =
        dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, split, NULL, NULL, NULL) == 0 && split->cu;
    libdw_open_through(NULL);
    if (is_relative)
        *(char *)request->name = request->first_letter;
    return found;
}

bool object_split_unit(struct object *object, Dwarf_Die *skeleton, Dwarf_Die *split)
{
    const unsigned name =
        dwarf_hasattr(skeleton, DW_AT_dwo_name) ? DW_AT_dwo_name : DW_AT_GNU_dwo_name;
    struct split_request request = {.opener = {open_split_file},
                                    .object = object,
                                    .folder = text_of(skeleton, DW_AT_comp_dir),
                                    .name = text_of(skeleton, name)};
    request.first_letter = request.name[0];
    dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, NULL, &request.unit_id, NULL, NULL);
    if (request.first_letter && ask_libdw(&request, skeleton, split))
        return true;
    object_note(object, "its split debug data (.dwo or .dwp) is missing or from another build, so "
                        "inlined frames are not shown");
    return false;
}
