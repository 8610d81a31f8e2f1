// A native stack, by the tables that exceptions use, so that it needs no frame pointers.

typedef struct { uintptr_t address; Frame frame; } Search;

static int place(Search *search, const char *module, uintptr_t base) {
  const char *path = *module ? module : program;
  search->frame = (Frame){name(path, strlen(path), 1), search->address - base};
  return 1;
}

#ifdef DLFO_EH_SEGMENT_TYPE  // glibc 2.35 has a way that takes no lock
static int find_module(Search *search) {
  struct dl_find_object found;
  if (_dl_find_object((void *)search->address, &found)) return 0;
  return place(search, found.dlfo_link_map->l_name, found.dlfo_link_map->l_addr);
}
#else
static int try_module(struct dl_phdr_info *module, size_t size, void *data) {
  Search *search = data;
  uintptr_t offset = search->address - module->dlpi_addr;
  for (const ElfW(Phdr) *part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
    if (part->p_type == PT_LOAD && offset - part->p_vaddr < part->p_memsz)
      return place(search, module->dlpi_name, module->dlpi_addr);
  return 0;
}

static int find_module(Search *search) { return dl_iterate_phdr(try_module, search); }
#endif

static _Unwind_Reason_Code add_native_frame(struct _Unwind_Context *context, void *data) {
  Stack *stack = data;
  int was_interrupted = 0;
  Search search = {_Unwind_GetIPInfo(context, &was_interrupted)};
  if (!was_interrupted && !stack->depth) return _URC_NO_REASON;  // still in the handler
  search.address -= !was_interrupted;                            // a return address may belong to the next function
  int is_found = find_module(&search);  // or else it is generated code
  if (is_found || was_interrupted) stack->frames[stack->depth++] = search.frame;
  return is_found && stack->depth < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

// Hand-written assembly may have wrong tables, which lead the unwinder astray.
static void recover(int signal_number) {
  if (on_fault) siglongjmp(*on_fault, 1);
  signal(signal_number, SIG_DFL);
  raise(signal_number);
}

// The unwinder may hold the loader's lock, which a forked child would never get back.
static _Atomic int walking, forking;

static void before_fork(void) {
  for (forking++; walking;) sched_yield();
}

static void after_fork(void) { forking--; }
