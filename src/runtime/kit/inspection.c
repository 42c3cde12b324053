#include "runtime/kit/inspection.h"

#include "object/dynamic.h"
#include "unwind/walk.h"

void inspection_note(const struct inspection *inspection, const char *format, ...)
{
    enum { LONGEST_NOTES = 1024 };
    AUTO_BUFFER struct buffer note = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&note, format, arguments);
    va_end(arguments);
    char **notes = &inspection->process->runtime_note;
    if (!*notes)
        *notes = text_copy(buffer_text(&note));
    else if (!strstr(*notes, buffer_text(&note)) && strlen(*notes) < LONGEST_NOTES)
        text_replace(notes, text_format("%s; %s", *notes, buffer_text(&note)));
}

void inspection_note_damage(const struct inspection *inspection)
{
    inspection_note(inspection,
                    inspection->heap.exceeds_limits
                        ? "it has more %s frames than the limits allow, so some are not shown"
                        : "%s's memory is damaged or missing, so some of its frames are not shown",
                    inspection->object->runtime->title);
}

void inspection_beat(const struct inspection *inspection)
{
    object_work_on(inspection->object, STAGE_NONE, 0);
}

uint64_t inspection_export(const struct inspection *inspection, const char *name)
{
    struct elf_symbol symbol;
    return dynamic_find_export(inspection->object, name, &symbol) ? symbol.value + inspection->bias
                                                                  : 0;
}

const char *inspection_constant(const struct inspection *inspection, uint64_t address)
{
    const struct module *module = process_module_at(inspection->process, address);
    struct object *object =
        module ? objects_get(inspection->unwinder->objects, module->file) : NULL;
    return object ? span_text(
                        object_bytes(object, address - module->base + object->file.link_address), 0)
                  : NULL;
}

const struct object *inspection_module(const struct inspection *inspection, const char *prefix)
{
    struct objects *objects = inspection->unwinder->objects;
    for (size_t i = 0; i < inspection->process->module_count; i++) {
        const uint32_t file = inspection->process->modules[i].file;
        const char *path = objects->by_index[file]->file.path;
        if (path && text_starts_with(path_base_name(path), prefix))
            return objects_get(objects, file);
    }
    return NULL;
}

/* glibc has published the offset since 2.34, as the third of three 32-bit words. */
static uint32_t find_tid_offset(const struct inspection *inspection)
{
    static const struct {
        uint32_t glibc, musl;
    } usual[ARCH_COUNT] = {[ARCH_X86_64] = {720, 48},
                           [ARCH_I386] = {104, 24},
                           [ARCH_AARCH64] = {208, 32},
                           [ARCH_ARM] = {104, 16}};
    const struct object *libc = inspection_module(inspection, "libc.so.6");
    struct elf_symbol symbol;
    if (libc && dynamic_find_export(libc, "_thread_db_pthread_tid", &symbol))
        return (uint32_t)span_integer(object_bytes(libc, symbol.value), 8, 4);
    const enum arch_id arch = inspection->process->arch->id;
    return inspection_module(inspection, "ld-musl-") ? usual[arch].musl : usual[arch].glibc;
}

uint64_t inspection_tid_in(struct inspection *inspection, uint64_t pthread)
{
    if (!inspection->tid_offset)
        inspection->tid_offset = find_tid_offset(inspection);
    return pthread + inspection->tid_offset;
}
