/* GNAT's encoding of Ada names. */
#ifndef USTACK_SYMBOLS_ADA_NAMES_H
#define USTACK_SYMBOLS_ADA_NAMES_H

/* Returns the name as gdb shows it, or NULL if it is no name from the source. C names can look the
 * same, so ask only about Ada code. The caller frees the result. */
char *ada_decode(const char *encoded);

#endif
