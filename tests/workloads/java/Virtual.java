import java.io.FileInputStream;
import java.lang.reflect.Method;
import java.util.concurrent.locks.LockSupport;

/** A virtual thread that is suspended deep in its stack, and then reads on its carrier. */
public class Virtual {
    static final int DEPTH = 40;
    static FileInputStream input = new FileInputStream(java.io.FileDescriptor.in);
    static boolean reads;

    static void read() throws Exception {
        StringBuilder names = new StringBuilder();
        for (StackTraceElement frame : Thread.currentThread().getStackTrace())
            names.append(frame.getClassName() + "." + frame.getMethodName() + " ");
        System.out.println("ready\n" + names);
        input.read();
    }

    static int descend(int depth, boolean suspends) throws Exception {
        if (depth > 0) return descend(depth - 1, suspends) + 1;
        if (suspends) LockSupport.parkNanos(1000);
        if (reads) read();
        return 0;
    }

    static void serve() {
        try {
            for (int i = 0; i < 3000; i++) descend(DEPTH, i % 10 == 0);
            reads = true;
            for (;;) descend(DEPTH, true);
        } catch (Exception e) {
            throw new RuntimeException(e);
        }
    }

    public static void main(String[] arguments) throws Exception {
        // By reflection, since Java 17 compiles this.
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        ((Thread) start.invoke(null, (Runnable) Virtual::serve)).join();
    }
}
