// Shares a stack of matrices among work-items: on a GPU an element each, on a CPU a patch.

typedef struct {
    int2 size;   // the rows and columns of a matrix
    int2 patch;  // and of what one work-item takes
} Patches;

// This work-item's rows, from .x up to .y, and its columns, from .z up to .w.
INLINE int4 own_patch(Patches patches, int *matrix) {
    const int2 counts = (patches.size - 1) / patches.patch + 1;
    *matrix = get_global_id(0);
    const int column = peel(matrix, counts.y), row = peel(matrix, counts.x);
    const int2 first = (int2)(row, column) * patches.patch;
    return (int4)(first, first + min(patches.patch, patches.size - first)).xzyw;
}

#define EACH(i, range) for (int i = (range).x; i < (range).y; i++)
