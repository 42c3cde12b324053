/* Writes an ELF core of a live process. */
#ifndef USTACK_STORE_CORE_WRITER_H
#define USTACK_STORE_CORE_WRITER_H

enum core_mode { CORE_FULL, CORE_MINI, CORE_ALL };

#endif
