#include "runtime/hotspot/origins.h"

#include "runtime/hotspot/vm.h"
#include "runtime/kit/origins.h"

#define CONCURRENT "java.util.concurrent."

static const struct purpose_rule purposes[] = {
    {CONCURRENT "ThreadPoolExecutor.getTask", PURPOSE_SERVES, NULL},
    {CONCURRENT "ThreadPoolExecutor.awaitTermination", PURPOSE_SERVES, NULL},
    {CONCURRENT "ForkJoinPool.awaitWork", PURPOSE_SERVES, NULL},
    {CONCURRENT "LinkedBlockingQueue.take", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "LinkedBlockingQueue.poll", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "LinkedBlockingDeque.take", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "ArrayBlockingQueue.take", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "ArrayBlockingQueue.poll", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "PriorityBlockingQueue.take", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "SynchronousQueue.take", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "DelayQueue.take", PURPOSE_TAKES_WORK, NULL},
    {CONCURRENT "FutureTask.get", PURPOSE_AWAITS, NULL},
    {CONCURRENT "CompletableFuture.waitingGet", PURPOSE_AWAITS, NULL},
    {"java.lang.Thread.join", PURPOSE_SERVES, NULL},
    {"java.net.ServerSocket.accept", PURPOSE_SERVES, NULL},
    {"sun.nio.ch.ServerSocketChannelImpl.accept", PURPOSE_SERVES, NULL},
    {"java.lang.ref.Reference$ReferenceHandler.run", PURPOSE_HOUSEKEEPING, NULL},
    {"java.lang.ref.Finalizer$FinalizerThread.run", PURPOSE_HOUSEKEEPING, NULL},
    {"jdk.internal.ref.CleanerImpl.run", PURPOSE_HOUSEKEEPING, NULL},
    {"sun.nio.ch.Poller.subPollerLoop", PURPOSE_HOUSEKEEPING, NULL},
    {"sun.nio.ch.Poller.pollerLoop", PURPOSE_HOUSEKEEPING, NULL},
    {"sun.nio.ch.Poller.pollLoop", PURPOSE_HOUSEKEEPING, NULL},
    {"sun.nio.ch.Poller.updateLoop", PURPOSE_HOUSEKEEPING, NULL},
    {"java.lang.VirtualThread.unblockVirtualThreads", PURPOSE_HOUSEKEEPING, NULL},
    {"java.lang.ProcessHandleImpl.waitForProcessExit", PURPOSE_HOUSEKEEPING, NULL},
    {0},
};

/* Each of these has many projects, so the next part of the name belongs to the package. */
static const char umbrellas[] = "org.apache org.eclipse com.google com.github io.github";

/* Frameworks and drivers. One is the program itself only if the process has no other code. */
static bool is_well_known(const char *package)
{
    static const char *const starts[] = {"org.apache.", "org.eclipse.", "com.google.", NULL};
    return text_starts_with_any(package, starts) ||
           origins_listed(package, strlen(package),
                          "akka ch.qos clojure com.amazonaws com.fasterxml com.mongodb com.mysql "
                          "com.rabbitmq com.zaxxer feign groovy io.grpc io.lettuce io.micronaut "
                          "io.netty io.opentelemetry io.quarkus io.undertow io.vertx jakarta "
                          "kotlin kotlinx okhttp3 okio oracle org.codehaus org.glassfish org.h2 "
                          "org.hibernate org.jboss org.junit org.mariadb org.postgresql org.quartz "
                          "org.slf4j org.springframework org.sqlite org.xnio reactor redis "
                          "retrofit2 scala software.amazon");
}

static void label_file(struct place *place, const char *module)
{
    const char *name = path_base_name(module);
    if (origins_listed(name, strlen(name),
                       "java libjvm.so libjli.so libjava.so libnio.so libnet.so libzip.so "
                       "libjimage.so libjsvml.so libmanagement.so libinstrument.so libextnet.so"))
        place->origin = ORIGIN_RUNTIME;
}

/* A class does not show its jar, so a name that starts with a reversed domain stands for whoever
 * has that domain. java_label_process() finds out which of those wrote the program. */
static void label_method(struct place *place)
{
    const char *name = place->function;
    size_t length = strcspn(name, ".");
    const bool has_domain =
        name[length] &&
        (length == 2 || origins_listed(name, length, "com org net dev edu software"));
    if (has_domain)
        length += 1 + strcspn(name + length + 1, ".");
    if (name[length] && origins_listed(name, length, umbrellas))
        length += 1 + strcspn(name + length + 1, ".");
    origins_set(place, ORIGIN_DEPENDENCY, name, length);
    if (!has_domain && !is_well_known(place->package))
        origins_set(place, ORIGIN_OWN, "", 0);
}

/* A perf map may have named the method, so the JDK's are told by their names alone. */
void java_label_place(struct place *place, const char *module)
{
    static const char *const jdk[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
    if (!place->function && module) {
        label_file(place, module);
    } else if (!module && text_starts_with_any(place->function, jdk)) {
        place->origin = ORIGIN_LIBRARY;
        origins_set_purpose(place, purposes);
    } else if (place->function && text_equal(place->runtime, JAVA_KEYWORD)) {
        /* The VM's stubs have no class, and the classes that it makes for lambdas no source. */
        if (!strchr(place->function, '.') || strstr(place->function, "$$Lambda"))
            place->origin = ORIGIN_RUNTIME;
        else
            label_method(place);
    }
}

static bool is_application(const struct place *place)
{
    return text_equal(place->runtime, JAVA_KEYWORD) &&
           (place->origin == ORIGIN_OWN ||
            (place->origin == ORIGIN_DEPENDENCY && !is_well_known(place->package)));
}

static bool is_main(const struct place *place)
{
    return place->function && text_ends_with(place->function, ".main");
}

static const struct place *outermost_of_application(const struct stack *stack)
{
    for (size_t i = stack->place_count; i-- > 0;)
        if (is_application(&stack->places[i].place))
            return &stack->places[i].place;
    return NULL;
}

static bool adopt_outermost(struct process *process, const struct stack *stack)
{
    const struct place *place = outermost_of_application(stack);
    if (place)
        origins_adopt(process, place);
    return place != NULL;
}

/* The program is whoever wrote main(). That has often returned, or is a framework's, and then the
 * program is what the threads run first, past the frameworks. */
void java_label_process(struct process *process)
{
    const struct place *first_main = NULL;
    bool has_application = false;
    for (size_t t = 0; t < process->thread_count; t++) {
        const struct stack *stack = &process->threads[t].stack;
        const struct place *place = outermost_of_application(stack);
        if (place && is_main(place)) {
            origins_adopt(process, place);
            return;
        }
        if (!stack->place_count)
            continue;
        place = &stack->places[stack->place_count - 1].place;
        if (is_main(place) && text_equal(place->runtime, JAVA_KEYWORD))
            first_main = place;
    }
    for (size_t t = 0; t < process->thread_count; t++)
        has_application |= adopt_outermost(process, &process->threads[t].stack);
    for (size_t g = 0; g < process->tasks.count; g++)
        has_application |= adopt_outermost(process, &process->tasks.groups[g].stack);
    if (first_main && !has_application)
        origins_adopt(process, first_main);
}
