// Locked and busy threads in one JVM, for the fuzzer.
public class Mixture {
    public static void main(String[] arguments) throws InterruptedException {
        Locks.crossMonitors();
        Locks.crossLocks();
        Locks.crossAfterNotify();
        Busy.main(arguments);
    }
}
