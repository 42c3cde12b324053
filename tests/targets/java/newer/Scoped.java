// Virtual threads that only the scopes of their parents list. The scope's class differs by version.
import java.util.concurrent.*;

public class Scoped {
    static final Semaphore arrived = new Semaphore(0);

    static Object branch(int depth) throws Exception {
        Class<?> type = Class.forName("java.util.concurrent.StructuredTaskScope");
        Object scope = type.isInterface() ? type.getMethod("open").invoke(null) : type.getConstructor().newInstance();
        Callable<?> child = () -> depth > 0 ? branch(depth - 1) : leaf();
        for (int i = 0; i < 2; i++)
            type.getMethod("fork", Callable.class).invoke(scope, child);
        return type.getMethod("join").invoke(scope);
    }

    static Object leaf() throws Exception {
        arrived.release();
        return new SynchronousQueue<>().take();
    }

    public static void main(String[] arguments) throws Exception {
        new Thread(new FutureTask<>(() -> branch(1))).start();
        arrived.acquire(4);
        System.out.println("ready");
    }
}
