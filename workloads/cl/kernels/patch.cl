// Shares a stack of matrices among work-items: on a GPU an element each, on a CPU a patch.

typedef struct {
    int2 size;   // the rows and columns of a matrix
    int2 patch;  // and of what one work-item takes
} Patches;

// Each range is from .x up to .y.
struct Patch {
    int matrix;
    int2 rows, columns;
};

INLINE struct Patch own_patch(Patches patches) {
    const int2 counts = (patches.size - 1) / patches.patch + 1;
    int matrix = get_global_id(0);
    const int column = peel(&matrix, counts.y), row = peel(&matrix, counts.x);
    const int2 first = (int2)(row, column) * patches.patch;
    const int2 end = first + min(patches.patch, patches.size - first);
    const struct Patch patch = {matrix, (int2)(first.x, end.x), (int2)(first.y, end.y)};
    return patch;
}

#define EACH(i, range) for (int i = (range).x; i < (range).y; i++)
