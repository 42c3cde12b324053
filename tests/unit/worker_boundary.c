/* Plays a worker that a hostile file has taken over. Only worker_serve() is replaced: the starter,
 * the filter, the opener and the parent are the real ones. All that it reaches for is this test's.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/io.h"
#include "expect.h"
#include "formats/encoding.h"
#include "worker/child/page_client.h"
#include "worker/child/serve.h"
#include "worker/parent/jit_jobs.h"
#include "worker/parent/name_jobs.h"
#include "worker/parent/request.h"
#include "worker/parent/stack_jobs.h"

enum { PROCESSES = 2, MODULE_SIZE = 0x1000, BASE = 0x100000, GENERATED = 0x900000 };

/* Workers have no output, so they leave what they find here. */
static struct {
    atomic_int jobs;
    int failed_line;
    pid_t pids[64];
} * shared;

#define CHECK(ok) (void)((ok) || (shared->failed_line = __LINE__))

/* What the worker does for each job. It adds its result to `reply`. */
static void (*misbehave)(struct page_client *client, struct buffer *reply);
static char folder[] = "/tmp/ustack-boundary-XXXXXX";
static pid_t parent;
static bool has_captured;

void worker_serve(int socket, int opener, const struct worker_settings *settings,
                  struct progress *progress)
{
    (void)settings, (void)progress;
    struct page_client client;
    page_client_init(&client, socket, opener);
    struct buffer request = {0}, reply = {0};
    while (message_read(socket, &request)) {
        CHECK(!has_captured);
        shared->pids[shared->jobs % (int)COUNT_OF(shared->pids)] = getpid();
        message_begin(&reply);
        buffer_add_varint(&reply, MESSAGE_REPLY);
        misbehave(&client, &reply);
        shared->jobs++;
        message_finish(&reply);
        write_all(socket, buffer_span(&reply));
    }
}

/* The parent's side: processes of which each maps one file, and whose every byte is their pid. */

static struct snapshot snapshot;
static struct workers workers;

static struct fake {
    struct source source;
    struct memory_reader reader;
    uint8_t byte;
} fakes[PROCESSES];

static size_t read_fake(struct memory_reader *reader, uint64_t address, uint8_t *out, size_t size)
{
    (void)address;
    memset(out, CONTAINER_OF(reader, struct fake, reader)->byte, size);
    return size;
}

static struct memory_reader *open_fake(struct process *process)
{
    return &CONTAINER_OF(process->space.source, struct fake, source)->reader;
}

static void close_fake(struct memory_reader *reader)
{
    (void)reader;
}

static void add_process(uint32_t index, uint32_t uid)
{
    fakes[index] = (struct fake){.source = {.tid = parent, .open = open_fake, .close = close_fake},
                                 .reader.read = read_fake,
                                 .byte = (uint8_t)(index + 1)};
    struct file file = {.path = text_format("%s/%u", folder, index),
                        .origins[0] = {.tid = parent, .base = BASE, .program_headers = BASE + 64}};
    build_id_set(&file.build_id, TEXT_SPAN("mine"));
    struct process *process = PUSH(snapshot.processes, snapshot.process_count);
    *process = (struct process){.pid = fakes[index].byte,
                                .uid = uid,
                                .arch = arch_host(),
                                .space.source = &fakes[index].source};
    *PUSH(process->modules, process->module_count) =
        (struct module){BASE, BASE + MODULE_SIZE, snapshot_add_file(&snapshot, &file), 0};
    PUSH(process->code, process->code_count)->range = (struct range){GENERATED, GENERATED + 0x1000};
    struct thread *thread = PUSH(process->threads, process->thread_count);
    thread->tid = process->pid;
    memory_add(&thread->capture.stack_copy, 0x7000, TEXT_SPAN("stack"));
    PUSH(thread->stack.frames, thread->stack.count)->pc = BASE + 0x10;
    PUSH(thread->stack.frames, thread->stack.count)->pc = BASE + 0x20;
}

