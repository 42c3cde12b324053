/* Whose code a place is, and what a cgroup's path names. */
#include "expect.h"

#include "model/cgroup.h"
#include "runtime/runtime.h"

#define SITE "/srv/venv/lib/python3.11/site-packages/"
#define ID "4be1c07d92af5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e5e"
#define UID "0f3c2a1e-77aa-4b0c-9d1e-5a6b7c8d9e0f"
#define SLICE "kubepods-burstable-pod0f3c2a1e_77aa_4b0c_9d1e_5a6b7c8d9e0f.slice"

/* `wanted` is "own", "library", "runtime", or a package's name after "dependency " or "library ".
 */
struct row {
    const char *function, *source, *wanted;
};

static void expect_origin(const struct process *process, const struct place *place,
                          const struct row *row)
{
    static const char *const names[] = {"unknown", "own", "dependency", "library", "runtime"};
    AUTO_FREE char *got = process_owns_package(process, place->package)
                              ? text_copy("own")
                              : text_format("%s%s%s", names[place->origin],
                                            *place->package ? " " : "", place->package);
    if (!EXPECT(text_equal(got, row->wanted)))
        fprintf(stderr, "%s: wanted %s, got %s\n", row->function, row->wanted, got);
}

static void expect_compiled(const char *module, struct row row)
{
    AUTO_FREE char *path = text_copy(module);
    struct place place = {.function = text_copy(row.function), .source = text_copy(row.source)};
    struct symbol symbol = {.places = &place, .place_count = 1};
    struct file file = {.path = path, .symbols = &symbol, .symbol_count = 1};
    runtime_label_origins(&(struct snapshot){.files = (struct file *[]){&file}, .file_count = 1});
    expect_origin(&(struct process){0}, &place, &row);
    place_deinit(&place);
}

/* The rows are one stack, innermost first. In `command` a bar ends each argument. */
static void expect_stack(const char *runtime, const char *command, const struct row *rows)
{
    struct process process = {0};
    for (const char *at = command; *at; at++)
        buffer_add_integer(&process.command_line, *at == '|' ? 0 : (uint8_t)*at, 1);
    struct stack *stack = text_equal(runtime, "go")
                              ? &PUSH(process.tasks.groups, process.tasks.count)->stack
                              : &PUSH(process.threads, process.thread_count)->stack;
    if (process.tasks.count)
        snprintf(process.tasks.groups->runtime, LABEL_SIZE, "%s", runtime);
    for (const struct row *row = rows; row->function; row++) {
        struct place *place = &PUSH(stack->places, stack->place_count)->place;
        *place =
            (struct place){.function = text_copy(row->function), .source = text_copy(row->source)};
        snprintf(place->runtime, LABEL_SIZE, "%s", runtime);
    }
    runtime_label_origins(&(struct snapshot){.processes = &process, .process_count = 1});
    for (size_t i = 0; i < stack->place_count; i++)
        expect_origin(&process, &stack->places[i].place, &rows[i]);
    process_deinit(&process);
}

#define STACK(runtime, command, ...)                                                               \
    expect_stack(runtime, command, (struct row[]){__VA_ARGS__, {0}})

static void test_files(void)
{
    static const char *const files[][2] = {
        {"/usr/bin/git", "own"},
        {"/usr/lib/postgresql/15/bin/postgres", "own"},
        {"/usr/lib/postgresql/15/lib/plpgsql.so", "own"},
        {"/usr/lib/x86_64-linux-gnu/systemd/libsystemd-shared-252.so", "own"},
        {"/srv/shop/libcart.so", "own"},
        {"/lib/x86_64-linux-gnu/libc.so.6", "library"},
        {"/lib/ld-musl-x86_64.so.1", "library"},
        {"/opt/gcc/lib64/libstdc++.so.6.0.30", "library"},
        {"/usr/lib64/libpq.so.5", "library libpq"},
        {"/usr/local/lib/libhiredis.so.1", "dependency libhiredis"},
        {SITE "numpy/core/_multiarray.so", "dependency numpy"},
        {"/usr/lib/python3.11/lib-dynload/_ssl.so", "library"},
        {"/usr/bin/python3.11", "runtime"},
        {"/opt/jdk/lib/server/libjvm.so", "runtime"},
    };
    for (size_t i = 0; i < COUNT_OF(files); i++)
        expect_compiled(files[i][0], (struct row){"work", NULL, files[i][1]});
}

