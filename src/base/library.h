/* Libraries that few runs need, such as the compressors. Each is loaded when it is first used, so
 * that it does not slow every start. The static build links them in; the Makefile lists them. */
#ifndef USTACK_BASE_LIBRARY_H
#define USTACK_BASE_LIBRARY_H

#define LIBRARY_ZSTD "libzstd.so.1"

typedef void any_function(void);

/* Yields the library's function, with the type that its header declares, or NULL if the library
 * cannot be loaded. Loading takes a while and reads files, so do it before a thread is held. */
#ifdef USTACK_STATIC
#define LIBRARY_FUNCTION(library, name) ((__typeof__(&(name))){name})
#else
#define LIBRARY_FUNCTION(library, name) ((__typeof__(&(name)))library_function(library, #name))
any_function *library_function(const char *library, const char *name);
#endif

#endif
