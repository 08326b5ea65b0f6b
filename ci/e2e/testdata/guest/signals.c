// Programs with their own ideas about signals, which Go's runtime also wants.
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "work.h"

static volatile sig_atomic_t received;

static void count(int number) { received++; }

static void handle(int number, void (*handler)(int), int flags) {
  EXPECT(sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
}

static void set_timer(int which, int microseconds) {
  struct timeval period = {.tv_usec = microseconds};
  EXPECT(setitimer(which, &(struct itimerval){period, period}, NULL) == 0);
}

// Works until the timer's signal has arrived often enough to have hit the sanitizer's own code.
static void work_under_timer(int which, int wanted) {
  set_timer(which, 200);
  while (received < wanted) churn(1);
  set_timer(which, 0);
  work();
}

static void profiler_installed_first(void) {
  handle(SIGPROF, count, SA_RESTART);
  start();
  work_under_timer(ITIMER_PROF, 25);
}

static void profiler_installed_later(void) {
  start();
  handle(SIGPROF, count, SA_RESTART);
  work_under_timer(ITIMER_PROF, 25);
}

static void alarm_by_signal_function(void) {
  start();
  signal(SIGALRM, count);
  work_under_timer(ITIMER_REAL, 300);
}

static void use_much_stack(int number) {
  volatile char frame[200 << 10];
  for (size_t i = sizeof frame; i > 0; i -= 1024) frame[i - 1] = 1;
  received++;
}

static void handler_needs_much_stack(void) {
  start();
  handle(SIGALRM, use_much_stack, SA_RESTART);
  work_under_timer(ITIMER_REAL, 300);
}

// Go's runtime has uses of its own for these.
static void handles_what_go_wants(void) {
  const int numbers[] = {SIGURG, SIGPIPE, SIGBUS, SIGFPE};
  for (int i = 0; i < 4; i++) handle(numbers[i], count, 0);
  start();
  churn(200);
  EXPECT(received == 0);
  for (int i = 0; i < 4; i++) raise(numbers[i]);
  EXPECT(received == 4);
  work();
}

static void sees_its_own_settings(void) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR1);
  sigaddset(&mask, SIGTERM);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  signal(SIGPIPE, SIG_IGN);
  handle(SIGUSR2, count, 0);
  start();
  churn(1);

  struct sigaction action;
  sigaction(SIGUSR2, NULL, &action);
  EXPECT(action.sa_handler == count && !(action.sa_flags & SA_ONSTACK));
  EXPECT(signal(SIGPIPE, SIG_IGN) == SIG_IGN);
  EXPECT(signal(SIGSEGV, SIG_DFL) == SIG_DFL);
  sigprocmask(SIG_SETMASK, NULL, &mask);
  for (int number = 1; number < 32; number++) EXPECT(sigismember(&mask, number) == (number == SIGUSR1 || number == SIGTERM));
  work();
}

// The signal is blocked after the sanitizer's threads exist, and none of them may take it.
// The runtime's own threads could, so it is shut down meanwhile.
static void waits_for_a_signal(void) {
  start();
  churn(1);
  CALL(hsa_shut_down);
  const int numbers[] = {SIGTERM, SIGINT, SIGCHLD, SIGPROF, SIGURG, SIGRTMIN, SIGQUIT};
  sigset_t set;
  sigemptyset(&set);
  for (int i = 0; i < 7; i++) sigaddset(&set, numbers[i]);
  pthread_sigmask(SIG_BLOCK, &set, NULL);
  start();
  for (int i = 0; i < 20; i++) {
    int sent = numbers[i % 7], taken;
    kill(getpid(), sent);
    churn(10);
    EXPECT(sigwait(&set, &taken) == 0 && taken == sent);
  }
  work();
}

static void sleeps_uninterrupted(void) {
  start();
  for (int i = 0; i < 50; i++) {
    churn(10);
    EXPECT(nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL) == 0);
  }
  work();
}

static char *guarded;
static stack_t alternate;
static sigjmp_buf recovery;

