import java.util.concurrent.*;

/** A pool with idle threads, and one that waits for a result. */
public class Pool {
    static Object awaitTotal() throws Exception {
        return new CompletableFuture<>().get();
    }

    public static void main(String[] arguments) {
        ThreadPoolExecutor pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(4);
        pool.submit(Pool::awaitTotal);
        pool.prestartAllCoreThreads();
        System.out.println("ready");
    }
}
