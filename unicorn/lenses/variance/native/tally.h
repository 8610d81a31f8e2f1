/* Each thread adds up its slices of work by class, and appends the sums to the watcher's file twenty times a second.
 * This is pasted into users' sources, so it includes nothing and keeps to names that begin with unicorn_.
 * It holds no file open, since a program may close or reuse any descriptor. watching/sampler.py reads the records. */

typedef __UINT64_TYPE__ unicorn_u64;
typedef __UINT32_TYPE__ unicorn_u32;

enum { UNICORN_COMPUTE, UNICORN_IO, UNICORN_PEER, UNICORN_IDLE, UNICORN_FIXED = 4 };
enum { UNICORN_CLASSES = 64, UNICORN_WINDOW_NS = 50000000, UNICORN_APPEND = 01 | 0100 | 02000 | 02000000 };

struct unicorn_record {
    unicorn_u64 key, total_ns, began_ns, ended_ns;
    unicorn_u32 count, pid, kind, unused;
};
struct unicorn_time { long seconds, nanoseconds; };
struct unicorn_bytes { const void *start; __SIZE_TYPE__ length; };

extern int unicorn_clock_gettime(int, struct unicorn_time *) __asm__("clock_gettime");
extern char *unicorn_getenv(const char *) __asm__("getenv");
extern int unicorn_open(const char *, int, ...) __asm__("open");
extern long unicorn_writev(int, const struct unicorn_bytes *, int) __asm__("writev");
extern int unicorn_close(int) __asm__("close");
extern int unicorn_getpid(void) __asm__("getpid");
extern int *unicorn_errno(void) __asm__("__errno_location");
extern int unicorn_cancellable(int, int *) __asm__("pthread_setcancelstate");

static __thread struct unicorn_record unicorn_classes[UNICORN_CLASSES];
static __thread unicorn_u64 unicorn_window_ns;

static unicorn_u64 unicorn_now(void) {
    struct unicorn_time now;
    unicorn_clock_gettime(1 /* CLOCK_MONOTONIC */, &now);
    return (unicorn_u64)now.seconds * 1000000000u + (unicorn_u64)now.nanoseconds;
}

static void unicorn_append(const struct unicorn_record *records, unsigned count) {
    const char *path = unicorn_getenv("UNICORN_WATCH");
    int error = *unicorn_errno(), cancel, file;
    struct unicorn_bytes bytes;
    bytes.start = records;
    bytes.length = count * sizeof *records;
    unicorn_cancellable(1 /* PTHREAD_CANCEL_DISABLE */, &cancel);
    if (path && (file = unicorn_open(path, UNICORN_APPEND, 0600)) >= 0) {
        unicorn_writev(file, &bytes, 1);
        unicorn_close(file);
    }
    unicorn_cancellable(cancel, &cancel);
    *unicorn_errno() = error;
}

static void unicorn_flush(unicorn_u64 now_ns) {
    unsigned place, used = 0;
    unicorn_u32 pid = (unicorn_u32)unicorn_getpid();
    for (place = 0; place < UNICORN_CLASSES; place++) {
        if (unicorn_classes[place].count) {
            unicorn_classes[used] = unicorn_classes[place];
            unicorn_classes[used++].pid = pid;
        }
    }
    unicorn_append(unicorn_classes, used);
    __builtin_memset(unicorn_classes, 0, sizeof unicorn_classes);
    unicorn_window_ns = now_ns;
}

/* Returns the class, or nothing where this window already has too many. */
static struct unicorn_record *unicorn_add(unicorn_u64 key, unsigned count, unicorn_u64 began_ns, unicorn_u64 ended_ns) {
    unsigned probe;
    /* Threads may run the same code on different amounts of data. */
    key = (key ^ (unicorn_u64)(__UINTPTR_TYPE__)unicorn_classes) * (((unicorn_u64)0x9e3779b9 << 32) | 0x7f4a7c15);
    for (probe = 0; probe < 8; probe++) {
        struct unicorn_record *found = &unicorn_classes[((key >> 58) + probe) % UNICORN_CLASSES];
        if (!found->count) {
            found->key = key;
            found->began_ns = began_ns;
        }
        if (found->key == key) {
            found->count += count;
            found->total_ns += ended_ns - began_ns;
            found->ended_ns = ended_ns;
            return found;
        }
    }
    return 0;
}
