/* The seccomp filter of a worker. It leaves what computing needs: memory, threads, clocks, and the
 * descriptors that the worker was given. The worker cannot open a file, start a process, make a
 * socket, or signal, trace, read or reschedule any other process. */
#ifndef USTACK_WORKER_CHILD_FILTER_H
#define USTACK_WORKER_CHILD_FILTER_H

/* Call this with one thread, after privilege_drop_all(). Every other call then fails with ENOSYS,
 * which C libraries take as the sign to use an older one. Where the kernel or a container refuses
 * filters, this does nothing, and the worker is confined only by its lack of rights. */
void filter_install(void);

#endif
