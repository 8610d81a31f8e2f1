import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Locale;

/** Spends known shares of its time in three methods, and prints what each took. Arguments: rounds of each. */
public class Phases {
    static long sink;

    /** Its time is mostly in the JDK, and it makes garbage. */
    static void copy_rows(int rounds) {
        var rows = new HashMap<Integer, String>();
        for (int i = 0; i < rounds * 12_000; i++) rows.put(i % 20_000, Integer.toString(i));
        sink += rows.size();
    }

    static void hash_keys(int rounds) {
        for (long i = 0; i < rounds * 400_000L; i++) sink = sink * 31 + (sink >> 7) + i;
    }

    static void sort_runs(int rounds) {
        for (long i = 0; i < rounds * 400_000L; i++) sink = sink * 33 + (sink >> 5) + i;
    }

    public static void main(String[] arguments) {
        var threads = ManagementFactory.getThreadMXBean();
        long began = threads.getCurrentThreadCpuTime();
        copy_rows(Integer.parseInt(arguments[0]));
        long copied = threads.getCurrentThreadCpuTime();
        hash_keys(Integer.parseInt(arguments[1]));
        long hashed = threads.getCurrentThreadCpuTime();
        sort_runs(Integer.parseInt(arguments[2]));
        long sorted = threads.getCurrentThreadCpuTime(), paused = 0;
        for (var collector : ManagementFactory.getGarbageCollectorMXBeans()) paused += collector.getCollectionTime();
        System.out.printf(Locale.ROOT, "{\"copy_rows\": %f, \"hash_keys\": %f, \"sort_runs\": %f, \"paused\": %f}%n",
                (copied - began) / 1e9, (hashed - copied) / 1e9, (sorted - hashed) / 1e9, paused / 1e3);
    }
}
