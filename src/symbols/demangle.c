#include "symbols/demangle.h"

#include <string.h>

/* Keeps libiberty from declaring basename in its own way. */
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "model/limits.h"

char *demangle(const char *symbol)
{
    const bool is_mangled = text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
    char *name = text_copy_part(symbol, min_size(strcspn(symbol, "@"), LIMIT_TEXT - 1));
    if (text_ends_with(name, ".abi0"))
        *strrchr(name, '.') = '\0';
    char *plain = is_mangled ? cplus_demangle(name, DMGL_AUTO | DMGL_ANSI) : NULL;
    if (plain)
        text_replace(&name, plain);
    return name;
}
