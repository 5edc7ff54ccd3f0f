/* An interpreted method moves its return address down, to make room for its arguments and locals.
 * So the CFA is not the caller's stack pointer, which a compiled caller needs to find its own
 * frame. jitsym's rules cannot say that. DWARF's can, so debuggers get an ELF file of our own. */
#include "agents/jvmti/interpreter.h"

#include "format/dwarf.h"

#include <elf.h>
#include <jitsym/group.h>

#ifdef __x86_64__

enum { WORD = 8, MINUS_ONE_WORD = 0x78 /* as a signed LEB128 */ };
enum { TEXT = 1, FRAMES, SYMBOLS, STRINGS, SECTION_COUNT };

struct frames {
    struct {
        uint32_t length, id;
        uint8_t version, augmentation, code_factor, data_factor, return_column;
        uint8_t rules[11];
    } cie;
    struct {
        uint32_t length, cie;
        uint64_t start, size;
    } fde;
};

struct strings {
    char none[1], text[sizeof ".text"], frames[sizeof ".debug_frame"], symbols[sizeof ".symtab"],
        strings[sizeof ".strtab"], name[sizeof INTERPRETER_NAME];
};

struct file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[SECTION_COUNT];
    Elf64_Sym symbols[2];
    struct frames frames;
    struct strings strings;
};

static const struct file pattern = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_REL,
               .e_machine = EM_X86_64,
               .e_version = EV_CURRENT,
               .e_shoff = offsetof(struct file, sections),
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = SECTION_COUNT,
               .e_shstrndx = STRINGS},
#define CONTENTS(part)                                                                   \
    .sh_name = offsetof(struct strings, part), .sh_offset = offsetof(struct file, part), \
    .sh_size = sizeof pattern.part
    .sections = {[TEXT] = {.sh_name = offsetof(struct strings, text),
                           .sh_type = SHT_NOBITS,
                           .sh_flags = SHF_ALLOC | SHF_EXECINSTR},
                 [FRAMES] = {CONTENTS(frames), .sh_type = SHT_PROGBITS},
                 [SYMBOLS] = {CONTENTS(symbols), .sh_type = SHT_SYMTAB, .sh_link = STRINGS,
                              .sh_info = 1, .sh_entsize = sizeof(Elf64_Sym)},
                 [STRINGS] = {CONTENTS(strings), .sh_type = SHT_STRTAB}},
    .symbols = {[1] = {.st_name = offsetof(struct strings, name),
                       .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                       .st_shndx = TEXT}},
    .frames = {.cie = {.length = sizeof pattern.frames.cie - sizeof(uint32_t),
                       .id = UINT32_MAX,
                       .version = 1,
                       .code_factor = 1,
                       .data_factor = MINUS_ONE_WORD,
                       .return_column = JITSYM_X86_64_RETURN_ADDRESS,
                       .rules = {DW_CFA_def_cfa, JITSYM_X86_64_RBP, 2 * WORD,
                                 DW_CFA_offset | JITSYM_X86_64_RETURN_ADDRESS, 1,
                                 DW_CFA_offset | JITSYM_X86_64_RBP, 2,
                                 DW_CFA_offset | JITSYM_X86_64_RSP, 3}},
               .fde = {.length = sizeof pattern.frames.fde - sizeof(uint32_t)}},
    .strings = {"", ".text", ".debug_frame", ".symtab", ".strtab", INTERPRETER_NAME},
};

jitsym_status commit_interpreter(jitsym_builder *b, const void *code, size_t size)
{
    struct file file = pattern;
    jitsym_group group = {.struct_size = sizeof group,
                          .members = &(jitsym_group_member){b, code, size},
                          .member_count = 1,
                          .object = &file,
                          .object_size = sizeof file,
                          .flags = JITSYM_SHOW_OBJECT};

    file.sections[TEXT].sh_addr = file.frames.fde.start = (uintptr_t)code;
    file.sections[TEXT].sh_size = file.frames.fde.size = file.symbols[1].st_size = size;
    return jitsym_commit_group(&group, NULL);
}

#else

jitsym_status commit_interpreter(jitsym_builder *b, const void *code, size_t size)
{
    return jitsym_commit(b, code, size);
}

#endif
