// Does what makes life hard for a tracer. Each ordeal's output is the same whether or not it is traced.
#define _GNU_SOURCE
#include "case.h"
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static Setup s;
static cl_command_queue queue;
static atomic_int writes, is_over;

static void *upload(void *count) {
    static const char data[64];
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, sizeof data);
    for (size_t i = 0; i < (size_t)count; i++, writes++) {
        cl_event event;
        OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof data, data, 0, NULL, &event));
        OK(clWaitForEvents(1, &event));
        OK(clReleaseEvent(event));
    }
    OK(clReleaseMemObject(buffer));
    return NULL;
}

static void together(int count, void *(*work)(void *), size_t argument) {
    pthread_t threads[64];
    for (int i = 0; i < count; i++) OK(pthread_create(&threads[i], NULL, work, (void *)argument));
    for (int i = 0; i < count; i++) OK(pthread_join(threads[i], NULL));
}

static void crowd(void) { together(64, upload, 100); }

static pthread_key_t farewell;
static void upload_once(void *unused) { upload((void *)1); }

static void *live_briefly(void *unused) {
    pthread_setspecific(farewell, &farewell);
    return upload((void *)1);
}

// Each thread also calls OpenCL after its thread-local variables are gone.
static void brief_threads(void) {
    pthread_key_create(&farewell, upload_once);
    for (int round = 0; round < 375; round++) together(8, live_briefly, 0);
}

#ifdef SLOW_LINKER
// Whoever asks the dynamic linker for its libraries holds its lock for a good while.
static int dawdle(struct dl_phdr_info *library, size_t size, void *unused) { return usleep(500) + 1; }

int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data) {
    __typeof__(dl_iterate_phdr) *real = dlsym(RTLD_NEXT, "dl_iterate_phdr");
    real(dawdle, NULL);
    return real(visit, data);
}
#endif

// A tracer has seen none of these stacks before, so it keeps asking the dynamic linker about them.
__attribute__((noinline)) static void call_from_depth(size_t bytes) {
    // cppcheck-suppress allocaCalled
    volatile char *room = alloca(bytes + 1);
    *room = 0;
    OK(clFlush(queue));
}

static void *call_or_fork(void *unused) {
    static atomic_int started;
    if (started++) {
        for (size_t i = 0; !is_over; i++) call_from_depth(i % 100000 * 16);
        return NULL;
    }
    int sound = 0;
    for (int status = 0; sound < 50 && status == 0; sound += status == 0) {
        if (fork() == 0) {
            alarm(60);
            _exit(!dlopen("libutil.so.1", RTLD_NOW) || clGetPlatformIDs(0, NULL, &(cl_uint){0}) || clRetainContext(s.context));
        }
        wait(&status);
    }
    is_over = 1;
    printf("children %d\n", sound);
    return NULL;
}

static void forks(void) { together(3, call_or_fork, 0); }

static pid_t child = -1;

static void CL_CALLBACK fork_and_wait(cl_mem buffer, void *unused) {
    child = fork();
    if (child) wait(NULL);
}

// The child returns through a call that its parent is still in.
static void fork_in_callback(void) {
    cl_mem buffer = zeroed(s, CL_MEM_READ_WRITE, 64);
    OK(clSetMemObjectDestructorCallback(buffer, fork_and_wait, NULL));
    OK(clReleaseMemObject(buffer));
    if (child == 0) _exit(0);
    upload((void *)10);
}

// The child has no use for OpenCL, and ends when the input does.
static void daemon_child(void) {
    if (fork() == 0) _exit(close(1) + close(2) + (getchar() != EOF));
}

static void forbid_files(void) { setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}); }

// More than a spool holds before it must grow, however quickly it is drained.
static void long_record(void) {
    static char source[1 << 20];
    memset(source, ' ', sizeof source - 1);
    OK(clReleaseProgram(clCreateProgramWithSource(s.context, 1, &(const char *){source}, NULL, NULL)));
}

static void no_descriptors(void) {
    forbid_files();
    long_record();
    upload((void *)10);
}

