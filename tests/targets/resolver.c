/* Blocks in the resolver of an indirect function, whose symbol has the resolver's address. */
#include "chain.h"

#include <dlfcn.h>

static void plain_copy(void)
{
}

static FRAME __attribute__((used)) void (*pick_copy(void))(void)
{
    CALL(outer());
    return plain_copy;
}

void copy(void) __attribute__((ifunc("pick_copy")));

int main(void)
{
    KEEP(dlsym(RTLD_DEFAULT, "copy"));
}
