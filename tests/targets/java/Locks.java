// Three deadlocks of two threads each, and waits that look like them but are not.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.ReentrantLock;

public class Locks {
    interface Job {
        void run() throws InterruptedException;
    }

    // Each thread has got as far as it can before the next one starts.
    static Thread start(String name, Job job) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                job.run();
            } catch (InterruptedException unexpected) {
                System.exit(1);
            }
        }, name);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE)
            Thread.sleep(10);
        return thread;
    }

    static void await(Thread thread, Thread.State state) throws InterruptedException {
        while (thread.getState() != state)
            Thread.sleep(10);
    }

    static void crossMonitors() throws InterruptedException {
        Object accounts = new Object(), journal = new Object();
        CountDownLatch go = new CountDownLatch(1);
        Thread transfer = start("transfer", () -> {
            synchronized (accounts) {
                go.await();
                synchronized (journal) { }
            }
        });
        start("audit", () -> {
            synchronized (journal) {
                synchronized (accounts) { }
            }
        });
        go.countDown();
        await(transfer, Thread.State.BLOCKED);
        start("behind", () -> {
            synchronized (journal) { }
        });
    }

    static void crossLocks() throws InterruptedException {
        ReentrantLock cache = new ReentrantLock(), index = new ReentrantLock();
        CountDownLatch go = new CountDownLatch(1);
        Thread reader = start("reader", () -> {
            cache.lock();
            go.await();
            index.lock();
        });
        start("writer", () -> {
            index.lock();
            cache.lock();
        });
        go.countDown();
        while (!index.hasQueuedThread(reader))
            Thread.sleep(10);
        start("patient", () -> cache.tryLock(1, TimeUnit.DAYS));
    }

    static void crossAfterNotify() throws InterruptedException {
        Object outer = new Object(), queue = new Object();
        start("notified", () -> {
            synchronized (outer) {
                synchronized (queue) {
                    queue.wait();
                }
            }
        });
        start("notifier", () -> {
            synchronized (queue) {
                queue.notify();
                synchronized (outer) { }
            }
        });
    }

    public static void main(String[] arguments) throws InterruptedException {
        crossMonitors();
        crossLocks();
        crossAfterNotify();
        start("latched", () -> new CountDownLatch(1).await());
        Object idle = new Object();
        start("idle", () -> {
            synchronized (idle) {
                idle.wait();
            }
        });
        if (Boolean.getBoolean("collect"))
            System.gc();
        System.out.println("ready");
        synchronized (idle) {
            Thread.sleep(Long.MAX_VALUE);
        }
    }
}
