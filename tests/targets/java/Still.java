// Threads that stand still in every kind of frame. The argument is the path of bridge.c's library.
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.channels.Selector;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;

public class Still {
    interface Job {
        void run() throws Exception;
    }

    static final Semaphore arrived = new Semaphore(0);
    static final int WARM_UP = Integer.getInteger("warm", 20000);
    static int started, total;
    static volatile boolean staying;

    static void start(String name, Job job) {
        started++;
        new Thread(() -> {
            try {
                job.run();
            } catch (Exception failure) {
                failure.printStackTrace();
                System.exit(1);
            }
        }, name).start();
    }

    static void stay() {
        arrived.release();
        for (;;)
            LockSupport.park();
    }

    // The test forbids inlining this, so that its callers have no branch that was never taken.
    static void stayIfTold() {
        if (staying)
            stay();
    }

    static int inner(int n) {
        stayIfTold(); // in Still.inner
        return n + 1;
    }

    static int middle(int n) {
        return inner(n) + 1; // in Still.middle
    }

    static int outer(int n) {
        return middle(n) + 1; // in Still.outer
    }

    static class Shape {
        int sides() {
            return 3;
        }
    }

    // Loading this class makes the code that was compiled for measure() invalid.
    static class Square extends Shape {
        int sides() {
            return 4;
        }
    }

    static int measure(Shape shape) {
        stayIfTold();
        return shape.sides();
    }

    static int descend(int depth) {
        if (depth == 0)
            stay();
        return descend(depth - 1) + 1;
    }

    static class Initialiser {
        static int value;
        static {
            stay();
        }
    }

    static native void throughC();

    static native void sleepInC();

    static void calledBack() {
        arrived.release();
        sleepInC();
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        for (int i = 0; i < WARM_UP; i++)
            total += outer(i) + measure(new Shape());
        staying = true;
        start("compiled", () -> outer(0));
        start("deoptimised", () -> measure(new Shape()));
        start("deep", () -> descend(3000));
        start("initialiser", () -> total += Initialiser.value);
        start("native", Still::throughC);
        start("reflective", () -> Still.class.getDeclaredMethod("stay").invoke(null));
        start("a name of more than fifteen bytes: \u00e9\u4e16\ud83d\ude00", Still::stay);
        start("caf\u00e9", Still::stay);
        ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
        start("acceptor", () -> {
            arrived.release();
            server.accept();
        });
        Selector selector = Selector.open();
        start("selector", () -> {
            arrived.release();
            selector.select();
        });
        arrived.acquire(started);
        Class.forName("Still$Square").getDeclaredConstructor().newInstance();
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
