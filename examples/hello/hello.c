#include <plait/plait.h>
#include <stdio.h>

int main(void)
{
    plait_world *world;
    if (plait_init("errors=fatal", &world) != PLAIT_OK) {
        fprintf(stderr, "%s\n", plait_last_error());
        return 1;
    }
    plait_group *everyone = plait_world_group(world);

    /* Lay the ranks out in rows of two, and join the group of this rank's column. */
    plait_mesh *mesh;
    plait_group *column;
    plait_mesh_create(everyone, "y=*,x=2", &mesh);
    plait_mesh_group(mesh, "y", &column);

    int rank = plait_rank(everyone), sum;
    plait_allreduce(column, &rank, &sum, 1, PLAIT_INT32, PLAIT_SUM, NULL);
    printf("rank %d: the ranks in my column add up to %d\n", rank, sum);

    return plait_finalize(world, NULL);
}