static void unprotect(int number, siginfo_t *info, void *context) {
  EXPECT(info->si_addr == guarded);
  mprotect(guarded, 4096, PROT_READ | PROT_WRITE);
  received++;
}

static void catch_faults(void) {
  EXPECT(sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, NULL) == 0);
}

// As a garbage collector's write barrier does.
static void fault_and_resume(void) {
  guarded = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  *(volatile char *)guarded = 1;
  EXPECT(received == 1);
  work();
}

static void fault_handler_installed_first(void) {
  catch_faults();
  start();
  fault_and_resume();
}

static void fault_handler_installed_later(void) {
  start();
  catch_faults();
  fault_and_resume();
}

static void leave_alternate_stack(int number) {
  char here;
  EXPECT((size_t)(&here - (char *)alternate.ss_sp) < alternate.ss_size);
  siglongjmp(recovery, 1);
}

static int recurse(volatile char *previous) {
  volatile char frame[4096];
  frame[0] = *previous;
  return recurse(frame) + frame[0];
}

// It has room for the kernel's frame and a page more, above a page that faults.
static void use_small_alternate_stack(void) {
  alternate.ss_size = sysconf(_SC_MINSIGSTKSZ) + 4096;
  char *memory = mmap(NULL, 4096 + alternate.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(memory, 4096, PROT_NONE);
  alternate.ss_sp = memory + 4096;
  EXPECT(sigaltstack(&alternate, NULL) == 0);
}

static void survive_stack_overflow(void) {
  use_small_alternate_stack();
  handle(SIGSEGV, leave_alternate_stack, SA_ONSTACK);
  setrlimit(RLIMIT_STACK, &(struct rlimit){2 << 20, 2 << 20});
  start();
  churn(1);
  if (sigsetjmp(recovery, 1) == 0) recurse("");
  work();
}

static void alternate_stack_set_first(void) { survive_stack_overflow(); }

static void alternate_stack_set_later(void) {
  start();
  churn(1);
  survive_stack_overflow();
}

static void touches_freed_memory(void) {
  use_small_alternate_stack();
  handle(SIGSEGV, leave_alternate_stack, SA_ONSTACK);
  start();
  volatile char *buffer = allocate();
  hsa_amd_memory_pool_free((void *)buffer);
  if (sigsetjmp(recovery, 1) == 0) *buffer = 1; // @touch
}

static void leave(int number) { exit(0); }

// An empty copy takes none of the runtime's locks, so without the sanitizer this is safe.
static void exit_from_handler(void) {
  work();
  start();
  handle(SIGALRM, leave, 0);
  ualarm(20000, 0);
  for (void *buffer = allocate();;) hsa_memory_copy(buffer, buffer, 0);
}

static void die_by_default(int number) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  start();
  churn(1);
  int ends[2];
  if (number == SIGSEGV) *(volatile char *)8 = 1;
  else if (number == SIGABRT) abort();
  else if (number == SIGPIPE && pipe(ends) == 0 && close(ends[0]) == 0) write(ends[1], "", 1);
  else kill(getpid(), number);
  sleep(60);
}

static void dies_of_segv(void) { die_by_default(SIGSEGV); }
static void dies_of_abort(void) { die_by_default(SIGABRT); }
static void dies_of_pipe(void) { die_by_default(SIGPIPE); }
static void dies_of_term(void) { die_by_default(SIGTERM); }
static void dies_of_quit(void) { signal(SIGQUIT, SIG_DFL), die_by_default(SIGQUIT); }

MAIN(CASE(profiler_installed_first), CASE(profiler_installed_later), CASE(alarm_by_signal_function),
     CASE(handler_needs_much_stack), CASE(handles_what_go_wants), CASE(sees_its_own_settings),
     CASE(waits_for_a_signal), CASE(sleeps_uninterrupted), CASE(fault_handler_installed_first),
     CASE(fault_handler_installed_later), CASE(alternate_stack_set_first), CASE(alternate_stack_set_later),
     CASE(touches_freed_memory), CASE(exit_from_handler), CASE(dies_of_segv), CASE(dies_of_abort), CASE(dies_of_pipe), CASE(dies_of_term),
     CASE(dies_of_quit))
