/* The shortest job there is, for timing start-up. start_mpi.c is its twin. */
#include <plait/plait.h>

#include <stdio.h>
#include <stdlib.h>

int main(void)
{
    plait_world *world;

    if (plait_init(NULL, &world) != PLAIT_OK ||
        plait_barrier(plait_world_group(world), NULL) != PLAIT_OK ||
        plait_finalize(world, NULL) != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error());
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
