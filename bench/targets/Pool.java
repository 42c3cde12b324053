// Usage: java Pool THREADS DEPTH. Each thread parks under DEPTH calls of descend().
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

public class Pool {
    static void descend(int depth, CountDownLatch arrived) {
        if (depth > 1)
            descend(depth - 1, arrived);
        arrived.countDown();
        for (;;)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws InterruptedException {
        int threads = Integer.parseInt(arguments[0]), depth = Integer.parseInt(arguments[1]);
        CountDownLatch arrived = new CountDownLatch(threads);
        for (int i = 0; i < threads; i++)
            new Thread(() -> descend(depth, arrived), "worker-" + i).start();
        arrived.await();
        System.out.println("ready");
    }
}
