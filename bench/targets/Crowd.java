// Usage: Crowd THREADS. So many virtual threads park, each a few calls deep.
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

public class Crowd {
    static void descend(int depth, CountDownLatch arrived) {
        if (depth > 0)
            descend(depth - 1, arrived);
        arrived.countDown();
        while (true)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws Exception {
        Thread[] threads = new Thread[Integer.parseInt(arguments[0])];
        CountDownLatch arrived = new CountDownLatch(threads.length);
        for (int i = 0; i < threads.length; i++)
            threads[i] = Thread.startVirtualThread(() -> descend(5, arrived));
        for (Thread thread : threads)
            while (thread.getState() != Thread.State.WAITING)
                Thread.sleep(1);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