static void test_compiled(void)
{
    static const struct row rows[] = {
        {"Cart::add(std::string const&)", NULL, "own"},
        {"std::vector<int> Cart::items<int>()", NULL, "own"},
        {"void std::__invoke_impl<void (*)(int)>(int)", NULL, "library"},
        {"lock", "/usr/include/c++/12/bits/std_mutex.h", "library"},
        {"read", "/usr/include/x86_64-linux-gnu/bits/unistd.h", "library"},
        {"run", "/usr/include/boost/asio/io_context.hpp", "dependency boost"},
        {"vformat", "/b/_deps/fmt-src/src/format.cc", "dependency fmt"},
        {"inflate", "third_party/zlib/inflate.c", "dependency zlib"},
        {"core::Engine::run", "src/core/engine.cc", "own"},
        {"__solver_MOD_step", "solver.f90", "own"},
        {"hash.part.0", NULL, "own"},
        {"pause", NULL, "library"},
        {"pause", "player.c", "own"},
        {"<std::fs::File as std::io::Read>::read", NULL, "library"},
        {"call_once", "/rustc/90c5418/library/core/src/ops/function.rs", "library"},
        {"poll", "/u/.cargo/registry/src/index-6f17/tokio-util-0.7.8/src/io.rs",
         "dependency tokio-util"},
        {"tokio::runtime::Runtime::block_on", NULL, "dependency tokio"},
        {"shop::main", "src/main.rs", "own"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_compiled("/srv/shop", rows[i]);
}

static void test_python(void)
{
    STACK("python", "python3|app.py|--store|vault|",
          {"readinto", "/usr/lib/python3.11/socket.py", "library"},
          {"get", SITE "requests/api.py", "dependency requests"},
          {"fetch", SITE "vault.py", "dependency vault"},
          {"<module>", "/home/robin/app.py", "own"});
    STACK("python", "python3|/srv/venv/bin/shop|",
          {"fetch", SITE "vault/api.py", "dependency vault"}, {"serve", SITE "shop/cli.py", "own"},
          {"main", SITE "click/core.py", "dependency click"},
          {"<module>", "/srv/venv/bin/shop", "own"});
    STACK("python", "python3|/usr/bin/gunicorn|shop.wsgi:application|",
          {"view", SITE "shop/views.py", "own"},
          {"wrap", SITE "tracer/wsgi.py", "dependency tracer"},
          {"run", "/usr/lib/python3/dist-packages/gunicorn/arbiter.py", "dependency gunicorn"});
    STACK("python", "python3|-m|shop|", {"<module>", SITE "shop/__main__.py", "own"},
          {"_run_code", "<frozen runpy>", "library"});
}

static void test_go(void)
{
    STACK(
        "go", "", {"runtime.gopark", "/go/src/runtime/proc.go", "runtime"},
        {"net/http.(*conn).serve", "/go/src/net/http/server.go", "library"},
        {"vendor/golang.org/x/net/idna.f", "/go/src/vendor/golang.org/x/net/idna/i.go", "library"},
        {"github.com/lib/pq.(*conn).recv", "/u/go/pkg/mod/github.com/lib/pq@v1.1.0/conn.go",
         "dependency github.com/lib/pq"},
        {"go.uber.org/zap/core.f", "/src/vendor/go.uber.org/zap/core/c.go",
         "dependency go.uber.org/zap"},
        {"github.com/acme/shop/cart.Add", "/src/cart/cart.go", "own"},
        {"shop/store.Get", "/src/store/store.go", "own"}, {"main.main", "/src/main.go", "own"});
    STACK("go", "",
          {"github.com/acme/sh.Run", "github.com/acme/sh@v1.0.0/run.go",
           "dependency github.com/acme/sh"},
          {"github.com/acme/shop/cart.Add", "github.com/acme/shop/cart/cart.go", "own"},
          {"main.main", "github.com/acme/shop/cmd/shop/main.go", "own"});
}

static void test_java(void)
{
    STACK("java", "", {"sun.nio.ch.Net.poll", "Net.java", "library"},
          {"org.postgresql.core.PGStream.read", "PGStream.java", "dependency org.postgresql"},
          {"net.vendor.Client.call", "Client.java", "dependency net.vendor"},
          {"com.acme.store.Orders.load", "Orders.java", "own"},
          {"com.acme.Shop.main", "Shop.java", "own"});
    STACK("java", "", {"net.vendor.Client.call", "Client.java", "dependency net.vendor"},
          {"com.acme.Cart.get", "Cart.java", "own"},
          {"org.apache.catalina.Valve.invoke", "Valve.java", "dependency org.apache.catalina"},
          {"java.lang.Thread.run", "Thread.java", "library"});
    STACK("java", "", {"io.netty.Loop.run", "Loop.java", "dependency io.netty"},
          {"org.apache.zookeeper.Server.main", "Server.java", "own"});
}

static void test_cgroups(void)
{
    static const struct {
        const char *lines, *unit, *container, *pod, *words;
    } rows[] = {
        {"0::/\n", "", "", "", NULL},
        {"0::/system.slice/ledger.service/worker\n", "ledger.service", "", "", "ledger.service"},
        {"3:cpu:/system.slice\n1:name=systemd:/system.slice/a.service\n0::/\n", "a.service", "", "",
         "a.service"},
        {"0::/user.slice/user-0.slice/session-3.scope\n", "session-3.scope", "", "", NULL},
        {"0::/user.slice/user-0.slice/user@0.service/app.slice/b.service\n", "b.service", "", "",
         "b.service"},
        {"4:memory:/docker/" ID "\n0::/system.slice/containerd.service\n", "", ID, "",
         "container 4be1c07d92af"},
        {"0::/system.slice/docker-" ID ".scope\n", "docker-" ID ".scope", ID, "",
         "container 4be1c07d92af"},
        {"0::/machine.slice/libpod-" ID ".scope/container\n", "libpod-" ID ".scope", ID, "",
         "container 4be1c07d92af"},
        {"0::/kubepods/burstable/pod" UID "/" ID "\n", "", ID, UID, "container 4be1c07d92af"},
        {"0::/kubepods.slice/" SLICE "/crio-" ID ".scope\n", "crio-" ID ".scope", ID, UID,
         "container 4be1c07d92af"},
        {"0::/kubepods.slice/" SLICE "/crio-conmon-" ID ".scope\n", "crio-conmon-" ID ".scope", "",
         UID, "pod " UID},
        {"1:cpu:/" SLICE ":cri-containerd:" ID "\n", "", ID, UID, "container 4be1c07d92af"},
        {"0::/lxc.payload.web/init.scope\n", "init.scope", "web", "", "container web"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        AUTO_FREE char *path = cgroup_choose(rows[i].lines);
        AUTO_FREE char *words = cgroup_in_words(path);
        const struct workload got = workload_of(path);
        if (!EXPECT(text_equal(got.unit, rows[i].unit) &&
                    text_equal(got.container, rows[i].container) &&
                    text_equal(got.pod, rows[i].pod) && text_equal(words, rows[i].words)))
            fprintf(stderr, "in %s", rows[i].lines);
    }
}

int main(void)
{
    test_files();
    test_compiled();
    test_python();
    test_go();
    test_java();
    test_cgroups();
    return expect_failures != 0;
}
