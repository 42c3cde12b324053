/* The parsers that read /proc by themselves. The input stands in for each of their files. */
#include "fuzz.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "capture/polled.h"
#include "proc/channels.h"
#include "relations/sockets.h"

static char folder[] = "/tmp/ustack-fuzz-XXXXXX";
static int threads_folder = -1, contents = -1, sockets[3];

static const char *const subfolders[] = {"", "fd", "fdinfo", "net", "ns"};
/* A namespace that cannot be entered keeps the kernel from answering in place of net/unix. */
static const char *const files[] = {"status", "children", "fd/0",    "fdinfo/0", "fdinfo/1",
                                    "ns/net", "net/unix", "net/tcp", "net/tcp6", "net/udp"};

static void remove_folder(void)
{
    unlinkat(threads_folder, proc_path(threads_folder, getpid(), "fd/1").text, 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        unlinkat(threads_folder, proc_path(threads_folder, getpid(), files[i]).text, 0);
    for (size_t i = COUNT_OF(subfolders); i-- > 0;)
        unlinkat(threads_folder, proc_path(threads_folder, getpid(), subfolders[i]).text,
                 AT_REMOVEDIR);
    rmdir(folder);
}

static void make_folder(void)
{
    require(mkdtemp(folder) && atexit(remove_folder) == 0);
    threads_folder = openat(AT_FDCWD, folder, O_PATH);
    contents = memfd_create("fuzz", 0);
    AUTO_FREE char *link = text_format("/proc/self/fd/%d", contents);
    for (size_t i = 0; i < COUNT_OF(subfolders); i++)
        require(mkdirat(threads_folder, proc_path(threads_folder, getpid(), subfolders[i]).text,
                        0700) == 0);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        require(symlinkat(link, threads_folder,
                          proc_path(threads_folder, getpid(), files[i]).text) == 0);
    require(mkfifoat(threads_folder, proc_path(threads_folder, getpid(), "fd/1").text, 0600) == 0);
    /* Never bound or connected: they only say which table is read. */
    sockets[0] = socket(AF_UNIX, SOCK_STREAM, 0);
    sockets[1] = socket(AF_INET, SOCK_STREAM, 0);
    sockets[2] = socket(AF_INET, SOCK_DGRAM, 0);
}

static void list_channels(struct process *process)
{
    struct table inodes = {0};
    for (int32_t descriptor = 0; descriptor < 2; descriptor++)
        table_add(&inodes, channel_of_descriptor(threads_folder, getpid(), descriptor).inode, 0);
    channels_list(process, threads_folder, getpid(), &inodes, LIMIT_DESCRIPTORS);
    table_deinit(&inodes);
}

static void list_epoll_set(struct remote *remote)
{
    struct thread thread = {.tid = getpid(),
                            .asleep_ms = LONG_WAIT_MS,
                            .wait = {.in_call = true, .call = syscall_by_name("epoll_pwait")}};
    require(wait_is_epoll(&thread.wait));
    polled_identify(remote, &thread);
    thread_deinit(&thread);
}

static void describe_sockets(struct remote *remote)
{
    struct thread thread = {0};
    for (size_t i = 0; i < COUNT_OF(sockets); i++)
        *PUSH(thread.wait.endpoints, thread.wait.endpoint_count) = (struct endpoint){
            .descriptor = sockets[i], .channel.inode = 7, .object = text_copy("socket:[7]")};
    struct socket_tables tables = {0};
    sockets_describe(&tables, remote, &thread.wait);
    require(tables.count == COUNT_OF(sockets));
    socket_tables_deinit(&tables);
    thread_deinit(&thread);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (threads_folder < 0)
        make_folder();
    require(ftruncate(contents, 0) == 0 && write_all_at(contents, (struct span){data, size}, 0));

    struct proc_status status;
    proc_read_status(threads_folder, getpid(), &status);
    struct id_list children = {0};
    proc_list_children(threads_folder, getpid(), &children);
    free(children.ids);

    struct process process = {0};
    struct remote remote = {
        .process = &process, .folder = threads_folder, .tid = getpid(), .mem = -1};
    list_channels(&process);
    list_epoll_set(&remote);
    describe_sockets(&remote);
    process_deinit(&process);
    return 0;
}
