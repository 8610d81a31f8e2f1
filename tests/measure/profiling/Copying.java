/** One method spends its time in a routine of the JVM's own, which has no Java frame. */
public class Copying {
    static byte[] from = new byte[1 << 18], to = new byte[1 << 18];
    static long sink;

    static void copy() {
        for (int i = 0; i < 50; i++) System.arraycopy(from, 0, to, 0, from.length);
    }

    static void hash() {
        for (int i = 0; i < 200_000; i++) sink = sink * 31 + (sink >> 7) + i;
    }

    static void repeat(Runnable work, String name) {
        var threads = java.lang.management.ManagementFactory.getThreadMXBean();
        long began = threads.getCurrentThreadCpuTime();
        for (int round = 0; round < 800; round++) work.run();
        System.out.println("{\"" + name + "\": " + (threads.getCurrentThreadCpuTime() - began) / 1e9 + "}");
    }

    public static void main(String[] arguments) {
        repeat(Copying::copy, "copy");
        new Thread(() -> repeat(Copying::hash, "hash")).start();
    }
}
