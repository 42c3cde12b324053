#include "object/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/io.h"

#ifdef USTACK_STATIC

bool debuginfod_fetch(const struct build_id *id, bool debug, struct progress *progress,
                      char path[PATH_MAX])
{
    (void)id, (void)debug, (void)progress;
    path[0] = '\0';
    errno = ELIBACC;
    return false;
}

#else

struct client;
typedef int progress_function(struct client *client, long done, long total);
typedef struct client *begin_function(void);
typedef void set_progress_function(struct client *client, progress_function *function);
typedef int find_function(struct client *client, const unsigned char *id, int size, char **path);

/* This is global because libdebuginfod's progress callback takes no argument of ours. That is safe,
 * since this process fetches only one file. */
static struct progress *shown;

static int on_progress(struct client *client, long done, long total)
{
    (void)client, (void)total;
    const unsigned kib = (unsigned)(done / 1024);
    if (atomic_exchange(&shown->fetched_kib, kib) != kib)
        shown->beat++;
    return 0;
}

/* Returns an errno value. */
static int fetch_and_tell(const struct build_id *id, bool debug, int out)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library)
        return ELIBACC;
    begin_function *begin = (begin_function *)dlsym(library, "debuginfod_begin");
    set_progress_function *set_progress =
        (set_progress_function *)dlsym(library, "debuginfod_set_progressfn");
    find_function *find = (find_function *)dlsym(library, debug ? "debuginfod_find_debuginfo"
                                                                : "debuginfod_find_executable");
    struct client *client = begin && set_progress && find ? begin() : NULL;
    if (!client)
        return ELIBACC;
    set_progress(client, on_progress);
    char *path = NULL;
    const int result = find(client, id->bytes, id->size, &path);
    if (result < 0)
        return -result;
    return write_all(out, (struct span){(const uint8_t *)path, strlen(path)}) ? 0 : EIO;
}

bool debuginfod_fetch(const struct build_id *id, bool debug, struct progress *progress,
                      char path[PATH_MAX])
{
    int ends[2];
    if (!id->size || pipe2(ends, O_CLOEXEC) != 0)
        return false;
    const pid_t child = fork();
    if (child == 0) {
        /* What comes from the network is handled without capabilities. */
        if (cap_set_proc(cap_init()) != 0)
            _exit(EPERM);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        shown = progress;
        _exit(fetch_and_tell(id, debug, ends[1]));
    }
    close(ends[1]);
    AUTO_CLOSE const int answer = ends[0];
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return false;
    const ssize_t length = read(answer, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    errno = WIFEXITED(status) ? WEXITSTATUS(status) : EIO;
    return length > 0;
}

#endif
