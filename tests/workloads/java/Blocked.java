import java.io.*;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * Threads that stay blocked under interpreted, compiled, inlined and deoptimised frames. Each line
 * of input ends all their waits, and "ready" says that they wait again.
 */
public class Blocked {
    static class Ledger {}

    interface Step {
        void take() throws Exception;
    }

    static class Base {
        int cost() {
            return 1;
        }
    }

    static class Dearer extends Base {
        @Override
        int cost() {
            return 2;
        }
    }

    static final Ledger ledger = new Ledger();
    static final ReentrantLock lock = new ReentrantLock();
    static final Semaphore permits = new Semaphore(0);
    static volatile CountDownLatch gate = new CountDownLatch(0);
    static volatile Base base = new Base();
    static int total;

    static void inner(Step step) throws Exception {
        step.take();
    }

    static void middle(Step step) throws Exception {
        inner(step);
        total++;
    }

    /** Compiled on the assumption that Base has no subclass. */
    static void outer(Step step) throws Exception {
        middle(step);
        total += base.cost();
    }

    static void hold() throws Exception {
        synchronized (ledger) {
            synchronized (Ledger.class) {
                lock.lock();
                permits.release(3);
                gate.await();
                lock.unlock();
            }
        }
    }

    static void enterMonitor() {
        synchronized (ledger) {
            total++;
        }
    }

    static void enterClass() {
        synchronized (Ledger.class) {
            total++;
        }
    }

    static void takeLock() {
        lock.lock();
        lock.unlock();
    }

    static void recurse(int depth) throws Exception {
        if (depth == 0) {
            gate.await();
        } else {
            outer(() -> recurse(depth - 1));
        }
    }

    /** Returns once the thread waits. */
    static Thread start(String name, Step step) throws Exception {
        Thread thread = new Thread(() -> {
            try {
                outer(step);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(1);
        }
        return thread;
    }

    static Thread[] block() throws Exception {
        gate = new CountDownLatch(1);
        Thread holder = start("blocked-holder-of-all-locks", Blocked::hold);
        permits.acquire(3);
        return new Thread[] {
            holder,
            // Before Java 24, the first waiter of a monitor wakes now and then to look again.
            start("first-on-monitor", Blocked::enterMonitor),
            start("first-on-monitor-of-class", Blocked::enterClass),
            start("blocked-on-monitor-number-1", Blocked::enterMonitor),
            start("blocked-on-monitor-number-2", Blocked::enterMonitor),
            start("blocked-on-monitor-of-class", Blocked::enterClass),
            start("blocked-on-lock-number-1", Blocked::takeLock),
            start("blocked-on-lock-number-2", Blocked::takeLock),
            start("blocked-in-recursion-\u03bb", () -> recurse(12)),
        };
    }

    public static void main(String[] arguments) throws Exception {
        Step[] steps = {() -> total++, () -> total--, () -> total += 2};
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));

        for (int i = 0; i < 30_000; i++) {
            outer(steps[i % 3]);
        }
        for (boolean more = true; more; ) {
            Thread[] threads = block();
            if (arguments.length > 0) {
                base = (Base) Class.forName("Blocked$Dearer").getDeclaredConstructor().newInstance();
            }
            Thread.sleep(200);
            System.out.println("ready");
            more = input.readLine() != null;
            gate.countDown();
            for (Thread thread : threads) {
                thread.join();
            }
        }
    }
}
