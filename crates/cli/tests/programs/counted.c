// Three threads upload and wait, and count in a file the calls that have returned to them. It outlives any kill.
//
//   counted FILE ROUNDS    FILE has two words: the pid, and the count.
#include "case.h"
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

static struct { atomic_llong pid, returned; } *shared;
static Setup s;
static int rounds;
static char source[20000];

static void *work(void *unused) {
    static const char data[64];
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, sizeof data);
    for (int i = 0; i < rounds; i++) {
        OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof data, data, 0, NULL, NULL));
        shared->returned++;
        OK(clFinish(queue));
        shared->returned++;
        // Long records and a slow pace, so that a short run has its spool grown, drained and reused.
        if (i % 10 == 0) OK(clReleaseProgram(clCreateProgramWithSource(s.context, 1, &(const char *){source}, NULL, NULL)));
        usleep(2500);
    }
    return NULL;
}

int main(int argc, char **argv) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, open(argv[1], O_RDWR), 0);
    shared->pid = getpid();
    rounds = atoi(argv[2]);
    memset(source, ' ', sizeof source - 1);
    s = setup();
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < 3; i++) pthread_join(threads[i], NULL);
    printf("returned %lld\n", (long long)shared->returned);
    return getchar() != EOF;
}
