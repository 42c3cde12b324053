// Locked and busy threads in one JVM, for the fuzzer.
public class Mixture {
    public static void main(String[] arguments) throws Exception {
        Locks.crossMonitors();
        Locks.crossLocks();
        Locks.crossAfterNotify();
        Culprits.crossClasses();
        Culprits.occupyPools();
        Busy.main(arguments);
    }
}
