/* PyPy's frames are not read. A dump says so, or its threads would seem to run no Python. */
#include "object/dynamic.h"
#include "runtime/kit/inspection.h"

static bool claims(const struct object *object)
{
    struct elf_symbol entry;
    return dynamic_find_export(object, "pypy_main_startup", &entry);
}

static void inspect(struct inspection *inspection)
{
    inspection_note(inspection, "PyPy is not supported" ONLY_NATIVE);
}

const struct runtime runtime_pypy = {.claims = claims, .inspect = inspect};
