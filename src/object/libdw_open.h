/* This program redefines open() and open64() for the whole process, libraries included. Our own
 * code therefore calls openat(), never open().
 *
 * The reason is that libdw opens split and shared debug files by itself, under names that it takes
 * from the target's debug data, and offers no hook. In a worker, our open() passes those requests
 * to the opener, which resolves them in the target's root and refuses anything but an ELF file.
 * Until libdw_open_confine() is called, open() behaves as usual. */
#ifndef USTACK_OBJECT_LIBDW_OPEN_H
#define USTACK_OBJECT_LIBDW_OPEN_H

struct libdw_opener {
    /* Returns a descriptor for the file that libdw wants, whatever name it has tried, or -1. */
    int (*open)(struct libdw_opener *opener);
};

/* From now on open() fails in this process, except while libdw_open_through() has set an opener. */
void libdw_open_confine(void);
/* Makes open() call `opener`, until this is called with NULL. */
void libdw_open_through(struct libdw_opener *opener);

#endif
