import java.nio.charset.StandardCharsets;

/**
 * After a line of input, loads, runs and unloads classes that differ only in their names, so that
 * each takes the place of the last. Prints each one's name and when it ran, then "done".
 */
public class Churn {
    public static class Plugin000 implements Runnable {
        static void nap(int milliseconds) {
            try {
                if (milliseconds > 0) {
                    Thread.sleep(milliseconds);
                }
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }

        @Override
        public void run() {
            for (int i = 0; i < 6000; i++) {
                nap(i % 1000 == 0 ? 2 : 0);
            }
        }
    }

    static class Loader extends ClassLoader {
        Class<?> load(String template, String name) {
            byte[] bytes = template.replace("Plugin000", name).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    static void runOnce(String template, String name) throws Exception {
        long start = System.nanoTime();
        ((Runnable) new Loader().load(template, name).getConstructor().newInstance()).run();
        System.out.println(name + " " + start + " " + System.nanoTime());
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes = Churn.class.getResourceAsStream("Churn$Plugin000.class").readAllBytes();
        String template = new String(bytes, StandardCharsets.ISO_8859_1);

        System.out.println("ready");
        System.in.read();
        for (int i = 101; i < 141; i++) {
            System.gc();
            System.gc();
            runOnce(template, "Plugin" + i);
        }
        System.out.println("done");
        System.in.readAllBytes();
    }
}
