/* A shared library's functions and their compiler's rules, as libdwarf reads them. */
#ifndef BENCH_INFER_CORPUS_H
#define BENCH_INFER_CORPUS_H

#include "registrar/infer/state.h"
#include "testsuite/unit/support/libdwarf_versions.h"

struct corpus {
    const struct jsym_machine *machine;
    uint8_t *image;
    size_t image_size;
    Dwarf_Debug dwarf;
    Dwarf_Cie *cies;
    Dwarf_Fde *fdes;
    Dwarf_Signed cie_count, count;
    int file;
};

void open_corpus(struct corpus *corpus, const char *path);
void close_corpus(struct corpus *corpus);

/* The bytes that entry `number` of .eh_frame covers, at their address in the file. */
struct jsym_code corpus_code(const struct corpus *corpus, size_t number);

/* The compiler's rules at `address`. False if one of them is an expression, or ends the stack. */
bool corpus_row(const struct corpus *corpus, size_t number, uint64_t address, struct jsym_row *row);

/* The next address after `address` at which those rules may change. */
uint64_t corpus_row_end(const struct corpus *corpus, size_t number, uint64_t address);

#endif
