// Virtual threads that keep parking in two chains of calls, and handing a lock around, while the collector moves them.
// A few others stay parked.
import java.util.concurrent.locks.*;

public class Restless {
    static final ReentrantLock first = new ReentrantLock(), second = new ReentrantLock();
    static volatile Object garbage;

    static void rest() { LockSupport.parkNanos(2_000_000); garbage = new byte[8192]; }

    static void redInner() { rest(); }
    static void redOuter() { redInner(); }

    static void blueInner() {
        second.lock();
        rest();
        second.unlock();
    }

    static void blueOuter() {
        first.lock();
        blueInner();
        first.unlock();
    }

    static void live() {
        for (int round = 0; round < 4; round++) {
            redOuter();
            blueOuter();
        }
        Thread.startVirtualThread(Restless::live);
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 8; i++) {
            Thread.startVirtualThread(Restless::live);
            Thread.ofVirtual().name("steady").start(LockSupport::park);
        }
        Thread.sleep(100);
        System.out.println("ready");
        Thread.sleep(Long.MAX_VALUE);
    }
}
