/* Uses hsasan.h in a program that has nothing to do with a GPU. */
#include <hsasan.h>
#include <stdio.h>

int main(void)
{
    static char pool[64];
    hsasan_pool_create(pool, sizeof pool);
    hsasan_pool_alloc(pool, 8);
    hsasan_pool_free(pool);
    hsasan_pool_destroy(pool);
    return puts("finished") < 0;
}
