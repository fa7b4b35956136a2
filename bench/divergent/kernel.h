// The definitions that let one kernel compile for an AMD GPU and, as a function of one lane, for
// the CPU. Every kernel has 64 lanes, and reads `in` and writes `out`, which do not overlap.
typedef unsigned int uint;
typedef unsigned char uchar;
#define PARAMETERS uint *__restrict out, const uint *__restrict in, uint n
#ifdef __HIP__
#define DEVICE static inline __attribute__((device, always_inline))
#define SHARED __attribute__((shared))
#define KERNEL(name) \
  extern "C" __attribute__((global, amdgpu_flat_work_group_size(1, 64))) void name(PARAMETERS)
DEVICE uint get_lane() { return __builtin_amdgcn_workitem_id_x(); }
DEVICE float reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
DEVICE float square_root(float x) { return __builtin_amdgcn_sqrtf(x); }
DEVICE float binary_log(float x) { return __builtin_amdgcn_logf(x); }
DEVICE void barrier() {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
#else
#define DEVICE static inline
#define KERNEL(name) extern "C" void name(PARAMETERS)
extern "C" { uint current_lane; }
DEVICE uint get_lane() { return current_lane; }
DEVICE float reciprocal(float x) { return 1 / x; }
DEVICE float square_root(float x) { return __builtin_sqrtf(x); }
DEVICE float binary_log(float x) { return __builtin_log2(x); }
#endif

DEVICE float as_float(uint x) { return __builtin_bit_cast(float, x); }
DEVICE uint as_uint(float x) { return __builtin_bit_cast(uint, x); }
DEVICE float minimum(float a, float b) { return __builtin_fminf(a, b); }
DEVICE float maximum(float a, float b) { return __builtin_fmaxf(a, b); }
DEVICE float absolute(float x) { return __builtin_fabsf(x); }

DEVICE uint hash(uint x) {
  x = (x ^ x >> 16) * 0x45d9f3bu;
  x = (x ^ x >> 16) * 0x45d9f3bu;
  return x ^ x >> 16;
}

// Advances `state`, and returns a number in (0, 1].
DEVICE float draw(uint &state) {
  state = hash(state + 0x9e3779b9u);
  return ((state >> 8) + 1) * 0x1p-24f;
}