static void begin(void (*behaviour)(struct page_client *, struct buffer *), uint32_t second_uid)
{
    shared->jobs = 0;
    misbehave = behaviour;
    has_captured = false;
    workers_init(&workers, &snapshot, &(struct worker_settings){0});
    has_captured = true;
    add_process(0, 1000);
    add_process(1, second_uid);
}

static void end(int jobs)
{
    if (!EXPECT(!shared->failed_line))
        fprintf(stderr, "in the worker, at line %d\n", shared->failed_line);
    shared->failed_line = 0;
    EXPECT(shared->jobs == jobs);
    workers_deinit(&workers);
    snapshot_deinit(&snapshot);
    snapshot = (struct snapshot){0};
}

/* Returns whether the reply for the first process's thread was accepted. */
static bool examine_first(unsigned flags)
{
    struct thread_job job = {.flags = flags};
    examine_threads(&workers, &job, 1, NO_DEADLINE);
    return job.done;
}

static void add_statistics(struct buffer *reply)
{
    buffer_add_zeros(reply, 2);
}

static void add_examination(struct buffer *reply, const struct stack *stack,
                            const struct lock *lock)
{
    buffer_add_varint(reply, stack != NULL);
    if (stack)
        encode_stack(reply, stack);
    encode_lock(reply, lock);
    buffer_add_varint(reply, 0);
    add_statistics(reply);
}

static void behave(struct page_client *client, struct buffer *reply)
{
    (void)client;
    add_examination(reply, NULL, &(struct lock){0});
}

#define IS_REFUSED(call) ((call) == -1 && errno == ENOSYS)

static void make_calls(struct page_client *client, struct buffer *reply)
{
    uint8_t byte;
    const struct iovec here = {&byte, 1}, there = {&parent, 1};
    cpu_set_t cpus;
    struct rlimit limit;
    CHECK(CHECKS_FOR_LEAKS || IS_REFUSED(openat(AT_FDCWD, folder, O_RDONLY)));
    CHECK(IS_REFUSED(kill(parent, 0)));
    CHECK(IS_REFUSED(ptrace(PTRACE_PEEKDATA, parent, &parent, NULL)));
    CHECK(IS_REFUSED(process_vm_readv(parent, &here, 1, &there, 1, 0)));
    CHECK(IS_REFUSED(socket(AF_UNIX, SOCK_STREAM, 0)));
    CHECK(IS_REFUSED(fcntl(client->socket, F_SETOWN, parent)));
    CHECK(IS_REFUSED(prlimit(parent, RLIMIT_CORE, NULL, &limit)));
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    CHECK(IS_REFUSED(sched_setaffinity(parent, sizeof cpus, &cpus)));
    CHECK(IS_REFUSED(execl(folder, folder, (char *)NULL)));
    CHECK(IS_REFUSED(rmdir(folder)));
    CHECK(IS_REFUSED(fork()));
    /* It has two sockets and nothing else: none of the starter's, and no other worker's. */
    for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
        CHECK((fcntl(fd, F_GETFD) >= 0) == (fd == client->socket || fd == client->opener_socket));
    behave(client, reply);
}

static void test_system_calls(void)
{
    begin(make_calls, 1000);
    EXPECT(examine_first(0));
    end(1);
}

static void crash_once(struct page_client *client, struct buffer *reply)
{
    if (!shared->jobs++)
        _exit(1);
    behave(client, reply);
}

/* worker_serve() checks that the second worker knows nothing of the capture either. */
static void test_late_worker(void)
{
    begin(crash_once, 1000);
    EXPECT(examine_first(0));
    EXPECT(shared->pids[0] != shared->pids[1]);
    end(3);
}

static int posted_replies;

static void request_posted(struct job_set *set, uint32_t job, struct worker *worker)
{
    request_define_file(set->workers, worker, job);
    request_begin(set->workers, worker, REQUEST_INFLATE);
}

