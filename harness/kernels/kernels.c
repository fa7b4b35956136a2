// Kernels in plain C. They are compiled for the host, at -O0 and at -O2.
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

size_t get_global_id(unsigned), get_local_id(unsigned), get_group_id(unsigned);
size_t get_global_size(unsigned), get_num_groups(unsigned);
__attribute__((convergent)) void barrier(unsigned);
#define WORKGROUP static __attribute__((address_space(3)))

// A cycle with two entries and two exits.
void collatz(uint32_t *numbers, uint32_t limit) {
  uint32_t *slot = numbers + get_global_id(0), n = *slot, steps = 0;
  if (!(n & 1)) goto even;
odd:
  if (n == 1) goto done;
  n = 3 * n + 1, steps++;
even:
  n >>= 1;
  if (++steps > limit) { *slot = -1; return; }
  if (n & 1) goto odd;
  goto even;
done:
  *slot = steps;
}

// A state machine over bytes, whose states are labels.
void parse_number(const char *text, int32_t *values, int width) {
  size_t i = get_global_id(0);
  const char *p = text + i * width, *end = p + width;
  int value = 0, sign = 1;
space:
  if (p == end) goto fail;
  if (*p == ' ') { p++; goto space; }
  if (*p == '-') { sign = -sign; p++; goto space; }
digit:
  if (*p < '0' || *p > '9') goto fail;
  value = value * 10 + *p++ - '0';
separator:
  if (p == end || *p == ' ') { values[i] = sign * value; return; }
  if (*p == '_') { p++; goto separator; }
  goto digit;
fail:
  values[i] = INT32_MIN;
}

// Duff's device: a switch into the middle of a loop.
void duff_checksum(const uint32_t *words, uint32_t *sums) {
  size_t i = get_global_id(0);
  const uint32_t *p = words + i;
  uint32_t count = words[i] % 13 + 1, rounds = (count + 3) / 4, sum = 0;
  switch (count % 4) {
    case 0: do { sum = sum * 31 + *p++;
    case 3:      sum = sum * 29 + *p++;
    case 2:      sum = sum * 23 + *p++;
    case 1:      sum = sum * 19 + *p++;
            } while (--rounds);
  }
  sums[i] = sum;
}

struct particle { float position[3], velocity[3]; uint8_t flags; uint16_t bounces; double age; };

static struct particle advance(struct particle p, float step) {
  for (int axis = 0; axis < 3; axis++) {
    p.position[axis] += p.velocity[axis] * step;
    if (fabsf(p.position[axis]) > 1) {
      p.velocity[axis] = -p.velocity[axis];
      p.flags |= 1 << axis;
      p.bounces++;
    }
  }
  p.age += step;
  return p;
}

// Padded structs, passed and returned by value.
void move_particles(struct particle *particles, float step, int step_count) {
  struct particle *p = particles + get_global_id(0);
  while (step_count--) *p = advance(*p, step);
}

struct __attribute__((packed)) record { uint8_t tag; uint32_t key; uint16_t length; };

// Unaligned fields, and neighbors that share a word.
void update_packed(struct record *records) {
  struct record *r = records + get_global_id(0);
  if (r->tag & 1) r->key = r->key << 7 ^ r->length;
  else r->length += r->key >> 20;
  r->tag = r->tag >> 1 | r->tag << 7;
}

void encode_base64(const uint8_t *input, char *output) {
  static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t i = get_global_id(0);
  uint32_t group = input[3 * i] << 16 | input[3 * i + 1] << 8 | input[3 * i + 2];
  for (int k = 0; k < 4; k++) output[4 * i + k] = digits[group >> (18 - 6 * k) & 63];
}

// A tree reduction in workgroup memory.
void sum_groups(const int32_t *values, int32_t *sums) {
  WORKGROUP int32_t partial[64];
  size_t lane = get_local_id(0);
  partial[lane] = values[get_global_id(0)] >> 8;
  for (size_t half = 32; half; half /= 2) {
    barrier(1);
    if (lane < half) partial[lane] += partial[lane + half];
  }
  if (!lane) sums[get_group_id(0)] = partial[0] + get_num_groups(0);
}

void count_bytes(const uint8_t *bytes, uint32_t *histogram, int32_t *maximum, uint32_t length) {
  for (size_t i = get_global_id(0); i < length; i += get_global_size(0)) {
    __atomic_fetch_add(histogram + bytes[i] % 16, 1, __ATOMIC_RELAXED);
    __atomic_fetch_max(maximum, (int8_t)bytes[i] - 200, __ATOMIC_SEQ_CST);
  }
}

