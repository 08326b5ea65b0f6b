// Programs that use the GPU at awkward moments of a process's life.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "work.h"

static const char *chosen = "";

__attribute__((constructor)) static void early(int argc, char **argv) {
  if (argc > 1) chosen = argv[1];
  if (strcmp(chosen, "constructor") == 0) work();
}

__attribute__((destructor)) static void late(void) {
  if (strcmp(chosen, "destructor") == 0) work();
}

static void plain(void) { work(); }
static void constructor(void) {}
static void destructor(void) { start(); }
static void first_use_at_exit(void) { atexit(work); }

// The handler is registered first, so it runs after any that the sanitizer adds on starting.
static void last_use_at_exit(void) {
  atexit(work);
  start();
}

static void exit_as(pid_t child) {
  int status;
  EXPECT(waitpid(child, &status, 0) == child && WIFEXITED(status));
  if (WEXITSTATUS(status) != 0) _exit(WEXITSTATUS(status));
}

static void fork_before_use(void) {
  pid_t child = fork();
  if (child == 0) {
    work();
    exit(0);
  }
  exit_as(child);
  work();
}

static atomic_bool stop;

static void *churn_until_stopped(void *unused) {
  while (!stop) churn(1);
  return NULL;
}

// What a worker process does. None of it may wait for a lock or a thread of the parent's.
static void be_a_child(void) {
  for (int i = 0; i < 100; i++) {
    void *volatile block = malloc(1 << 20);
    free(realloc(block, 2 << 20));
    EXPECT(munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096) == 0);
    EXPECT(close(open("/dev/null", O_RDONLY)) == 0);
  }
  hsa_init(); // only counts, as the runtime is already up
  hsa_shut_down();
}

static void fork_after_use(void) {
  start();
  pthread_t busy;
  pthread_create(&busy, NULL, churn_until_stopped, NULL);
  for (int i = 0; i < 10; i++) {
    pid_t child = fork();
    if (child == 0) {
      be_a_child();
      exit(0);
    }
    exit_as(child);
  }
  stop = 1;
  pthread_join(busy, NULL);
  work();
}

static void fork_after_shut_down(void) {
  work();
  pid_t child = fork();
  if (child == 0) hsa_init(), exit(0);
  exit_as(child);
}

static void spawn_after_use(void) {
  start();
  churn(1);
  pid_t child;
  EXPECT(posix_spawn(&child, "/proc/self/exe", NULL, NULL, (char *[]){"child", "plain", NULL}, environ) == 0);
  exit_as(child);
}

static void exec_after_use(void) {
  start();
  churn(1);
  execl("/proc/self/exe", "again", "plain", NULL);
}

enum { THREADS = 64 };
static pthread_barrier_t barrier;

static void *race_to_start(void *first) {
  pthread_barrier_wait(&barrier);
  CALL(hsa_init);
  if (first) start();
  pthread_barrier_wait(&barrier);
  churn(20);
  if (first) round_trip();
  return NULL;
}

static void many_threads(void) {
  pthread_t threads[THREADS];
  pthread_barrier_init(&barrier, NULL, THREADS);
  for (long i = 0; i < THREADS; i++) EXPECT(pthread_create(&threads[i], NULL, race_to_start, (void *)(long)(i == 0)) == 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  say("worked\n");
}

static void *work_in_thread(void *then_exit) {
  work();
  if (then_exit) exit(0);
  return NULL;
}

static void small_stack(void) {
  pthread_t thread;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 128 << 10);
  EXPECT(pthread_create(&thread, &attributes, work_in_thread, NULL) == 0);
  pthread_join(thread, NULL);
}

static void coroutine(void) {
  static ucontext_t caller, callee;
  start();
  churn(1);
  getcontext(&callee);
  callee.uc_stack = (stack_t){.ss_sp = malloc(1 << 20), .ss_size = 1 << 20};
  callee.uc_link = &caller;
  makecontext(&callee, work, 0);
  swapcontext(&caller, &callee);
  churn(1);
}

static void exit_from_thread(void) {
  start();
  pthread_t thread;
  pthread_create(&thread, NULL, work_in_thread, &thread);
  for (;;) pause();
}

// The process ends when its last thread does.
static void main_thread_exits(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, work_in_thread, NULL);
  pthread_exit(NULL);
}

static void *copy_until_cancelled(void *buffer) {
  for (char source[SIZE];; pthread_testcancel()) hsa_memory_copy(buffer, source, SIZE);
}

static void cancels_threads(void) {
  start();
  for (int i = 0; i < 5; i++) {
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, copy_until_cancelled, allocate());
    usleep(1000 * i);
    pthread_cancel(thread);
    EXPECT(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
  work();
}

// glibc applies this to every thread, by a signal.
static void changes_group(void) {
  start();
  churn(1);
  EXPECT(setgid(getgid()) == 0);
  work();
}

// As a daemon does, once it has no more use for the GPU.
static void closes_descriptors(void) {
  closefrom(3);
  work();
  for (int fd = 3; fd < 1024; fd++) close(fd);
  EXPECT(dup2(0, 500) == 500 && close_range(3, ~0u, 0) == 0 && fcntl(500, F_GETFD) < 0);
  EXPECT(dup2(0, 500) == 500);
  closefrom(3);
  EXPECT(fcntl(500, F_GETFD) < 0);
  usleep(50000);
}

// A report must not go to the program's files, when they take the numbers of descriptors it closed.
static void reuses_descriptors(void) {
  start();
  void *buffer = allocate();
  char source[2 * SIZE];
  closefrom(3);
  int own = open("own", O_CREAT | O_WRONLY, 0600);
  for (int i = 0; i < 200; i++) dup(own);
  if (getenv("GUEST_BUG")) hsa_memory_copy(buffer, source, SIZE + 1);
  _exit(0);
}

static void never_uses_the_gpu(void) { printf("%d thread\n", count_threads()); }

// Takes away something that the sanitizer's Go runtime cannot do without.
static void breaks_the_sanitizer(void) {
  start();
  for (int fd = 3; fd < 64; fd++) {
    char path[32], target[32] = "";
    sprintf(path, "/proc/self/fd/%d", fd);
    if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "eventpoll")) syscall(SYS_close, fd);
  }
  for (;;) churn(1);
}

static void double_free(void) {
  start();
  void *buffer = allocate();
  hsa_amd_memory_pool_free(buffer);
  hsa_amd_memory_pool_free(buffer); // @second-free
}

MAIN(CASE(plain), CASE(constructor), CASE(destructor), CASE(first_use_at_exit), CASE(last_use_at_exit),
     CASE(fork_before_use), CASE(fork_after_use), CASE(fork_after_shut_down), CASE(spawn_after_use),
     CASE(exec_after_use), CASE(many_threads), CASE(small_stack), CASE(coroutine), CASE(exit_from_thread),
     CASE(main_thread_exits), CASE(cancels_threads), CASE(changes_group), CASE(closes_descriptors), CASE(reuses_descriptors),
     CASE(never_uses_the_gpu), CASE(breaks_the_sanitizer), CASE(double_free))
