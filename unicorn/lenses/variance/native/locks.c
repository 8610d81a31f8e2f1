/* Preloaded into a program, this times its pthread mutexes and read-write locks, for each lock and site.
 * The sums live in a mapped file, so they outlast a crash. locks/tallies.py reads it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { SITES = 1 << 15, MOST_NAMED = SITES / 2, MODULES = 128, PATH_BYTES = 496, FRAMES = 6, MOST_HELD = 32 };
enum { MUTEX = 1, READER, WRITER };

struct site {
    uint64_t key, lock, code, kind, taken, contended, wait_ns, hold_ns, longest_wait_ns, frames[FRAMES];
};
struct module { uint64_t base, end; char path[PATH_BYTES]; };
struct table {
    uint64_t sites_used, modules_used;
    struct module modules[MODULES];
    struct site sites[SITES];
};

static struct table *table;
static __thread struct { void *lock; struct site *site; uint64_t since_ns; } held[MOST_HELD];
static __thread int held_count, is_inside;

#define ADD(field, amount) __atomic_fetch_add(&(field), amount, __ATOMIC_RELAXED)
/* The plain lookup may find the condition variables of before 2003. Nothing else may risk a failed lookup, which
 * allocates, since an allocator takes mutexes. */
#define REAL(name) ({                                                                                \
    static __typeof__(name) *real;                                                                   \
    if (!real && !strncmp(#name, "pthread_cond", 12)) real = dlvsym(RTLD_NEXT, #name, "GLIBC_2.3.2"); \
    if (!real) real = dlsym(RTLD_NEXT, #name);                                                       \
    real; })

static uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static int note_module(struct dl_phdr_info *info, size_t size, void *address) {
    uint64_t low = -1, high = 0, place;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &info->dlpi_phdr[i];
        uint64_t start = info->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && start < low) low = start;
        if (part->p_type == PT_LOAD && start + part->p_memsz > high) high = start + part->p_memsz;
    }
    if ((uint64_t)address < low || (uint64_t)address >= high) return 0;
    for (place = 0; place < table->modules_used && place < MODULES; place++)
        if (table->modules[place].end == high) return 1;
    if ((place = ADD(table->modules_used, 1)) < MODULES) {
        struct module *module = &table->modules[place];
        if (*info->dlpi_name) strncpy(module->path, info->dlpi_name, PATH_BYTES - 1);
        else if (readlink("/proc/self/exe", module->path, PATH_BYTES - 1) < 0) return 1;
        module->base = info->dlpi_addr;
        module->end = high;
    }
    return 1;
}

