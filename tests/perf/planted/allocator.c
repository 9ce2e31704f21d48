/* An allocator to preload, which clears every block as hardened ones do. */
#include <malloc.h>
#include <string.h>

void __libc_free(void *);

void free(void *block) {
    for (int pass = 0; block && pass < 8; pass++) explicit_bzero(block, malloc_usable_size(block));
    __libc_free(block);
}
