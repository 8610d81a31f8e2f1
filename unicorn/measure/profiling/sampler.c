// A sampling profiler for native code, CPython and the JVM, preloaded into every process. `sampler.py` reads its log.
//
// Each thread has a timer on its own CPU clock, so no signal wakes a thread that sleeps, and none outlasts an exec.
// The signal is SIGURG, which does no harm to a program that resets its handlers.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

enum { MOST_FRAMES = 128, MOST_NAME_BYTES = 1024, KNOWN_NAMES = 4096 };
// The pause between samples grows with their cost and with their number. Each stands for the time since the last.
enum { LEAST_PAUSE_NS = 500000, PAUSE_PER_COST = 70, EVEN_SAMPLES = 2000 };
enum { PROCESS_COST_NS = 500000, THREAD_COST_NS = 30000 };  // of loading this library, and of making a timer
enum { NATIVE_STACK = 5, PYTHON_STACK, JAVA_STACK };        // kinds 1, 2 and 4 are text with so many bytes a character

typedef struct { uint16_t kind, bytes; uint32_t microseconds; } Header;
typedef struct { uint32_t file, place; } Frame;  // a module's text and an offset in it, or a file's and a function's
typedef struct { int depth; Frame frames[MOST_FRAMES]; } Stack;

static struct { uint64_t used, cost_ns, sampled_ns, background_ns, words[]; } *shared;
static uint64_t capacity;  // in words
static uint64_t known_names[KNOWN_NAMES];  // the upper half of a hash, and where the text is in the log
static char program[MOST_NAME_BYTES];
static pthread_key_t thread_end;
static __thread int timer;
static __thread uint64_t last_ns, usual_cost_ns;
static __thread sigjmp_buf *volatile on_fault;

static uint64_t cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static uint64_t add(uint64_t *sum, uint64_t amount) { return __atomic_fetch_add(sum, amount, __ATOMIC_RELAXED); }

// Returns the record's place, counted from 1, or 0 if the log is full.
static uint32_t append(Header header, const void *content) {
  uint64_t words = 1 + (header.bytes + 7) / 8, at = add(&shared->used, words);
  if (at + words > capacity) return 0;
  memcpy(&shared->words[at], &header, sizeof header);
  memcpy(&shared->words[at + 1], content, header.bytes);
  return at + 1;
}

static uint32_t name(const char *text, size_t length, int width) {
  uint16_t bytes = length < MOST_NAME_BYTES / width ? length * width : MOST_NAME_BYTES;
  uint64_t hash = 14695981039346656037ull;  // FNV-1a
  for (int i = 0; i < bytes; i++) hash = (hash ^ (unsigned char)text[i]) * 1099511628211ull;
  uint64_t *slot = &known_names[hash % KNOWN_NAMES], known = __atomic_load_n(slot, __ATOMIC_RELAXED);
  if (known >> 32 != hash >> 32) {
    known = hash >> 32 << 32 | append((Header){width, bytes, 0}, text);
    __atomic_store_n(slot, known, __ATOMIC_RELAXED);
  }
  return (uint32_t)known;
}

// A runtime may be halfway through a change, so no pointer is trusted.
static int peek(pid_t self, const char *from, void *to, size_t bytes) {
  return from && process_vm_readv(self, &(struct iovec){to, bytes}, 1, &(struct iovec){(void *)from, bytes}, 1, 0) > 0;
}

#include "native_stack.h"
#include "python_stack.h"
#include "java_stack.h"

static void arm(uint64_t pause_ns) {
  struct itimerspec once = {.it_value = {pause_ns / 1000000000, pause_ns % 1000000000}};
  syscall(SYS_timer_settime, timer, 0, &once, NULL);
}

static void sample(int signal_number, siginfo_t *signal_info, void *context) {
  if (signal_info->si_code != SI_TIMER) return;
  int saved_errno = errno;
  volatile int kind = PYTHON_STACK;
  uint64_t began_ns = cpu_ns(), spent_ns = began_ns - last_ns;
  Stack stack = {0};
  sigjmp_buf escape;
  walking++;
  if (jvmti) {
    kind = JAVA_STACK, walk_java(&stack, context);
  } else if (!sigsetjmp(escape, 1)) {
    on_fault = &escape;
    if (python) walk_python(&stack);
    if (!stack.depth && !forking) kind = NATIVE_STACK, _Unwind_Backtrace(add_native_frame, &stack);
  }
  on_fault = NULL, walking--;
  if (has_jvm_started && !java_thread) add(&shared->background_ns, spent_ns);  // it collects or compiles
  append((Header){kind, stack.depth * sizeof(Frame), spent_ns / 1000}, stack.frames);
  last_ns = cpu_ns();
  add(&shared->cost_ns, last_ns - began_ns);
  usual_cost_ns = (15 * usual_cost_ns + last_ns - began_ns) / 16;  // smooth, or deep stacks would be sampled less
  arm(LEAST_PAUSE_NS + PAUSE_PER_COST * usual_cost_ns + add(&shared->sampled_ns, spent_ns) / EVEN_SAMPLES);
  errno = saved_errno;
}

static void begin_thread(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG};
  event._sigev_un._tid = syscall(SYS_gettid);
  add(&shared->cost_ns, THREAD_COST_NS);
  if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer)) return;
  pthread_setspecific(thread_end, &timer);
  last_ns = cpu_ns();
  arm(1);  // at the kernel's next tick, which even a short process may meet
}

static void begin_child(void) {
  walking = forking = 0;
  begin_thread();
}

static void end_thread(void *unused) { syscall(SYS_timer_delete, timer); }

typedef struct { void *(*function)(void *), *argument; } Start;

static void *run_thread(void *data) {
  Start start = *(Start *)data;
  free(data);
  struct sigaction action;
  if (!sigaction(SIGURG, NULL, &action) && action.sa_sigaction == sample) {  // workers often block every signal
    sigemptyset(&action.sa_mask);
    sigaddset(&action.sa_mask, SIGURG);
    pthread_sigmask(SIG_UNBLOCK, &action.sa_mask, NULL);
    begin_thread();
  }
  return start.function(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
  static __typeof__(pthread_create) *create;
  if (!create) create = dlsym(RTLD_NEXT, "pthread_create");
  Start *start = malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (Start){function, argument};
  int error = create(thread, attributes, run_thread, start);
  if (error) free(start);
  return error;
}

__attribute__((constructor)) static void begin_process(void) {
  const char *path = getenv("UNICORN_SAMPLES");
  int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
  if (file < 0) return;
  off_t bytes = lseek(file, 0, SEEK_END);
  void *log = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (log == MAP_FAILED || readlink("/proc/self/exe", program, sizeof program - 1) < 0) return;
  shared = log;
  capacity = (bytes - sizeof *shared) / 8;
  add(&shared->cost_ns, PROCESS_COST_NS);
  find_python();
  int is_java = !!dlsym(RTLD_DEFAULT, "JLI_Launch");  // which would hand its crashes to `recover`, and write no report
  dlerror();  // or the program would find ours

  struct sigaction action;
  if (!is_java && !sigaction(SIGSEGV, NULL, &action) && action.sa_handler == SIG_DFL) signal(SIGSEGV, recover);
  action = (struct sigaction){.sa_sigaction = sample, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigfillset(&action.sa_mask);  // another handler might never return
  sigdelset(&action.sa_mask, SIGSEGV);
  sigaction(SIGURG, &action, NULL);
  pthread_key_create(&thread_end, end_thread);
  pthread_atfork(before_fork, after_fork, begin_child);
  begin_thread();
}
