// Virtual threads in every kind of container and wait. With -Dwarm=N their methods are called so often first.
import java.net.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

public class Parked {
    static final ReentrantLock prices = new ReentrantLock(), left = new ReentrantLock(),
        right = new ReentrantLock(), mixed = new ReentrantLock(), plain = new ReentrantLock();
    static final Object ledger = new Object(), bell = new Object();
    static final Phaser crossed = new Phaser(2), mixing = new Phaser(2);
    static final CountDownLatch never = new CountDownLatch(1);
    static final List<Thread> all = new CopyOnWriteArrayList<>();
    static volatile boolean stays;

    interface Body {
        void run() throws Exception;
    }

    static Thread named(String name, Runnable work) {
        Thread thread = Thread.ofVirtual().name(name).unstarted(work);
        all.add(thread);
        return thread;
    }

    static Thread start(String name, Body body) {
        Thread thread = named(name, new FutureTask<>(() -> {
            body.run();
            return null;
        }));
        thread.start();
        return thread;
    }

    static void settle(Thread thread) throws Exception {
        while (thread.getState() == Thread.State.RUNNABLE)
            Thread.sleep(1);
    }

    // So many arguments are passed on the stack.
    static long descend(int depth, long a, long b, long c, long d, long e, long f, long g) throws Exception {
        if (depth > 0)
            return 1 + descend(depth - 1, b, c, d, e, f, g, a);
        if (stays)
            never.await();
        else
            Thread.yield();
        return a;
    }

    // Parking again after a return leaves older frames in another chunk.
    static void deep(int depth) throws Exception {
        if (depth % 100 == 0)
            Thread.sleep(1);
        if (depth % 200 == 0)
            System.gc();
        if (depth > 0)
            deep(depth - 1);
        never.await();
    }

    static void ask(ServerSocket silent) throws Exception {
        new Socket(silent.getInetAddress(), silent.getLocalPort()).getInputStream().read();
    }

    static void take(Lock first, Phaser both, Lock second) {
        first.lock();
        both.arriveAndAwaitAdvance();
        second.lock();
    }

    static void addLocks(ServerSocket silent) throws Exception {
        start("news", () -> ask(silent));
        start("refresh", () -> {
            prices.lock();
            ask(silent);
        });
        while (!prices.isLocked())
            Thread.sleep(1);
        for (int i = 0; i < 3; i++)
            start("quote", prices::lock);
        start("patient", () -> prices.tryLock(1, TimeUnit.DAYS));
        new Thread(prices::lock, "platform").start();
        start("left", () -> take(left, crossed, right));
        start("right", () -> take(right, crossed, left));
        start("mixed", () -> take(mixed, mixing, plain));
        new Thread(() -> take(plain, mixing, mixed), "plain").start();
    }

    // Before Java 24 these would stay on their carriers.
    static void addMonitors() throws Exception {
        settle(start("bookkeeper", () -> {
            synchronized (ledger) {
                never.await();
            }
        }));
        Runnable audit = () -> {
            synchronized (ledger) {}
        };
        start("auditor", audit::run);
        new Thread(audit, "inspector").start();
        start("listener", () -> {
            synchronized (bell) {
                bell.wait();
            }
        });
    }

    public static void main(String[] arguments) throws Exception {
        start("warm", () -> {
            for (int i = Integer.getInteger("warm", 0); i > 0; i--)
                descend(3, 1, 2, 3, 4, 5, 6, 7);
        }).join();
        all.clear();
        stays = true;
        settle(start("deep", () -> deep(300)));
        ExecutorService executor = Executors.newThreadPerTaskExecutor(work -> named("worker", work));
        for (int i = 0; i < 20; i++) {
            int depth = i % 4;
            Future<?> future = executor.submit(() -> descend(depth, 1, 2, 3, 4, 5, 6, 7));
            if (i == 0)
                start("collector", future::get);
        }
        Executors.newFixedThreadPool(1, work -> named("pooled", work)).submit(() -> never.await(1, TimeUnit.DAYS));
        start("", () -> Thread.sleep(1_000_000_000));
        start("schläfer", LockSupport::park);
        ServerSocket silent = new ServerSocket(0, 8, InetAddress.getLoopbackAddress());
        addLocks(silent);
        if (Runtime.version().feature() >= 24)
            addMonitors();
        for (int calm = 0; calm < 10; Thread.sleep(10))
            calm = all.stream().anyMatch(thread -> thread.getState() == Thread.State.RUNNABLE) ? 0 : calm + 1;
        if (Boolean.getBoolean("collect"))
            System.gc();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
        executor.close();
    }
}
