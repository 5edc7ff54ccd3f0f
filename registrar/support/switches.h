/* What is compiled in. Define any of these as 0 or 1; JITSYM_MINIMAL changes the defaults.
 * packaging/switches.txt says which files each one takes out of the amalgamation.
 *
 * Asking for an output that was left out logs a message once, and jitsym_configure returns
 * JITSYM_ERROR_OUTPUT_FAILED. A program that uses a call which was left out does not link. */
#ifndef JSYM_SWITCHES_H
#define JSYM_SWITCHES_H

/* This holds if it is defined as 1, or as nothing. */
#if defined JITSYM_MINIMAL && 0 - JITSYM_MINIMAL - 1 != -1
#define JSYM_WITH_EXTRAS 0
#else
#define JSYM_WITH_EXTRAS 1
#endif

/* The outputs. */
#ifndef JITSYM_WITH_GDB
#define JITSYM_WITH_GDB 1
#endif
#ifndef JITSYM_WITH_GDB_READER
#define JITSYM_WITH_GDB_READER 1
#endif
#ifndef JITSYM_WITH_LLDB
#define JITSYM_WITH_LLDB 1
#endif
#ifndef JITSYM_WITH_PERF_MAP
#define JITSYM_WITH_PERF_MAP JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_JITDUMP
#define JITSYM_WITH_JITDUMP JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_VTUNE
#define JITSYM_WITH_VTUNE JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_OPROFILE
#define JITSYM_WITH_OPROFILE JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_PPROF
#define JITSYM_WITH_PPROF JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_FOLDED
#define JITSYM_WITH_FOLDED JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_GPROF
#define JITSYM_WITH_GPROF JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_SYMBOL_TABLE
#define JITSYM_WITH_SYMBOL_TABLE JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_DUMP
#define JITSYM_WITH_DUMP JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_STATS
#define JITSYM_WITH_STATS JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_UNWIND
#define JITSYM_WITH_UNWIND JSYM_WITH_EXTRAS
#endif

/* The calls of the headers with these names. TRACE also covers computed locations. */
#ifndef JITSYM_WITH_PATCH
#define JITSYM_WITH_PATCH JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_TRACE
#define JITSYM_WITH_TRACE JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_PROFILE
#define JITSYM_WITH_PROFILE JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_LOOKUP
#define JITSYM_WITH_LOOKUP JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_BACKTRACE
#define JITSYM_WITH_BACKTRACE JSYM_WITH_EXTRAS
#endif
#ifndef JITSYM_WITH_SOURCE
#define JITSYM_WITH_SOURCE JSYM_WITH_EXTRAS
#endif

/* Without this, each supplement is a file of its own, and thousands make GDB slow. */
#ifndef JITSYM_WITH_BATCHES
#define JITSYM_WITH_BATCHES JSYM_WITH_EXTRAS
#endif

/* The call of <jitsym/eh_frame.h>. */
#ifndef JITSYM_WITH_EH_FRAME
#define JITSYM_WITH_EH_FRAME JSYM_WITH_EXTRAS
#endif

#endif