static void take_posted(struct job_set *set, uint32_t job, struct reader *in)
{
    (void)set, (void)job;
    posted_replies++;
    in->rest = span_from(in->rest, in->rest.size - 2); /* Only the statistics are left. */
}

/* A posted job gets its own reply, also after a crash, and only processes of one owner get one. */
static void test_posted_job(void)
{
    static const struct {
        void (*behaviour)(struct page_client *, struct buffer *);
        uint32_t second_uid;
        int replies, jobs;
    } cases[] = {{behave, 1000, 1, 2}, {crash_once, 1000, 1, 5}, {behave, 1001, 0, 1}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_set set = {&workers, .request = request_posted, .reply = take_posted};
        posted_replies = 0;
        begin(cases[i].behaviour, cases[i].second_uid);
        workers.most_busy = 1;
        workers_start_ahead(&workers, 1);
        workers_post_first(&set, 0);
        workers_post_first(&set, 1);
        EXPECT(examine_first(0) && posted_replies == cases[i].replies);
        end(cases[i].jobs);
    }
}

static void test_owners(void)
{
    begin(behave, 1001);
    for (int round = 0; round < 2; round++) {
        struct thread_job jobs[] = {{.thread = {0, 0}}, {.thread = {1, 0}}};
        for (size_t i = 0; i < COUNT_OF(jobs); i++)
            EXPECT(examine_threads(&workers, &jobs[i], 1, NO_DEADLINE) && jobs[i].done);
    }
    const pid_t *pids = shared->pids;
    EXPECT(pids[0] != pids[1] && pids[0] == pids[2] && pids[1] == pids[3]);
    file_want_symbol(snapshot.files[0], 1);
    workers.settings.lookup.no_lines = true;
    resolve_symbols(&workers, NULL, NO_DEADLINE);
    EXPECT(pids[4] != pids[0] && pids[4] != pids[1]);
    end(5);
}

static int error_of(struct page_client *client, struct open_request request, const char *name)
{
    if (name)
        snprintf(request.path, sizeof request.path, "%s/%s", folder, name);
    const struct opened_file opened = client->opener.open(&client->opener, &request);
    close_at_scope_end(&opened.fd);
    return opened.fd >= 0 ? 0 : opened.error;
}

static void read_memory(struct page_client *client, struct buffer *reply)
{
    uint8_t byte = 0;
    CHECK(client->supply.read(&client->supply, BASE, &byte, 1) == 1 && byte == 1);
    client->subject = 1;
    CHECK(client->supply.read(&client->supply, BASE, &byte, 1) == 0);
    CHECK(error_of(client, (struct open_request){.kind = OPEN_FROM_MEMORY, .file = 1}, NULL) ==
          EPERM);
    static const uint8_t unknown_want[] = {4, 0, 0, 0, MESSAGE_KIND_COUNT, 0, 0, 1};
    CHECK(write_all(client->socket, (struct span){unknown_want, sizeof unknown_want}) &&
          message_read(client->socket, &client->message) && client->message.size == 0);
    behave(client, reply);
}

static void read_without_subject(struct page_client *client, struct buffer *reply)
{
    uint8_t byte;
    CHECK(client->supply.read(&client->supply, BASE, &byte, 1) == 0);
    buffer_add_varint(reply, 0);
    add_statistics(reply);
}

static void test_memory(void)
{
    begin(read_memory, 1000);
    EXPECT(examine_first(0));
    end(1);
    begin(read_without_subject, 1000);
    file_want_symbol(snapshot.files[0], 1);
    workers.settings.lookup.no_lines = true;
    resolve_symbols(&workers, NULL, NO_DEADLINE);
    end(1);
}

