// OpenCL's built-in functions on the CPU, where each lane is a call on a thread of the caller's.
#include <math.h>
#include <pthread.h>
#include <stddef.h>
#include <stdint.h>

#define OVERLOAD __attribute__((overloadable))
typedef unsigned uint;
typedef float float4 __attribute__((ext_vector_type(4)));

static __thread size_t local_ids[3];
static size_t group_ids[3], local_sizes[3], global_sizes[3];
static pthread_barrier_t group_barrier;

void start_group(const size_t *ids, const size_t *local, const size_t *global) {
  for (int n = 0; n < 3; n++)
    group_ids[n] = ids[n], local_sizes[n] = local[n], global_sizes[n] = global[n];
  pthread_barrier_init(&group_barrier, NULL, local[0] * local[1] * local[2]);
}

void start_lane(size_t x, size_t y, size_t z) { local_ids[0] = x, local_ids[1] = y, local_ids[2] = z; }

#define PLAIN_AND_MANGLED(type, name, length, body) \
  type name(uint n) { body; }                       \
  type _Z##length##name##j(uint n) { body; }
PLAIN_AND_MANGLED(size_t, get_local_id, 12, return local_ids[n])
PLAIN_AND_MANGLED(size_t, get_group_id, 12, return group_ids[n])
PLAIN_AND_MANGLED(size_t, get_global_id, 13, return group_ids[n] * local_sizes[n] + local_ids[n])
PLAIN_AND_MANGLED(size_t, get_local_size, 14, return local_sizes[n])
PLAIN_AND_MANGLED(size_t, get_global_size, 15, return global_sizes[n])
PLAIN_AND_MANGLED(size_t, get_num_groups, 14, return (global_sizes[n] - 1) / local_sizes[n] + 1)
PLAIN_AND_MANGLED(void, barrier, 7, pthread_barrier_wait(&group_barrier))

#define ATOMIC(symbol, type, operation) \
  type symbol(type *p, type value) { return __atomic_fetch_##operation(p, value, __ATOMIC_SEQ_CST); }
ATOMIC(_Z10atomic_addPU8CLglobalVjj, uint, add)
ATOMIC(_Z9atomic_orPU8CLglobalVjj, uint, or)
ATOMIC(_Z10atomic_xorPU8CLglobalVjj, uint, xor)
ATOMIC(_Z10atomic_minPU8CLglobalVii, int, min)
ATOMIC(_Z10atomic_maxPU8CLglobalVii, int, max)
uint _Z10atomic_incPU7CLlocalVj(uint *p) { return __atomic_fetch_add(p, 1, __ATOMIC_SEQ_CST); }

OVERLOAD int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; }
OVERLOAD uint min(uint a, uint b) { return a < b ? a : b; }
OVERLOAD uint rotate(uint x, uint n) { return __builtin_rotateleft32(x, n); }
OVERLOAD uint popcount(uint x) { return __builtin_popcount(x); }
OVERLOAD uint clz(uint x) { return x ? __builtin_clz(x) : 32; }
OVERLOAD float mad(float a, float b, float c) { return a * b + c; }
OVERLOAD float rsqrt(float x) { return 1 / sqrtf(x); }
OVERLOAD float pow(float x, float y) { return powf(x, y); }
OVERLOAD float cos(float x) { return cosf(x); }
OVERLOAD float exp(float x) { return expf(x); }
OVERLOAD float4 fmax(float4 v, float low) {
  return (float4){fmaxf(v.x, low), fmaxf(v.y, low), fmaxf(v.z, low), fmaxf(v.w, low)};
}
