/* Capstone, in a version that aarch64.c is known to read rightly. The build probes this file. */
#ifndef JSYM_INFER_CAPSTONE_H
#define JSYM_INFER_CAPSTONE_H

#include <capstone/capstone.h>

#if CS_API_MAJOR < 4 || CS_API_MAJOR > 5
#error "libjitsym-infer needs Capstone 4 or 5: other versions describe AArch64 operands differently"
#endif

#endif
