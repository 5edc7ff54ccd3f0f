/* The life of a function in three pieces, for VTune. Its entry is neither lowest nor highest. */
#include "testsuite/lib/jit.h"

#include <jitsym/pieces.h>
#include <stdlib.h>

int main(void)
{
    const jitsym_piece pieces[] = {{(void *)0x2000, 4}, {(void *)0x1000, 3}, {(void *)0x3000, 2}};

    require_ok(jitsym_configure("vtune"));
    jitsym_builder *b = jitsym_begin("split");
    jitsym_line(b, 0, "/a.js", 1, 0);
    jitsym_line(b, 4, "/a.js", 2, 0);
    jitsym_line(b, 7, "/b.js", 3, 0);
    require_ok(jitsym_commit_pieces(b, pieces, sizeof pieces / sizeof *pieces));
    require_ok(jitsym_move(pieces[1].code, (void *)0x1800));
    require_ok(jitsym_configure("off"));
    require_ok(jitsym_configure("vtune"));
    require_ok(jitsym_remove(pieces[0].code));
    return EXIT_SUCCESS;
}
