/* The files that a process has left behind. */
#ifndef FAULTS_LEFTOVERS_H
#define FAULTS_LEFTOVERS_H

#include <stdbool.h>
#include <stddef.h>

struct leftovers {
    size_t items;     /* whole files, and the functions in those that grow */
    size_t torn;      /* files that end in a partial record */
    size_t temporary; /* drafts */
    size_t texts;     /* of sources, and their subfolders */
    bool has_text_folder;
};

/* Requires each file to be well formed, and empties the folder. */
struct leftovers collect_leftovers(const char *folder);

#endif
