// Java calls qsort(), which calls Java back.
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;

public class Foreign {
    static int compare(MemorySegment left, MemorySegment right) {
        System.out.println("ready");
        for (;;)
            java.util.concurrent.locks.LockSupport.park();
    }

    public static void main(String[] arguments) throws Throwable {
        Linker linker = Linker.nativeLinker();
        FunctionDescriptor shape = FunctionDescriptor.of(JAVA_INT, ADDRESS, ADDRESS);
        MemorySegment callback = linker.upcallStub(
            MethodHandles.lookup().findStatic(Foreign.class, "compare", shape.toMethodType()), shape,
            Arena.global());
        linker.downcallHandle(linker.defaultLookup().find("qsort").get(),
                              FunctionDescriptor.ofVoid(ADDRESS, JAVA_LONG, JAVA_LONG, ADDRESS))
            .invokeExact(Arena.global().allocate(8), 2L, 4L, callback);
    }
}
