// Starts and ends in the many ways that programs do. Each way prints how many fills it made.
#define _GNU_SOURCE
#include "case.h"
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

static Setup s;
static atomic_int fills;
static volatile sig_atomic_t interrupts;

static void *fill(void *count) {
    cl_command_queue queue = in_order(s);
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64);
    for (int i = 0; i < (int)(size_t)count; i++, fills++) {
        OK(clEnqueueFillBuffer(queue, buffer, &i, sizeof i, 0, 64, 0, NULL, NULL));
        if (i % 100 == 99) OK(clFinish(queue));
    }
    OK(clFinish(queue));
    OK(clReleaseMemObject(buffer));
    OK(clReleaseCommandQueue(queue));
    return NULL;
}

static void threads(int at_once, size_t each) {
    pthread_t ids[64];
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 128 << 10);
    for (int i = 0; i < at_once; i++) pthread_create(&ids[i], &small, fill, (void *)each);
    for (int i = 0; i < at_once; i++) pthread_join(ids[i], NULL);
}

// Tells the test that it may go on, and waits until the test says the same.
static void meet(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

static void interrupted(int signal) { (void)signal; interrupts++; }

int main(int argc, char **argv) {
    if (is_variant(argc, argv, "file_limit")) setrlimit(RLIMIT_FSIZE, &(struct rlimit){600 << 10, 600 << 10});
    s = setup();
    fill((void *)10);
    if (is_variant(argc, argv, "threads")) {
        threads(64, 50);
        for (int round = 0; round < 100; round++) threads(4, 1);
    } else if (is_variant(argc, argv, "fork")) {
        // The runtime's threads are gone in the child, so it only asks questions.
        if (fork() == 0) _exit(clGetPlatformIDs(0, NULL, &(cl_uint){0}));
        wait(NULL);
        fill((void *)10);
    } else if (is_variant(argc, argv, "exec")) {
        execl(argv[0], argv[0], "plain", NULL);
    } else if (is_variant(argc, argv, "outlived")) {
        // Its parent exits once it has been told "ready".
        puts("ready");
        fflush(stdout);
        for (pid_t parent = atoi(argv[2]); getppid() == parent;) usleep(1000);
        fill((void *)10);
        return 0;
    } else if (is_variant(argc, argv, "closed_files")) {
        close_range(3, ~0u, 0);
        fill((void *)20000);
    } else if (is_variant(argc, argv, "file_limit")) {
        meet();
        fill((void *)20000);
    } else if (is_variant(argc, argv, "paused")) {
        fill((void *)5000);
        meet();
        fill((void *)5000);
    } else if (is_variant(argc, argv, "interrupted")) {
        sigaction(SIGINT, &(struct sigaction){.sa_handler = interrupted, .sa_flags = SA_RESTART}, NULL);
        puts("ready");
        fflush(stdout);
        while (!interrupts) usleep(1000);
        fill((void *)10);
        usleep(600 * 1000);  // time for a second signal to come, which none must
        printf("interrupts %d\n", interrupts);
    } else if (is_variant(argc, argv, "killed")) {
        fill((void *)1000);
        raise(SIGKILL);
    }
    printf("fills %d\n", fills);
    return is_variant(argc, argv, "fails") ? 7 : 0;
}
