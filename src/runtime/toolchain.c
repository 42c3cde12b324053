/* Whose compiled code it is: C, C++, Rust and whatever else no other runtime has labelled. A file
 * is judged by where it is installed, and what is linked or inlined into it by its source or name.
 */
#include "runtime/hooks.h"
#include "runtime/kit/origins.h"

static const struct purpose_rule purposes[] = {
    {"std::__basic_future", PURPOSE_AWAITS, NULL},
    {"std::__future_base::_State_baseV2::wait", PURPOSE_AWAITS, NULL},
    {"std::__atomic_futex_unsigned", PURPOSE_AWAITS, NULL},
    {"pthread_barrier_wait", PURPOSE_AWAITS, NULL},
    {"___pthread_barrier_wait", PURPOSE_AWAITS, NULL},
    {"std::sync::mpsc::Receiver", PURPOSE_TAKES_WORK, NULL},
    {"recv", PURPOSE_TAKES_WORK, "/sync/mpsc/mod.rs"},
    {"std::sync::condvar::Condvar::wait", PURPOSE_TAKES_WORK, NULL},
    {"std::sync::poison::condvar::Condvar::wait", PURPOSE_TAKES_WORK, NULL},
    {"wait", PURPOSE_TAKES_WORK, "/condvar.rs"},
    {"crossbeam_channel::channel::Receiver", PURPOSE_SERVES, NULL},
    {"recv", PURPOSE_SERVES, "/src/channel.rs"},
    {"tokio::runtime::park::", PURPOSE_SERVES, NULL},
    {0},
};

static bool is_standard_library(const char *name)
{
    static const char *const stems[] = {"ld-",     "libc-2.", "libpthread-", "libnss_",
                                        "libstd-", "[vdso]",  NULL};
    return text_starts_with_any(name, stems) ||
           origins_listed(name, strcspn(name, "."),
                          "ld libc libm libdl librt libpthread libresolv libanl libutil libstdc++ "
                          "libc++ libc++abi libgcc_s libgomp libgfortran libatomic libffi libasan "
                          "libtsan libubsan");
}

/* A folder of its own among the system's libraries holds the parts of one program. */
static bool is_system_folder(const char *path)
{
    const char *end = path_base_name(path) - 1, *folder = end;
    const char *root = path + (text_starts_with(path, "/usr/") ? strlen("/usr") : 0);
    if (!text_starts_with(root, "/lib"))
        return false;
    while (folder > root + 1 && folder[-1] != '/')
        folder--;
    return folder <= root + 1 ||
           memmem(folder, (size_t)(end - folder), "-linux-", strlen("-linux-")) ||
           origins_listed(
               folder, (size_t)(end - folder),
               "gconv security ossl-modules engines-3 sasl2 blas lapack openblas-pthread");
}

static void label_file(struct place *place, const char *path)
{
    static const char *const shared_folders[] = {
        "/usr/local/lib", "/nix/store/", "/.conan", "/vcpkg", "conda", "mamba", NULL};
    const char *name = path_base_name(path);
    const size_t stem = strcspn(name, ".");
    const bool is_library = text_starts_with(name, "lib") && strstr(name, ".so");
    if (is_standard_library(name) && (strstr(name, ".so") || *name == '['))
        place->origin = ORIGIN_LIBRARY;
    else if (strstr(name, ".so") && is_system_folder(path))
        origins_set(place, ORIGIN_LIBRARY, name, stem);
    else if (is_library && origins_after(path, shared_folders))
        origins_set(place, ORIGIN_DEPENDENCY, name, stem);
    else
        place->origin = ORIGIN_OWN;
}

/* Cuts "tokio-1.28.0/src" and "fmt-src/include" down to their names. */
static size_t length_without_version(const char *folder)
{
    const size_t length = strcspn(folder, "/");
    for (size_t i = 1; i < length; i++) {
        const size_t digits = strspn(folder + i + 1, "0123456789");
        if (folder[i] == '-' &&
            ((digits && folder[i + 1 + digits] == '.') || text_starts_with(folder + i, "-src/")))
            return i;
    }
    return length;
}