static int write_elf(const char *name, uint16_t type, const char id[4], mode_t mode)
{
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[2];
        Elf64_Nhdr note;
        char owner[4], id[4];
    } file = {{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = type,
               .e_machine = EM_X86_64,
               .e_phoff = sizeof file.header,
               .e_phentsize = sizeof *file.segments,
               .e_phnum = COUNT_OF(file.segments)},
              {{.p_type = PT_LOAD, .p_flags = PF_X, .p_filesz = 8, .p_memsz = 8},
               {.p_type = PT_NOTE,
                .p_offset = sizeof file.header + sizeof file.segments,
                .p_filesz = sizeof file.note + 8,
                .p_align = 4}},
              {4, 4, NT_GNU_BUILD_ID},
              "GNU",
              {id[0], id[1], id[2], id[3]}};
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    const int fd = openat(AT_FDCWD, path, O_WRONLY | O_CREAT, mode);
    EXPECT(write_all(fd, (struct span){(const uint8_t *)&file, sizeof file}) &&
           fchmod(fd, mode) == 0);
    /* Root's private files would be the process's own, since the process is this test. */
    EXPECT(geteuid() != 0 || fchown(fd, 1, 1) == 0);
    return fd;
}

static void remove_file(const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", folder, name);
    EXPECT(unlink(path) == 0);
}

static int nameless;
static bool is_root;

static void open_files(struct page_client *client, struct buffer *reply)
{
    const struct open_request granted = {.kind = OPEN_PATH};
    CHECK(error_of(client, granted, "public") == 0);
    CHECK(error_of(client, granted, "copy") == 0);
    CHECK(error_of(client, granted, "private") == (is_root ? ESTALE : 0));
    CHECK(error_of(client, granted, "core") == ENOEXEC);
    struct open_request through_proc = granted;
    snprintf(through_proc.path, sizeof through_proc.path, "/proc/%d/fd/%d", parent, nameless);
    CHECK(error_of(client, through_proc, NULL) == ENOENT);

    CHECK(error_of(client, (struct open_request){.file = 1}, "public") == EPERM);
    CHECK(error_of(client, (struct open_request){.is_source = 1}, "public") == ENOEXEC);
    CHECK(error_of(client, (struct open_request){.origin = 1}, "public") == EINVAL);
    CHECK(error_of(client, (struct open_request){.origin = 2}, "public") == EINVAL);
    CHECK(error_of(client, (struct open_request){.kind = 99}, "public") == EINVAL);
    CHECK(error_of(client, (struct open_request){.debug_id.size = 255}, "public") == EINVAL);
    CHECK(error_of(client, (struct open_request){.kind = OPEN_PERF_MAP}, NULL) == EINVAL);
    const struct open_request map = {.kind = OPEN_PERF_MAP, .file = FILE_IS_PERF_MAP};
    CHECK(error_of(client, map, NULL) == EPERM);
    behave(client, reply);
}

