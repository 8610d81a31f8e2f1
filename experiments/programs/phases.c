// Spends known shares of its time in three functions, and prints what each took. Arguments: rounds of each.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char from[1 << 18], to[1 << 18];
static volatile size_t size = sizeof from;
static volatile unsigned sink;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// Its time is all in libc.
__attribute__((noinline)) void copy_rows(int rounds) {
  for (int i = 0; i < rounds * 100; i++) from[i % 64]++, memcpy(to, from, size), sink = to[i % 64];
}

// The compiler inlines this one.
static inline void hash_keys(int rounds) {
  for (long i = 0; i < rounds * 400000L; i++) sink = sink * 31 + 7;
}

static void *sort_runs(void *rounds) {
  for (long i = 0; i < *(int *)rounds * 400000L; i++) sink = sink * 33 + 1;
  *(double *)rounds = now();
  return NULL;
}

int main(int count, char **arguments) {
  union { int rounds; double seconds; } sorting = {atoi(arguments[3])};
  pthread_t thread;
  double began = now();
  copy_rows(atoi(arguments[1]));
  double copied = now();
  hash_keys(atoi(arguments[2]));
  double hashed = now();
  pthread_create(&thread, NULL, sort_runs, &sorting);
  pthread_join(thread, NULL);
  printf("{\"copy_rows\": %f, \"hash_keys\": %f, \"sort_runs\": %f}\n",
         copied - began, hashed - copied, sorting.seconds);
}
