typedef float f32;
typedef int i32;
typedef unsigned u32;
