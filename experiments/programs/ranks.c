/* mpiexec ranks SECONDS FILE: each rank computes over a large array, the first syncs a file, and all agree to go on.
 * The first prints the time of each pass. */
#include <fcntl.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static unsigned long words[1 << 20];
static char page[65536];

int main(int count, char **arguments) {
    int rank, is_late, is_done = 0;
    unsigned long state = 1;
    struct timespec now;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    static char output[1 << 20];
    setvbuf(stdout, output, _IOFBF, sizeof output);
    int file = open(arguments[2], O_WRONLY | O_CREAT, 0600);
    double end_s = MPI_Wtime() + atof(arguments[1]);
    while (!is_done) {
        for (int step = 0; step < 200000; step++) {
            state = state * 6364136223846793005u + 1;
            words[state >> 44] += state;
        }
        if (!rank && (pwrite(file, page, sizeof page, 0) < 0 || fdatasync(file))) return 1;
        clock_gettime(CLOCK_MONOTONIC, &now);
        if (!rank) printf("%ld.%09ld\n", now.tv_sec, now.tv_nsec);
        is_late = MPI_Wtime() > end_s;
        MPI_Allreduce(&is_late, &is_done, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
