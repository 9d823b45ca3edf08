import java.lang.management.*;

/** After a line of input, computes in three methods and prints the time that each took. */
public class Known {
    static long sink;

    static long mix(long value) {
        return value * 6364136223846793005L + (value >>> 7);
    }

    static void loop(int rounds) {
        long value = sink;
        for (long i = 0; i < rounds * 400L; i++) {
            value = mix(value + i);
        }
        sink = value;
    }

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void call(int rounds) {
        for (int i = 0; i < rounds; i++) {
            sink += fibonacci(11);
        }
    }

    static void allocate(int rounds) {
        for (int i = 0; i < rounds; i++) {
            StringBuilder text = new StringBuilder();
            for (int j = 0; j < 10; j++) {
                text.append(sink + j).append(text, 0, 1);
            }
            sink += text.toString().hashCode();
        }
    }

    static void work(int rounds, long[] spent) {
        long start = System.nanoTime();
        loop(rounds);
        long looped = System.nanoTime();
        call(rounds);
        long called = System.nanoTime();
        allocate(rounds);
        spent[0] += looped - start;
        spent[1] += called - looped;
        spent[2] += System.nanoTime() - called;
    }

    public static void main(String[] arguments) throws Exception {
        int rounds = Integer.parseInt(arguments[0]);
        long[] spent = new long[3];
        ThreadMXBean clocks = ManagementFactory.getThreadMXBean();

        for (int i = 0; i < 3; i++) {
            work(rounds, new long[3]);
        }
        // By its CPU time, so that a busy machine gives as many samples.
        long end = clocks.getCurrentThreadCpuTime() + 2_000_000_000L;
        System.out.println("ready");
        System.in.read();
        while (clocks.getCurrentThreadCpuTime() < end) {
            work(rounds, spent);
        }
        System.out.printf("%d %d %d%n", spent[0], spent[1], spent[2]);
        System.in.readAllBytes();
    }
}
