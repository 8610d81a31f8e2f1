// HotSpot's stack, by AsyncGetCallTrace. The JVM also loads this library as an agent.
// Flight Recorder would do without, but it drops the samples in the JVM's own routines, such as System.arraycopy.

// The JVM's interfaces are tables of functions. These are their numbers in the specification, so no JDK is needed.
enum { GET_ENV = 7, SET_EVENT_MODE = 2, DEALLOCATE = 47, CLASS_SIGNATURE = 48, CLASS_METHODS = 52, METHOD_NAME = 64,
       METHOD_CLASS = 65, LOADED_CLASSES = 78, SET_CALLBACKS = 122, JVMTI_VERSION = 0x30010000 };
enum { VM_INIT = 50, VM_DEATH, THREAD_START, THREAD_END, CLASS_FILE, CLASS_LOAD, CLASS_PREPARE };
enum { JVM_COST_NS = 8000000 };  // of what the JVM itself does for an agent as it starts
enum { UNKNOWN_FRAME = -5, UNWALKABLE_FRAME = -6 };
enum { KNOWN_METHODS = 1 << 14, METHOD_BYTES = 248, MOST_PROBES = 64 };
enum { MOST_ROUTINE_FRAMES = 4, MOST_ROUTINE_BYTES = 4096 };
#define CALL(interface, number, ...) (*(int (***)(void *, ...))(interface))[number - 1](interface, __VA_ARGS__)

typedef struct { int line; void *method; } JavaFrame;
typedef struct { void *thread; int depth; JavaFrame *frames; } JavaTrace;

static void *jvmti;
static void (*get_call_trace)(JavaTrace *, int, ucontext_t *);
static volatile int has_jvm_started;
static __thread void *volatile java_thread;
static struct { void *method; uint32_t text; } methods[KNOWN_METHODS];

// A handler may not ask for a name, so this leaves room for it in the log.
static uint32_t method_name(void *method) {
  static const char blank[METHOD_BYTES];
  for (uintptr_t probe = 0; method && probe < MOST_PROBES; probe++) {
    int slot = (((uintptr_t)method * 0x9e3779b97f4a7c15ull >> 40) + probe) % KNOWN_METHODS;
    void *held = __sync_val_compare_and_swap(&methods[slot].method, NULL, method);
    if (!held) methods[slot].text = append((Header){1, METHOD_BYTES, 0}, blank);
    if (!held || held == method) return methods[slot].text;
  }
  return 0;
}

static void name_methods(void *agent, void *thread) {
  uint64_t began_ns = cpu_ns();
  for (int slot = 0; slot < KNOWN_METHODS; slot++) {
    void *class;
    char *signature, *method;
    if (!methods[slot].text || CALL(jvmti, METHOD_CLASS, methods[slot].method, &class)) continue;
    if (CALL(jvmti, CLASS_SIGNATURE, class, &signature, NULL)) continue;
    if (!CALL(jvmti, METHOD_NAME, methods[slot].method, &method, NULL, NULL))
      snprintf((char *)&shared->words[methods[slot].text], METHOD_BYTES, "%s%s", signature + 1, method);
  }
  add(&shared->cost_ns, cpu_ns() - began_ns);
}

#if defined __x86_64__
#define REGISTERS(of) (void *)&(of).gregs[REG_RIP], (void *)&(of).gregs[REG_RSP], (void *)&(of).gregs[REG_RBP]
#elif defined __aarch64__
#define REGISTERS(of) (void *)&(of).pc, (void *)&(of).sp, (void *)&(of).regs[29]
#else
#define REGISTERS(of) NULL, NULL, NULL
#endif

// Steps out to the caller: by the frame pointer, or else as if only the return address had been pushed.
static int leave_routine(uintptr_t *pc, uintptr_t *sp, uintptr_t *fp, int has_frame) {
  uintptr_t saved[2];
  if (!pc || (has_frame && *fp - *sp > MOST_ROUTINE_BYTES)) return 0;
  uintptr_t at = has_frame ? *fp : *sp - sizeof *sp;
  if (!peek(getpid(), (char *)at, saved, sizeof saved)) return 0;
  *pc = saved[1] - 1, *sp = at + sizeof saved, *fp = has_frame ? saved[0] : *fp;
  return 1;
}

static int is_lost(JavaTrace *trace) { return trace->depth == UNKNOWN_FRAME || trace->depth == UNWALKABLE_FRAME; }

static void walk_java(Stack *stack, ucontext_t *context) {
  if (!has_jvm_started) stack->frames[stack->depth++] = (Frame){0, name("java", 4, 1)};
  if (!java_thread) return;
  JavaFrame frames[MOST_FRAMES];
  JavaTrace trace = {java_thread, 0, frames};
  get_call_trace(&trace, MOST_FRAMES, context);
  for (int has_frame = 0; has_frame <= 1; has_frame++) {
    ucontext_t caller = {.uc_mcontext = context->uc_mcontext};
    for (int left = has_frame ? MOST_ROUTINE_FRAMES : 1; left && is_lost(&trace); left--)
      if (leave_routine(REGISTERS(caller.uc_mcontext), has_frame)) get_call_trace(&trace, MOST_FRAMES, &caller);
  }
  for (; stack->depth < trace.depth; stack->depth++)
    stack->frames[stack->depth] = (Frame){0, method_name(frames[stack->depth].method)};
}

// A method shows in a trace only once somebody has asked for it.
static void list_methods(void *agent, void *thread, void *thread_object, void *class) {
  uint64_t began_ns = cpu_ns();
  int count;
  void *list;
  if (!CALL(jvmti, CLASS_METHODS, class, &count, &list)) CALL(jvmti, DEALLOCATE, list);
  add(&shared->cost_ns, cpu_ns() - began_ns);
}

static void enter_java_thread(void *agent, void *thread) { java_thread = thread; }

static void leave_java_thread(void) { java_thread = NULL; }

static void do_nothing(void) {}  // there are no traces unless somebody listens for CLASS_LOAD

static void enter_jvm(void *agent, void *thread) {
  int count = 0;
  void **classes = NULL;
  CALL(jvmti, LOADED_CLASSES, &count, &classes);
  for (int i = 0; i < count; i++) list_methods(agent, thread, NULL, classes[i]);
  CALL(jvmti, DEALLOCATE, classes);
  has_jvm_started = 1, java_thread = thread;
}

int Agent_OnLoad(void *vm, char *options, void *reserved) {
  void *callbacks[] = {enter_jvm, name_methods, enter_java_thread, leave_java_thread, NULL, do_nothing, list_methods};
  if (!shared || jvmti || !(get_call_trace = dlsym(RTLD_DEFAULT, "AsyncGetCallTrace"))) return 0;
  if (CALL(vm, GET_ENV, &jvmti, JVMTI_VERSION)) return 0;
  add(&shared->cost_ns, JVM_COST_NS);
  CALL(jvmti, SET_CALLBACKS, callbacks, (int)sizeof callbacks);
  for (int event = VM_INIT; event <= CLASS_PREPARE; event++)
    if (callbacks[event - VM_INIT]) CALL(jvmti, SET_EVENT_MODE, 1, event, NULL);
  return 0;
}
