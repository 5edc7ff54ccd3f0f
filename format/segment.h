/* The one segment of an ELF file that holds only variables. */
#ifndef JSYM_SEGMENT_H
#define JSYM_SEGMENT_H

#include <elf.h>
#include <stddef.h>
#include <stdint.h>

/* LLDB finds a variable only in a section or segment, and takes an address to be in whatever it has
 * loaded nearest below. A data section between two functions would so hide the rest of the symfile
 * that they share. But LLDB loads a segment in place of its sections, and this one starts below all
 * else. GDB goes by sections alone. */
static __attribute__((unused)) const Elf64_Phdr jsym_all_memory = {
    .p_type = PT_LOAD, .p_flags = PF_R | PF_W, .p_vaddr = 1, .p_paddr = 1, .p_memsz = INT64_MAX};

static inline void jsym_point_to_segment(Elf64_Ehdr *header, size_t offset)
{
    header->e_phoff = offset;
    header->e_phentsize = sizeof jsym_all_memory;
    header->e_phnum = 1;
}

#endif
