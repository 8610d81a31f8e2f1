/* threaded SECONDS FILE: two threads take turns. One computes over a large array, and the other syncs a file.
 * It prints the time of each pass. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define WORDS (1 << 20)
#define STEPS 200000

static unsigned long words[WORDS];
static char page[65536];
static pthread_barrier_t turn;
static int is_done;

static unsigned long scatter(unsigned long state, int steps) {
    for (int step = 0; step < steps; step++) {
        state = state * 6364136223846793005u + 1;
        words[state >> 44] += state;
    }
    return state;
}

static void *save(void *path) {
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    for (;;) {
        pthread_barrier_wait(&turn);
        if (is_done) return NULL;
        if (pwrite(file, page, sizeof page, 0) < 0) exit(1);
        fdatasync(file);
        pthread_barrier_wait(&turn);
    }
}

int main(int count, char **arguments) {
    pthread_t saver;
    struct timespec now;
    unsigned long state = 1;
    time_t end = time(NULL) + atoi(arguments[1]);
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&saver, NULL, save, arguments[2]);
    while (!is_done) {
        state = scatter(state, STEPS);
        is_done = time(NULL) > end;
        clock_gettime(CLOCK_MONOTONIC, &now);
        printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
        pthread_barrier_wait(&turn);
        if (!is_done) pthread_barrier_wait(&turn);
    }
    return pthread_join(saver, NULL);
}
