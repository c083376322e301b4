// For kernels in which a work-group does a whole job, in stages. On a CPU it is one work-item.

// The work-items take turns at each `i` below `count`.
#define SHARE(i, count) for (int i = get_local_id(0); i < (count); i += get_local_size(0))
