// Kernels in OpenCL C. They are compiled for spir64, and for the host as the reference.

kernel void saxpy(global const float *x, global float *y, float a) {
  size_t i = get_global_id(0);
  y[i] = mad(a, x[i], y[i]);
}

kernel __attribute__((reqd_work_group_size(8, 8, 1)))
void multiply_tiles(global const float *a, global const float *b, global float *c, int n) {
  local float left[8][8], right[8][8];
  int x = get_local_id(0), y = get_local_id(1), column = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int tile = 0; tile < n; tile += 8) {
    left[y][x] = a[row * n + tile + x];
    right[y][x] = b[(tile + y) * n + column];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 8; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + column] = sum;
}

kernel void scan_groups(global uint *values) {
  local uint buffers[2][128];
  uint lane = get_local_id(0), side = 0;
  buffers[0][lane] = values[get_global_id(0)];
  for (uint distance = 1; distance < get_local_size(0); distance *= 2, side ^= 1) {
    barrier(CLK_LOCAL_MEM_FENCE);
    buffers[side ^ 1][lane] =
        buffers[side][lane] + (lane >= distance ? buffers[side][lane - distance] : 0);
  }
  values[get_global_id(0)] = buffers[side][lane];
}

// The barrier orders accesses to a buffer.
kernel void sort_bitonic(global int *values) {
  uint lane = get_local_id(0), size = get_local_size(0);
  global int *group = values + get_group_id(0) * size;
  for (uint run = 2; run <= size; run *= 2)
    for (uint distance = run / 2; distance; distance /= 2) {
      uint partner = lane ^ distance;
      if (partner > lane && (group[lane] > group[partner]) == !(lane & run)) {
        int saved = group[lane];
        group[lane] = group[partner], group[partner] = saved;
      }
      barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// Atomics on workgroup memory, and then on a buffer.
kernel void count_digits(global const uint *values, global uint *histogram) {
  local uint bins[10];
  uint lane = get_local_id(0);
  if (lane < 10) bins[lane] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint rest = values[get_global_id(0)]; rest; rest /= 10) atomic_inc(&bins[rest % 10]);
  barrier(CLK_LOCAL_MEM_FENCE);
  if (lane < 10) atomic_add(&histogram[lane], bins[lane]);
}

kernel void find_extremes(global const int *values, global int *range, global uint *masks) {
  int value = values[get_global_id(0)];
  atomic_min(&range[0], value);
  atomic_max(&range[1], value);
  atomic_or(&masks[value & 3], 1u << (value >> 2 & 31));
  atomic_xor(&masks[4], (uint)value);
}

constant int weights[3][3] = {{1, 2, 1}, {2, 4, 2}, {1, 2, 1}};

kernel void blur(global const uchar *input, global uchar *output) {
  int x = get_global_id(0), y = get_global_id(1), sum = 0;
  int width = get_global_size(0), height = get_global_size(1);
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      sum += weights[dy + 1][dx + 1] *
             input[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
  output[y * width + x] = sum >> 4;
}

// Vectors, swizzles, and math functions of both.
kernel void shade(global const float4 *normals, global float4 *colors, float gloss) {
  float4 n = normals[get_global_id(0)], squares = n * n;
  n *= rsqrt(squares.x + squares.y + squares.z + 1);
  float4 color = fmax(n.zyxw, 0.125f);
  color.w = pow(color.x, gloss) + cos(n.y) * exp(n.z);
  colors[get_global_id(0)] = color;
}

kernel void hash_rounds(global uint *state, uint round_count) {
  uint a = state[get_global_id(0)], b = ~a;
  for (uint round = 0; round < round_count + (a & 3); round++) {
    b = rotate(b + a, 13u) ^ popcount(a);
    if (b & 1) continue;
    a = min(a * 5, b) + clz(b);
    if (a % 16 == 0) break;
  }
  state[get_global_id(0)] = a ^ b;
}

typedef struct { int key; short left, right; } node;

// A traversal with a private stack, and a goto out of two loops.
kernel void sum_range(constant node *tree, global int *limits) {
  short stack[16], depth = 0, current = 0;
  int limit = limits[get_global_id(0)], sum = 0;
  for (;;) {
    for (; current >= 0; current = tree[current].left) {
      if (tree[current].key == limit) { sum = -sum; goto done; }
      stack[depth++] = current;
    }
    if (!depth) break;
    current = stack[--depth];
    if (tree[current].key > limit) break;
    sum += tree[current].key;
    current = tree[current].right;
  }
done:
  limits[get_global_id(0)] = sum;
}

// A three-dimensional grid.
kernel void diffuse(global const int *input, global int *output) {
  int index = 0, stride = 1, sum = 0;
  for (uint axis = 0; axis < 3; stride *= get_global_size(axis++))
    index += get_global_id(axis) * stride;
  stride = 1;
  for (uint axis = 0; axis < 3; stride *= get_global_size(axis++)) {
    if (get_global_id(axis) > 0) sum += input[index - stride];
    if (get_global_id(axis) + 1 < get_global_size(axis)) sum += input[index + stride];
  }
  output[index] = sum - 6 * input[index];
}
