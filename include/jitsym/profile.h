/* Call counts and time samples, which the gprof, pprof and folded outputs turn into profiles. The
 * rules at the top of <jitsym.h> hold here too.
 *
 *     jitsym_start_arcs(0);                               once
 *     jitsym_count_arc(return_address - 1, callee);       from each generated prologue
 *
 * While an output is on, each count goes to the function that was there at the time, so a profile
 * stays right when addresses are reused. Reset both if you turn one on late, or again. A forked
 * child starts from zero. Calls other than jitsym_count_arc return JITSYM_ERROR_IN_CALLBACK from a
 * callback.
 */
#ifndef JITSYM_PROFILE_H
#define JITSYM_PROFILE_H

#include <jitsym.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The call graph ------------------------------------------------------------------------------- */

#define JITSYM_MAX_ARCS 16777216 /* JITSYM_ERROR_OUT_OF_RANGE */

/* Makes the process's table, with room for `capacity` different arcs, or for 65536 if that is 0.
 * The table never grows and is never freed, and its pages cost memory only once they are used.
 * A later call does nothing, and returns JITSYM_ERROR_TABLE_EXISTS if it asks for more room. */
JITSYM_API jitsym_status jitsym_start_arcs(size_t capacity);

/* Counts one call from the function that holds `caller_pc` to the one that holds `callee_pc`.
 * Neither is read. A return address does for `caller_pc`, but one less is sure to be in the right
 * function and on the right line.
 *
 * It follows the C calling convention, never allocates, locks or makes a system call, and keeps
 * errno. It is async-signal-safe, and no count is lost between threads. A new arc that finds the
 * table full, or not yet made, adds to `calls_dropped` instead. A freed function's arcs occupy the
 * table until a reset. */
JITSYM_API void jitsym_count_arc(const void *caller_pc, const void *callee_pc);

/* The library owns an arc, which is valid until the visitor returns. Later releases may add fields
 * at its end. */
typedef struct jitsym_arc {
    const void *caller_pc;
    const void *callee_pc;
    uint64_t count;
} jitsym_arc;

typedef void jitsym_arc_visitor(void *context, const jitsym_arc *arc);

/* Visits each arc once, in no set order, while other threads may go on counting. The visitor is a
 * callback in the sense of <jitsym/listener.h>. */
JITSYM_API jitsym_status jitsym_for_each_arc(jitsym_arc_visitor *visit, void *context);

/* Forgets every arc and drop, in the outputs too, and makes the table's room free again. Other
 * threads may go on counting. A count that is under way falls before or after the reset; one that
 * lasts through two resets may spoil the counts of other arcs until the next. */
JITSYM_API jitsym_status jitsym_reset_arcs(void);

/* Sampling ------------------------------------------------------------------------------------- */

#define JITSYM_MAX_SAMPLE_RATE 10000   /* JITSYM_ERROR_OUT_OF_RANGE */
#define JITSYM_MAX_SAMPLED_FRAMES 1024 /* a deeper stack loses its outer frames */

/* Notes where the process is, `rate` times in each second of processor time, or 100 if that is 0.
 * If the sampler is running, this changes its rate. The gprof, pprof and folded outputs start it
 * too. While one of the last two is on, a sample is the whole stack, as jitsym_backtrace finds it.
 *
 * It handles SIGPROF, with SA_RESTART and SA_ONSTACK. If that signal has a handler of yours, or
 * ITIMER_PROF is set, it touches nothing and returns JITSYM_ERROR_SIGPROF_IN_USE. Stop it before
 * you take the signal over, and, on Linux before 6.4, before an exec with no fork.
 *
 * - The kernel delivers at most one sample in each tick, often 4 ms, so at higher rates a sample
 *   counts several times. A strictly periodic loop can fall into step with the tick.
 * - Stacks take at most 16 MB, or twice that after a reset: about 500,000 frames that differ in
 *   their callers. After that, or while eight other samples are under way, a stack is dropped, and
 *   jitsym says so. Each file is built in memory before it is written.
 * - A sample needs about 1.5 KiB more stack than an empty signal handler, and can make poll or
 *   nanosleep fail with EINTR.
 * - Before Linux 6.4, a forked child's samples favour its main thread. The sampler's code for
 *   those kernels is tested only by faking the version. */
JITSYM_API jitsym_status jitsym_start_sampling(unsigned rate);

/* Stops the sampler, whoever started it, and gives SIGPROF back. The samples stay. */
JITSYM_API jitsym_status jitsym_stop_sampling(void);

/* Forgets the samples, as jitsym_reset_arcs does the arcs. */
JITSYM_API jitsym_status jitsym_reset_samples(void);

/* Results -------------------------------------------------------------------------------------- */

/* Has the gprof, pprof and folded outputs, if they are on, write all that has been counted. They
 * also do so at exit and when they are turned off, each time in place of their earlier files.
 * If only one of gprof's two files can be replaced, both are removed, as the pair would mislead.
 *
 * In a forked child, this also starts the files of the perf-map, jitdump and oprofile outputs, as
 * the child's first new function or its exit would. A child's files list inherited functions too,
 * except those of the "dump" output.
 *
 * folded  Each line is a stack from its root, with ";" between the frames, and then its number of
 *         samples. [libc.so.6] is native code with no symbol, and [unknown] is other unregistered
 *         code. [truncated] begins a stack that does not reach its root, and [dropped] counts the
 *         samples for which there was no room. In a name, ";" and the space of "trace 12" are
 *         escaped.
 * pprof   pprof-PID.pb has the same stacks, with lines. pprof-PID.txt lists each function's start,
 *         end and name: "7f282cc3410d 7f282cc341b4 fib".
 * gprof   It has no stacks, and counts inlined code toward its caller. It has no lines, because its
 *         addresses are made up, to separate functions that reused memory.
 *
 * If a second copy of jitsym in the process, or the program after an exec, also writes profiles,
 * the later ones are numbered, as in gmon-PID-2.out. */
JITSYM_API jitsym_status jitsym_write_profiles(void);

/* Since the latest reset. Later releases may add fields at the end. */
typedef struct jitsym_profile_totals {
    size_t struct_size;     /* set it to sizeof(jitsym_profile_totals) */
    uint64_t arcs;          /* different arcs in the table */
    uint64_t calls;         /* the sum of their counts */
    uint64_t calls_dropped; /* for lack of room */
    /* Of `calls`, those left out of the latest profile written, since one end of their arc was in
     * no registered function and no loaded object. */
    uint64_t calls_skipped;
    uint64_t nanoseconds_sampled;
    uint64_t nanoseconds_dropped; /* the table of samples holds 262144 different addresses */
    /* Of the time sampled while pprof or folded was on: where the stack does not reach its root,
     * and where there was no room for it. */
    uint64_t nanoseconds_truncated;
    uint64_t nanoseconds_without_stack;
} jitsym_profile_totals;

/* Fills in the structure. Fields that this release does not know become 0. */
JITSYM_API jitsym_status jitsym_get_profile_totals(jitsym_profile_totals *totals);

#ifdef __cplusplus
}
#endif

#endif
