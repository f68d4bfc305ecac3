// Measures how much of a process's CPU time passes under a mutex or Python's GIL. hot_paths.py
// loads it with LD_PRELOAD.
//
// Each thread is interrupted after equal amounts of its own CPU time, and notes what it holds. So
// the result does not depend on what else the machine is doing, and a lock costs no clock reading.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))
#define NEXT(function)                          \
  static __typeof__(function)* _Atomic next;    \
  if (!next) next = dlsym(RTLD_NEXT, #function)

// The samples with nothing held, with a mutex, and with the GIL.
atomic_long samples[3];

static int (*_Atomic holds_gil)(void);
PER_THREAD volatile int mutexes;
PER_THREAD int has_timer;

static void Sample(int signal) { ++samples[holds_gil() ? 2 : mutexes > 0]; }

void StartSampling(int (*gil_check)(void)) {
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = Sample, .sa_flags = SA_RESTART}, NULL);
  holds_gil = gil_check;
}

// Every thread that works takes a mutex first. The kernel rounds the interval up to its tick.
static void StartTimer(void) {
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
  event._sigev_un._tid = gettid();
  timer_t timer;
  has_timer = timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0;
  if (has_timer) timer_settime(timer, 0, &(struct itimerspec){{0, 1000}, {0, 1000}}, NULL);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) {
  NEXT(pthread_mutex_lock);
  if (holds_gil && !has_timer) StartTimer();
  const int error = next(mutex);
  mutexes += !error;
  return error;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) {
  NEXT(pthread_mutex_unlock);
  mutexes -= mutexes > 0;
  return next(mutex);
}

// The core waits on its condition variables through this, which lets go of the mutex meanwhile.
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* deadline) {
  NEXT(pthread_cond_clockwait);
  --mutexes;
  const int error = next(condition, mutex, clock, deadline);
  ++mutexes;
  return error;
}
