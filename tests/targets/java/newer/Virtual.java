// Two virtual threads that block in a way that keeps them on their carriers. One has been parked
// before, so its older frames are still in the heap.
import java.io.FileInputStream;
import java.util.concurrent.Semaphore;

public class Virtual {
    static final Semaphore arrived = new Semaphore(0);

    static void block() throws Exception {
        try (FileInputStream silent = new FileInputStream("/dev/ptmx")) {
            arrived.release();
            silent.read();
        }
    }

    static void fresh() throws Exception {
        block();
    }

    static void resumed(int depth) throws Exception {
        if (depth > 0)
            resumed(depth - 1);
        Thread.sleep(10);
        block();
    }

    static void start(boolean parks) {
        Thread.startVirtualThread(() -> {
            try {
                if (parks)
                    resumed(20);
                else
                    fresh();
            } catch (Exception failure) {
                System.exit(1);
            }
        });
    }

    public static void main(String[] arguments) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "2");
        start(false);
        start(true);
        arrived.acquire(2);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
