// How precheck reads device memory. Each work-item, in workgroups of 256, moves 16 bytes.
typedef unsigned Unit __attribute__((ext_vector_type(4)));

extern "C" __attribute__((global)) void hsasan_copy(Unit *to, const Unit *from)
{
    unsigned i = __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x();
    to[i] = from[i];
}
