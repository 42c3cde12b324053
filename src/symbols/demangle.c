#include "symbols/demangle.h"

#include <string.h>

/* Keeps libiberty from declaring basename in its own way. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "model/limits.h"

/* gfortran calls a module's procedure __MODULE_MOD_NAME. */
static char *demangle_fortran(const char *name)
{
    const char *middle = text_starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
    if (!middle ||
        name + 2 + strspn(name + 2, "abcdefghijklmnopqrstuvwxyz0123456789_.") != middle + 1)
        return NULL;
    return text_format("%.*s::%s", (int)(middle - name - 2), name + 2, middle + strlen("_MOD_"));
}

char *demangle(const char *symbol)
{
    const bool is_mangled = text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
    char *name = text_copy_part(symbol, min_size(strcspn(symbol, "@"), LIMIT_TEXT - 1));
    if (text_ends_with(name, ".abi0"))
        *strrchr(name, '.') = '\0';
    char *plain = is_mangled                     ? cplus_demangle(name, DMGL_AUTO | DMGL_ANSI)
                  : text_starts_with(name, "_D") ? dlang_demangle(name, DMGL_DLANG)
                                                 : demangle_fortran(name);
    if (plain)
        text_replace(&name, plain);
    return name;
}