static struct site *site_of(void *lock, void *code, int kind) {
    uint64_t key = (((uint64_t)lock * 31 + (uint64_t)code) * 0x9e3779b97f4a7c15) | 1;
    for (unsigned probe = 0; probe < 256; probe++) {
        struct site *site = &table->sites[((key >> 40) + probe) % SITES];
        uint64_t found = __atomic_load_n(&site->key, __ATOMIC_RELAXED);
        /* A program may have a lock for each of a million objects. The later ones are told apart by site alone. */
        if (!found && lock && table->sites_used >= MOST_NAMED) return site_of(NULL, code, kind);
        if (!found && __atomic_compare_exchange_n(&site->key, &found, key, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            site->lock = (uint64_t)lock, site->code = (uint64_t)code, site->kind = kind;
            ADD(table->sites_used, 1);
            dl_iterate_phdr(note_module, code);
            return site;
        }
        if (found == key) return site;
    }
    return NULL;
}

/* The caller may be a wrapper, such as std::mutex, so the first wait at a site also keeps who called that. */
static void note_callers(struct site *site) {
    void *frames[FRAMES + 4];
    int count = backtrace(frames, FRAMES + 4), first = 0;
    while (first < count && (uint64_t)frames[first] != site->code) first++;
    for (int i = 0; i < FRAMES && first + 1 + i < count; i++) {
        site->frames[i] = (uint64_t)frames[first + 1 + i];
        dl_iterate_phdr(note_module, frames[first + 1 + i]);
    }
}

static void hold(void *lock, struct site *site, uint64_t since_ns) {
    if (site && held_count < MOST_HELD) held[held_count++] = (__typeof__(held[0])){lock, site, since_ns};
}

static struct site *let_go(void *lock) {
    for (int i = held_count - 1; i >= 0; i--) {
        if (held[i].lock == lock) {
            struct site *site = held[i].site;
            ADD(site->hold_ns, now_ns() - held[i].since_ns);
            held[i] = held[--held_count];
            return site;
        }
    }
    return NULL;
}

static struct site *entering(void *lock, void *code, int kind) {
    if (!table || is_inside) return NULL;
    is_inside = 1;
    struct site *site = site_of(lock, code, kind);
    is_inside = 0;
    return site;
}

static uint64_t about_to_wait(struct site *site) {
    is_inside = 1;
    if (!ADD(site->contended, 1)) note_callers(site);
    is_inside = 0;
    return now_ns();
}

static int entered(void *lock, struct site *site, uint64_t began_ns, int status) {
    if (!site) return status;
    uint64_t now = now_ns();
    if (began_ns) {
        ADD(site->wait_ns, now - began_ns);
        if (now - began_ns > site->longest_wait_ns) site->longest_wait_ns = now - began_ns;
    }
    if (!status || status == EOWNERDEAD) ADD(site->taken, 1), hold(lock, site, now);
    return status;
}

#define TAKE(attempt, kind, waiting)                                                     \
    struct site *site = entering(lock, __builtin_return_address(0), kind);               \
    if (!site) return waiting;                                                           \
    int status = REAL(attempt)(lock);                                                    \
    if (status != EBUSY) return entered(lock, site, 0, status);                          \
    uint64_t began_ns = about_to_wait(site);                                             \
    return entered(lock, site, began_ns, waiting);
#define TRY(attempt, kind) \
    return entered(lock, entering(lock, __builtin_return_address(0), kind), 0, REAL(attempt)(lock));
/* A thread that waits for a condition neither holds the mutex nor is held up by it. */
#define SLEEP(waiting)                        \
    struct site *site = let_go(lock);         \
    int status = waiting;                     \
    hold(lock, site, now_ns());               \
    return status;

typedef const struct timespec *deadline;
int pthread_mutex_lock(pthread_mutex_t *lock) { TAKE(pthread_mutex_trylock, MUTEX, REAL(pthread_mutex_lock)(lock)) }
int pthread_mutex_timedlock(pthread_mutex_t *lock, deadline end) {
    TAKE(pthread_mutex_trylock, MUTEX, REAL(pthread_mutex_timedlock)(lock, end))
}
int pthread_mutex_trylock(pthread_mutex_t *lock) { TRY(pthread_mutex_trylock, MUTEX) }
int pthread_mutex_unlock(pthread_mutex_t *lock) { return let_go(lock), REAL(pthread_mutex_unlock)(lock); }
int pthread_rwlock_rdlock(pthread_rwlock_t *lock) { TAKE(pthread_rwlock_tryrdlock, READER, REAL(pthread_rwlock_rdlock)(lock)) }
int pthread_rwlock_wrlock(pthread_rwlock_t *lock) { TAKE(pthread_rwlock_trywrlock, WRITER, REAL(pthread_rwlock_wrlock)(lock)) }
int pthread_rwlock_tryrdlock(pthread_rwlock_t *lock) { TRY(pthread_rwlock_tryrdlock, READER) }
int pthread_rwlock_trywrlock(pthread_rwlock_t *lock) { TRY(pthread_rwlock_trywrlock, WRITER) }
int pthread_rwlock_unlock(pthread_rwlock_t *lock) { return let_go(lock), REAL(pthread_rwlock_unlock)(lock); }
int pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock) { SLEEP(REAL(pthread_cond_wait)(condition, lock)) }
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock, deadline end) {
    SLEEP(REAL(pthread_cond_timedwait)(condition, lock, end))
}
#if __GLIBC_PREREQ(2, 30)
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock, deadline end) {
    SLEEP(REAL(pthread_cond_clockwait)(condition, lock, clock, end))
}
#endif

static void open_table(void) {
    char path[4096];
    const char *folder = getenv("UNICORN_LOCKS");
    int error = errno, file;
    table = NULL, held_count = 0;
    if (!folder) return;
    snprintf(path, sizeof path, "%s/%d-%llu.sites", folder, getpid(), (unsigned long long)now_ns());
    if ((file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) >= 0) {
        void *mapped = ftruncate(file, sizeof *table) ? MAP_FAILED : mmap(NULL, sizeof *table, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        table = mapped == MAP_FAILED ? NULL : mapped;
        close(file);
    }
    errno = error;
}

__attribute__((constructor)) static void start(void) {
    void *frame;
    backtrace(&frame, 1); /* its first call loads a library, which must not happen under a lock */
    open_table();
    pthread_atfork(NULL, NULL, open_table);
}
