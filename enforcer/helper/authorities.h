/* The host's bundle of certificate authorities. */
#pragma once

/* Where distributions keep it. NULL ends the list. */
extern const char *const authority_bundles[];

/* The text of the first that can be read, or an empty one, on the heap. */
char *authorities_read(void);
