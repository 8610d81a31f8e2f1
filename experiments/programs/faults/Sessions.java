/** Keeps 15 MB of sessions, and replaces them in turn. In a heap that hardly holds them, each collection frees little. */
public class Sessions {
    public static void main(String[] arguments) {
        long[][] sessions = new long[300_000][];
        long total = 0;
        for (int request = 0; request < 2_400_000; request++) {
            long[] session = sessions[request % sessions.length] = new long[4];
            total += session[request % 4] = request;
        }
        System.out.println(total);
    }
}