/* Returns the path from the package's own folder on, or NULL. */
static const char *find_package(const char *source)
{
    static const char *const registries[] = {"/registry/src/", NULL};
    static const char *const folders[] = {"/cargo/registry/",
                                          "/git/checkouts/",
                                          "/third_party/",
                                          "/third-party/",
                                          "/vendor/",
                                          "/_deps/",
                                          "/usr/include/",
                                          "/usr/local/include/",
                                          NULL};
    static const char *const in_project[] = {"third_party/", "third-party/", "vendor/", "_deps/",
                                             NULL};
    if (source && text_starts_with_any(source, in_project))
        return strchr(source, '/') + 1;
    const char *index = origins_after(source, registries);
    const char *slash = index ? strchr(index, '/') : NULL;
    return slash ? slash + 1 : origins_after(source, folders);
}

static bool is_standard_source(const char *source)
{
    static const char *const starts[] = {"/usr/lib/gcc/", "/usr/lib/llvm", "/usr/lib/clang/",
                                         "/rust/deps/",   "library/core/", "library/alloc/",
                                         "library/std/",  "../sysdeps/",   NULL};
    static const char *const parts[] = {
        "/include/c++/",   "/rustc/",        "/library/std/src/", "/library/core/src/",
        "/library/alloc/", "/include/bits/", "/include/sys/",     NULL};
    const char *headers = "/usr/include/";
    if (source && text_starts_with(source, headers) &&
        (!strchr(source + strlen(headers), '/') || strstr(source, "-linux-")))
        return true;
    return text_starts_with_any(source, starts) || origins_after(source, parts);
}

/* A demangled template starts with its result's type, and a Rust method of a trait with "<". */
static const char *qualified_name(const char *function)
{
    const char *name = function + (*function == '<');
    int depth = 0;
    for (const char *at = name; *function != '<' && *at && *at != '(' && *at != '{'; at++) {
        depth += (*at == '<') - (*at == '>');
        if (text_starts_with(at, "operator"))
            break;
        if (*at == ' ' && !depth)
            name = at + 1;
    }
    return name;
}

/* Compilers of Fortran and Cython give the program's own functions reserved names. */
static bool has_standard_name(const char *name)
{
    static const char *const starts[] = {"__",   "_IO_",  "_dl_",   "pthread_", "futex_wait",
                                         "lll_", "std::", "core::", "alloc::",  NULL};
    return text_starts_with_any(name, starts) && !strstr(name, "_MOD_") &&
           !text_starts_with(name, "__pyx_");
}

/* A static program has these of the C library, with no lines. */
static bool is_usual_in_c_library(const char *name)
{
    return origins_listed(
        name, strlen(name),
        "_start start_thread clone clone3 thread_start syscall read write open open64 pause sleep "
        "usleep nanosleep clock_nanosleep poll ppoll select pselect epoll_wait epoll_pwait accept "
        "accept4 connect recv recvfrom recvmsg send sendto sendmsg wait4 waitpid flock fcntl "
        "sigsuspend sigwait sigtimedwait sem_wait malloc free raise abort libc_start_main_stage2 "
        "execute_native_thread_routine");
}

static void label_function(struct place *place)
{
    const char *name = qualified_name(place->function), *package = find_package(place->source);
    const size_t scope = strcspn(name, ":");
    /* A program's own namespace may be called "core" too, and then its source tells. */
    const bool has_own_source = place->source && !package && !is_standard_source(place->source) &&
                                (*name == 'c' || *name == 'a');
    if (is_standard_source(place->source) || (has_standard_name(name) && !has_own_source) ||
        (!place->source && is_usual_in_c_library(name)))
        place->origin = ORIGIN_LIBRARY;
    else if (package && !text_equal(name, "main") && !text_ends_with(name, "::main"))
        origins_set(place, ORIGIN_DEPENDENCY, package, length_without_version(package));
    else if (!place->source && name[scope] &&
             origins_listed(name, scope,
                            "boost absl asio folly grpc grpc_core tbb tokio mio hyper reqwest "
                            "rayon rayon_core parking_lot parking_lot_core crossbeam_channel "
                            "futures_executor futures_util"))
        origins_set(place, ORIGIN_DEPENDENCY, name, scope);
    else if (!place->source && text_starts_with(name, "AbslInternal"))
        origins_set(place, ORIGIN_DEPENDENCY, "absl", strlen("absl"));
    origins_set_purpose(place, purposes);
}

/* Code that a program generates and names in a perf map is its own. */
static void label_place(struct place *place, const char *module)
{
    if (module && !place->function)
        label_file(place, module);
    else if (module && !*place->runtime)
        label_function(place);
    else if (place->function)
        place->origin = ORIGIN_OWN;
}

const struct runtime runtime_toolchain = {.label_place = label_place};
