/* The table of who is where. */
#include "mesh/mesh.h"

#include <errno.h>
#include <string.h>

struct widths {
    int dim[GRID_MAX_DIMS];
    int rank;
};

static int column_width(const char *heading, int largest)
{
    int digits = snprintf(NULL, 0, "%d", largest);
    int letters = (int)strlen(heading);
    return digits > letters ? digits : letters;
}

static struct widths measure(const plait_mesh *mesh)
{
    const struct grid *grid = &mesh->shape.layout.top;
    struct widths widths = {0};
    for (int d = 0; d < grid->dims; d++)
        widths.dim[d] = column_width(mesh->shape.name[d], grid->size[d] - 1);
    for (int i = 0, size = grid_size(grid); i < size; i++) {
        int width = column_width("rank", mesh_world_rank(mesh, i));
        widths.rank = width > widths.rank ? width : widths.rank;
    }
    return widths;
}

static bool print_heading(const plait_mesh *mesh, const struct widths *widths, FILE *stream)
{
    for (int d = 0; d < plait_mesh_dims(mesh); d++)
        if (fprintf(stream, "%*s  ", widths->dim[d], mesh->shape.name[d]) < 0)
            return false;
    return fprintf(stream, "%*s  host\n", widths->rank, "rank") >= 0;
}

static bool print_member(const plait_mesh *mesh, int index, const struct widths *widths,
                         FILE *stream)
{
    int coordinates[GRID_MAX_DIMS];
    grid_coordinates(&mesh->shape.layout.top, index, coordinates);
    for (int d = 0; d < plait_mesh_dims(mesh); d++)
        if (fprintf(stream, "%*d  ", widths->dim[d], coordinates[d]) < 0)
            return false;
    const char *host = plait_group_host(mesh->parent, plait_mesh_parent_rank(mesh, index));
    return fprintf(stream, "%*d  %s\n", widths->rank, mesh_world_rank(mesh, index), host) >= 0;
}

plait_status plait_mesh_print(const plait_mesh *mesh, FILE *stream)
{
    if (!mesh || !stream)
        return mesh_fail_null(mesh, __func__, "the stream");
    struct widths widths = measure(mesh);
    bool written = print_heading(mesh, &widths, stream);
    for (int i = 0, size = plait_mesh_size(mesh); i < size && written; i++)
        written = print_member(mesh, i, &widths, stream);
    if (written && fflush(stream) == 0)
        return PLAIT_OK;
    struct problem problem;
    problem_describe(&problem, "%s", strerror(errno));
    return mesh_fail(mesh, PLAIT_ERR_SYSTEM, &problem, "print");
}
