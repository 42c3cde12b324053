/* The parsers that read /proc by themselves. The input stands in for each of their files. */
#include "fuzz.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "capture/sockets.h"
#include "capture/waits.h"

static char folder[] = "/tmp/ustack-fuzz-XXXXXX";
static int task = -1, contents = -1, sockets[3];

static const char *const subfolders[] = {"", "fd", "fdinfo", "net"};
static const char *const files[] = {"status",   "fd/0",    "fdinfo/0", "fdinfo/1",
                                    "net/unix", "net/tcp", "net/udp"};

static void remove_folder(void)
{
    unlinkat(task, proc_path(task, getpid(), "fd/1").text, 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlinkat(task, proc_path(task, getpid(), files[i]).text, 0);
    for (size_t i = COUNT_OF(subfolders); i-- > 0;)
        unlinkat(task, proc_path(task, getpid(), subfolders[i]).text, AT_REMOVEDIR);
    rmdir(folder);
}

static void make_folder(void)
{
    require(mkdtemp(folder) && atexit(remove_folder) == 0);
    task = openat(AT_FDCWD, folder, O_PATH);
    contents = memfd_create("fuzz", 0);
    AUTO_FREE char *link = text_format("/proc/self/fd/%d", contents);
    for (size_t i = 0; i < COUNT_OF(subfolders); i++)
        require(mkdirat(task, proc_path(task, getpid(), subfolders[i]).text, 0700) == 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        require(symlinkat(link, task, proc_path(task, getpid(), files[i]).text) == 0);
    require(mkfifoat(task, proc_path(task, getpid(), "fd/1").text, 0600) == 0);
    /* Never bound or connected: they only say which table is read. */
    sockets[0] = socket(AF_UNIX, SOCK_STREAM, 0);
    sockets[1] = socket(AF_INET, SOCK_STREAM, 0);
    sockets[2] = socket(AF_INET, SOCK_DGRAM, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (task < 0)
        make_folder();
    require(ftruncate(contents, 0) == 0 && write_all_at(contents, (struct span){data, size}, 0));

    struct proc_status status;
    proc_read_status(task, getpid(), &status);

    struct live_process live = {.source.tid = getpid()};
    struct process process = {.space.source = &live.source};
    struct remote remote;
    remote_init(&remote, &process, task);
    channels_list(&remote, ~0U);
    process_deinit(&process);

    struct socket_tables tables = {0};
    for (size_t i = 0; i < COUNT_OF(sockets); i++) {
        struct thread thread = {.tid = getpid(),
                                .wait = {.arguments = {(uint64_t)sockets[i]},
                                         .channel.inode = 7,
                                         .object = text_copy("socket:[7]")}};
        socket_describe(&tables, &remote, &thread);
        thread_deinit(&thread);
    }
    socket_tables_deinit(&tables);
    return 0;
}