static void test_opener(void)
{
    is_root = geteuid() == 0;
    close(write_elf("public", ET_DYN, "else", 0644));
    close(write_elf("copy", ET_DYN, "mine", 0600));
    close(write_elf("private", ET_DYN, "else", 0600));
    close(write_elf("core", ET_CORE, "mine", 0644));
    nameless = write_elf("nameless", ET_DYN, "mine", 0644);
    remove_file("nameless");
    begin(open_files, 1000);
    EXPECT(examine_first(0));
    end(1);
    close(nameless);
    static const char *const names[] = {"public", "copy", "private", "core"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        remove_file(names[i]);
}

static void forge_updates(struct page_client *client, struct buffer *reply)
{
    behave(client, reply);
    for (uint64_t file = 0; file < PROCESSES; file++) {
        buffer_add_varint(reply, file);
        encode_file_update(reply, &(struct file){.link_address = 0xbad000, .note = "forged"});
    }
}

static void test_updates(void)
{
    begin(forge_updates, 1000);
    EXPECT(examine_first(0));
    EXPECT(text_equal(snapshot.files[0]->note, "forged") && snapshot.files[0]->link_address == 0);
    EXPECT(!snapshot.files[1]->note && snapshot.files[1]->link_address == 0);
    /* The worker that spoke of another's file is not used again. */
    EXPECT(examine_first(0) && shared->pids[0] != shared->pids[1]);
    end(2);
}

static void walk_unasked(struct page_client *client, struct buffer *reply)
{
    (void)client;
    add_examination(reply, &(struct stack){.end = END_OUTERMOST}, &(struct lock){0});
}

static void invent_lock(struct page_client *client, struct buffer *reply)
{
    (void)client;
    add_examination(reply, NULL, &(struct lock){.address = 0xbad});
}

static void flood_arguments(struct page_client *client, struct buffer *reply)
{
    (void)client;
    buffer_add_varint(reply, LIMIT_FRAMES);
    buffer_add_zeros(reply, LIMIT_FRAMES + 3);
}

static void test_stack_replies(void)
{
    begin(walk_unasked, 1000);
    EXPECT(!examine_first(0) && snapshot.processes[0].threads->stack.count == 2);
    end(2);
    begin(invent_lock, 1000);
    EXPECT(examine_first(0) && snapshot.processes[0].threads->wait.lock.address == 0);
    end(1);
    begin(flood_arguments, 1000);
    resolve_arguments(&workers, NO_DEADLINE);
    EXPECT(snapshot.processes[0].threads->argument_count == 0);
    end(1);
}

static uint64_t claimed;

/* The first job is for names and the second for lines, with which tail calls come. */
static void claim_tail_call(struct page_client *client, struct buffer *reply)
{
    (void)client;
    if (shared->jobs) {
        const uint64_t count_file_exact_key[] = {1, claimed, true, 0x30};
        for (size_t i = 0; i < COUNT_OF(count_file_exact_key); i++)
            buffer_add_varint(reply, count_file_exact_key[i]);
        encode_places(reply, &(struct symbol){.places = &(struct place){.function = "lost"},
                                              .place_count = 1});
    }
    buffer_add_varint(reply, 0);
    add_statistics(reply);
}

static void test_tail_calls(void)
{
    for (claimed = 0; claimed < PROCESSES; claimed++) {
        begin(claim_tail_call, 1000);
        file_want_symbol(snapshot.files[0], 1);
        struct tail_call_gaps gaps;
        tail_call_gaps_init(&gaps, &snapshot, true);
        resolve_symbols(&workers, &gaps, NO_DEADLINE);
        tail_call_gaps_apply(&gaps);
        tail_call_gaps_deinit(&gaps);
        EXPECT((file_symbol(snapshot.files[claimed], 0x30) != NULL) == (claimed == 0));
        end(2);
    }
}

static void claim_jit_module(struct page_client *client, struct buffer *reply)
{
    (void)client;
    const uint64_t fields[] = {true, 1, 'x', claimed, claimed + 0x10, 0};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        buffer_add_varint(reply, fields[i]);
    add_statistics(reply);
}

static void test_jit_modules(void)
{
    static const uint64_t bases[] = {GENERATED, BASE, 0x5000};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        claimed = bases[i];
        begin(claim_jit_module, 1000);
        snapshot.processes[0].threads->stack.frames[0].pc = GENERATED + 0x100;
        EXPECT(add_jit_modules(&workers, NO_DEADLINE) == (claimed == GENERATED));
        end(2);
    }
}

int main(void)
{
    parent = getpid();
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!EXPECT(shared != MAP_FAILED && mkdtemp(folder)))
        return 1;
    test_system_calls();
    test_late_worker();
    test_posted_job();
    test_owners();
    test_memory();
    test_opener();
    test_updates();
    test_stack_replies();
    test_tail_calls();
    test_jit_modules();
    EXPECT(rmdir(folder) == 0);
    return expect_failures != 0;
}
