"""Where the reader is. `make install` replaces this file."""

import os

READER = os.path.normpath(os.path.join(__file__, "../../../build/jitsym-reader.so"))