// A local array with computed indices, memcpy and memmove.
void sort_rows(uint32_t *rows) {
  uint32_t row[12], *source = rows + 12 * get_global_id(0);
  memcpy(row, source, sizeof row);
  for (int i = 1; i < 12; i++) {
    uint32_t key = row[i];
    int j = i;
    while (j && row[j - 1] > key) j--;
    memmove(row + j + 1, row + j, (i - j) * sizeof key);
    row[j] = key;
  }
  memcpy(source, row, sizeof row);
}

// A bytecode interpreter, with a stack and fall-through.
void interpret(const uint8_t *program, uint32_t *values, int length) {
  uint32_t stack[8] = {values[get_global_id(0)]}, top = 0;
  for (int counter = 0; counter < length; counter++) {
    switch ((program[counter] + stack[top] % 2) % 7) {
      case 0: if (top == 7) continue; stack[top + 1] = stack[top] >> 3; top++; break;
      case 1: if (!top) break; top--; stack[top] += stack[top + 1]; break;
      case 2: stack[top] *= 2654435761u;  // Falls through.
      case 3: stack[top] ^= stack[top] >> 15; break;
      case 4: if (stack[top] & 4) counter += 2; break;
      case 5: if (stack[top] % 64 == 0) goto halt;  // Falls through.
      default: stack[top] -= counter;
    }
  }
halt:
  values[get_global_id(0)] = stack[top] + top;
}

// 64-bit multiplication and division.
void power_modulo(uint64_t *values, uint64_t exponent, uint32_t modulus) {
  uint64_t base = values[get_global_id(0)] % modulus, result = 1;
  for (; exponent; exponent >>= 1, base = base * base % modulus)
    if (exponent & 1) result = result * base % modulus;
  values[get_global_id(0)] = result << 32 | base;
}

// libm in double precision.
void price_options(const double *spots, double *prices, double strike, double volatility) {
  size_t i = get_global_id(0);
  double time = 0.25 + i / 64.0, spread = volatility * sqrt(time);
  double d = (log(spots[i] / strike) + (0.03 + pow(volatility, 2.0) / 2) * time) / spread;
  prices[i] = spots[i] * erfc(-d / sqrt(2)) / 2 -
              strike * exp(-0.03 * time) * erfc((spread - d) / sqrt(2)) / 2 + atan2(sin(d), 2);
}

// A two-dimensional grid that is no multiple of the workgroup size.
void mandelbrot(uint16_t *image, int width, float scale) {
  int column = get_global_id(0), row = get_global_id(1), count = 0;
  float x0 = column * scale - 2, y0 = row * scale - 1, x = 0, y = 0;
  for (; count < 50; count++) {
    float next = x * x - y * y + x0;
    y = 2 * x * y + y0, x = next;
    if (x * x + y * y > 4) break;
  }
  image[row * width + column] = count;
}

static const int32_t *find(const int32_t *first, const int32_t *last, int32_t key) {
  while (first < last) {
    const int32_t *middle = first + (last - first) / 2;
    if (*middle == key) return middle;
    if (*middle < key) first = middle + 1; else last = middle;
  }
  return NULL;
}

// Pointers that are null, subtracted, and chosen among buffers.
void search_tables(const int32_t *even, const int32_t *odd, int32_t *keys, int length) {
  int32_t *key = keys + get_global_id(0);
  const int32_t *table = *key & 1 ? odd : even, *match = find(table, table + length, *key);
  *key = match ? match - table : -1;
}

struct transform { int32_t matrix[2][2], offset[2]; uint8_t shift; };

// A struct as an argument of the kernel, and scalars narrower than a word.
void transform_points(int32_t *points, struct transform t, int8_t bias, _Bool negates) {
  int32_t *point = points + 2 * get_global_id(0), x = point[0], y = point[1];
  for (int row = 0; row < 2; row++) {
    int32_t value = ((t.matrix[row][0] * x + t.matrix[row][1] * y) >> t.shift) + t.offset[row];
    point[row] = (negates ? -value : value) + bias;
  }
}

struct counter { uint32_t step; unsigned __int128 total; };

// A struct whose layout on the host differs from a GPU's default.
void accumulate_wide(struct counter *counters, uint64_t factor) {
  struct counter *c = counters + get_global_id(0);
  c->total += (unsigned __int128)c->step * factor << 20;
}