// Its own file takes the number that stderr had.
static void reused_stderr(void) {
    close(2);
    int file = open("results", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    no_descriptors();
    printf("file %d has %ld bytes\n", file, (long)lseek(file, 0, SEEK_END));
}

static void *outlive_cancellation(void *unused) {
    pthread_cancel(pthread_self());
    long_record();
    upload((void *)3000);
    pthread_testcancel();
    writes = -1;
    return NULL;
}

// No call of this driver is a cancellation point.
static void cancelled(void) { together(1, outlive_cancellation, 0); }

static void *upload_for_ever(void *unused) { return upload((void *)~(size_t)0); }

static void exit_midway(void) {
    pthread_t thread;
    for (int i = 0; i < 4; i++) pthread_create(&thread, NULL, upload_for_ever, NULL);
    while (writes < 1000) sched_yield();
    puts("leaving");
    exit(0);
}

static void *set_up(void *unused) {
    s = setup();
    queue = in_order(s);
    return upload((void *)10);
}

static void *set_up_and_build(void *unused) {
    set_up(NULL);
    OK(clReleaseKernel(kernel_from(s, "kernel void accumulate(global int *a, int b) { *a += b; }", "accumulate")));
    long_record();
    return upload((void *)3000);
}

// Even the first call is made on the least stack that a thread can have.
static void small_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    OK(pthread_attr_setstacksize(&attributes, 16 << 10));
    OK(pthread_create(&thread, &attributes, set_up_and_build, NULL));
    OK(pthread_join(thread, NULL));
}

static void no_descriptors_at_first_call(void) {
    forbid_files();
    printf("failed %d\n", clGetPlatformIDs(0, NULL, &(cl_uint){0}) != CL_SUCCESS);
}

// It saves its results after it has made more records than a small disk holds.
static void results_come_last(void) {
    static const char results[256 << 10];
    upload((void *)200000);
    printf("saved %zd\n", write(open("results", O_WRONLY | O_CREAT, 0600), results, sizeof results));
}

static void freed_wait_list(void) {
    cl_event *volatile list = calloc(1, sizeof *list);
    free(list);
    // cppcheck-suppress deallocuse
    clEnqueueReadBuffer(queue, zeroed(s, 0, 64), CL_FALSE, 0, 64, malloc(64), 1, list, NULL);
}

static void CL_CALLBACK ignore(cl_program program, void *unused) {}

static void builds(void) {
    cl_program program = clCreateProgramWithSource(s.context, 1, &(const char *){"kernel void bare(void) {}"}, NULL, NULL);
    printf("compiled %d\n", clCompileProgram(program, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    printf("built %d\n", clBuildProgram(program, 0, NULL, "-DX", NULL, NULL));
    printf("built with a callback %d\n", clBuildProgram(program, 0, NULL, NULL, ignore, NULL));
}

static void plain(void) {}

#define ORDEAL(name, needs_set_up) {#name, name, needs_set_up}

static const struct { const char *name; void (*run)(void); int needs_set_up; } ORDEALS[] = {
    ORDEAL(plain, 1), ORDEAL(builds, 1),
    ORDEAL(crowd, 1), ORDEAL(brief_threads, 1), ORDEAL(forks, 1), ORDEAL(fork_in_callback, 1),
    ORDEAL(daemon_child, 1), ORDEAL(no_descriptors, 1), ORDEAL(reused_stderr, 1), ORDEAL(cancelled, 1),
    ORDEAL(exit_midway, 1), ORDEAL(results_come_last, 1), ORDEAL(freed_wait_list, 1), ORDEAL(small_stack, 0),
    ORDEAL(no_descriptors_at_first_call, 0),
};

int main(int argc, char **argv) {
    for (size_t i = 0; i < sizeof ORDEALS / sizeof *ORDEALS; i++) {
        if (!is_variant(argc, argv, ORDEALS[i].name)) continue;
        if (ORDEALS[i].needs_set_up) set_up(NULL);
        ORDEALS[i].run();
        printf("writes %d\n", writes);
        return 0;
    }
    return 1;
}
