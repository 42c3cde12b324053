// Threads come and go around one that stays.
import java.util.concurrent.locks.LockSupport;

public class Churn {
    static void stay() {
        for (;;)
            LockSupport.park();
    }

    public static void main(String[] arguments) throws InterruptedException {
        Thread steady = new Thread(Churn::stay, "steady");
        steady.start();
        while (steady.getState() != Thread.State.WAITING)
            Thread.sleep(10);
        System.out.println("ready");
        for (Thread[] passing = new Thread[4];;) {
            for (int i = 0; i < passing.length; i++)
                (passing[i] = new Thread(Thread::yield)).start();
            for (Thread thread : passing)
                thread.join();
            Thread.sleep(1);
        }
    }
}
