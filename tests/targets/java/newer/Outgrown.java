import java.lang.reflect.Field;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/** Shows a reader the JDK's set of virtual threads as if it had grown since the reading began. */
public class Outgrown {
    static void startThreads(int count) {
        for (int i = 0; i < count; i++)
            Thread.startVirtualThread(() -> {
                while (true)
                    LockSupport.park();
            });
    }

    public static void main(String[] arguments) throws Exception {
        Field set = Class.forName("jdk.internal.vm.ThreadContainers$RootContainer$TrackingRootContainer")
                        .getDeclaredField("VTHREADS");
        Field table = ConcurrentHashMap.class.getDeclaredField("table");
        set.setAccessible(true);
        table.setAccessible(true);
        Object map = ((ConcurrentHashMap.KeySetView<?, ?>) set.get(null)).getMap();
        startThreads(1);
        Object outgrown = table.get(map);
        startThreads(100);
        table.set(map, outgrown);
        System.out.println("ready");
        Thread.sleep(600_000);
    }
}
