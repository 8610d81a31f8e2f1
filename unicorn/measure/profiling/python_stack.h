// CPython's stack. A handler in Python would run only between certain instructions, and would blame the wrong function.

// Offsets in the structures of 64-bit builds. Where `in_cframe` is not -1, the thread points to the frame indirectly.
static const struct Layout { int minor, frame, in_cframe, code, previous, file, function, ascii_text; } layouts[] = {
    {6, 24, -1, 32, 24, 96, 104, 48},
    {8, 24, -1, 32, 24, 104, 112, 48},
    {11, 56, 8, 32, 48, 112, 128, 48},
    {12, 56, 0, 0, 8, 112, 128, 40},
    {13, 72, -1, 0, 8, 112, 128, 40},
}, *python;
static char *(*python_thread)(void);
static void *code_type, *text_type;

static void find_python(void) {
  const char *(*version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
  if (!version || sizeof(void *) != 8) return;
  python_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
  code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
  text_type = dlsym(RTLD_DEFAULT, "PyUnicode_Type");
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
    if (python_thread && !strncmp(version(), "3.", 2) && atoi(version() + 2) >= layouts[i].minor) python = &layouts[i];
}

static uint32_t python_name(const char *text) {
  struct { size_t references; void *type; size_t length, hash; unsigned : 2, width : 3, compact : 1, ascii : 1; } head;
  memcpy(&head, text, sizeof head);
  if (head.type != text_type || !head.compact || !head.width) return 0;
  int more = head.ascii ? 0 : python->minor < 12 ? 24 : 16;
  return name(text + python->ascii_text + more, head.length, head.width);
}

static void walk_python(Stack *stack) {
  char *thread = python_thread(), *at, *frame[7], *code[17];
  pid_t self = getpid();
  if (!thread || !peek(self, thread + python->frame, &at, sizeof at)) return;
  if (python->in_cframe >= 0 && !peek(self, at + python->in_cframe, &at, sizeof at)) return;
  for (int i = 0; i < MOST_FRAMES && peek(self, at, frame, sizeof frame); i++, at = frame[python->previous / 8]) {
    char *untagged = (char *)((uintptr_t)frame[python->code / 8] & ~(uintptr_t)3);
    if (peek(self, untagged, code, sizeof code) && code[1] == code_type)
      stack->frames[stack->depth++] =
          (Frame){python_name(code[python->file / 8]), python_name(code[python->function / 8])};
  }
}
