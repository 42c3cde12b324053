/* Every runtime. A row stands for the `struct runtime` named runtime_ROW. The C library comes
 * late, since the others build their locks from its own, and the toolchain labels what is left.
 * Only runtime.c includes this, and twice. */
RUNTIME(python)
RUNTIME(pypy)
RUNTIME(cython)
RUNTIME(greenlet)
RUNTIME(go)
RUNTIME(hotspot)
RUNTIME(node)
RUNTIME(php)
RUNTIME(ruby)
RUNTIME(bash)
RUNTIME(perl)
RUNTIME(ownerless)
RUNTIME(postgres)
RUNTIME(glibc)
RUNTIME(toolchain)
