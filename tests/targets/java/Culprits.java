// Hangs that the JVM does not call deadlocks, and some waits that only look like them.
import java.util.concurrent.*;
import java.util.concurrent.locks.LockSupport;

public class Culprits {
    static final Phaser crossed = new Phaser(3);
    static final CountDownLatch never = new CountDownLatch(1);

    static class Tariffs {
        static int count;
        static { crossed.arriveAndAwaitAdvance(); count = Regions.count + 1; }
    }

    static class Regions {
        static int count;
        static { crossed.arriveAndAwaitAdvance(); count = Tariffs.count + 1; }
    }

    // The thread that starts with Circle has no frame of that class while it waits for Shape.
    static class Shape {
        static { letCircleBegin(); new Circle(); }
    }

    static class Circle extends Shape {}

    // Java cannot see that the other thread has got far enough, so the test says so.
    static void letCircleBegin() {
        start("circle", () -> Class.forName("Culprits$Circle"));
        while (!new java.io.File("circle-waits").exists())
            LockSupport.parkNanos(10_000_000);
    }

    static Thread start(String name, Callable<?> body) {
        Thread thread = new Thread(new FutureTask<>(body), name);
        thread.start();
        return thread;
    }

    static ThreadPoolExecutor pool(String name, int core, int most, BlockingQueue<Runnable> queue) {
        return new ThreadPoolExecutor(core, most, 1, TimeUnit.DAYS, queue, work -> new Thread(work, name));
    }

    interface Wait {
        Object run(ExecutorService pool) throws Exception;
    }

    // Gives each of the pool's threads one of the waits, and returns the future of the first.
    static Future<?> occupy(ExecutorService pool, Wait... waits) throws Exception {
        Phaser all = new Phaser(waits.length + 1);
        Future<?> first = null;
        for (Wait wait : waits) {
            Future<?> future = pool.submit(() -> {
                all.arriveAndAwaitAdvance();
                return wait.run(pool);
            });
            first = first == null ? future : first;
        }
        all.arriveAndAwaitAdvance();
        return first;
    }

    static void crossClasses() {
        start("tariffs", () -> Tariffs.count);
        start("regions", () -> Regions.count);
        crossed.arriveAndAwaitAdvance();
        start("invoice", () -> Tariffs.count);
        start("shape", () -> new Shape());
    }

    static void occupyPools() throws Exception {
        Wait get = pool -> pool.submit(() -> 1).get();
        Wait join = pool -> CompletableFuture.supplyAsync(() -> 1, pool).join();
        Wait patient = pool -> pool.submit(() -> 1).get(1, TimeUnit.DAYS);
        Wait elsewhere = pool -> never.await(1, TimeUnit.DAYS);
        Future<?> page = occupy(pool("single", 1, 1, new LinkedBlockingQueue<>()), get);
        start("collector", page::get);
        occupy(pool("starved", 3, 3, new ArrayBlockingQueue<>(8)), get, join, get);
        occupy(new ScheduledThreadPoolExecutor(1, work -> new Thread(work, "scheduled")), get);
        occupy(pool("growing", 1, 2, new LinkedBlockingDeque<>(8)), get);
        occupy(pool("patient", 1, 1, new LinkedBlockingQueue<>()), patient);
        occupy(pool("slow", 2, 2, new LinkedBlockingQueue<>()), get, elsewhere);
        pool("idle", 2, 2, new LinkedBlockingQueue<>()).prestartAllCoreThreads();
    }

    public static void main(String[] arguments) throws Exception {
        crossClasses();
        occupyPools();
        System.out.println("ready");
    }
}
