// Divergent kernels on which the cost models were tuned. `inputs.py` describes each one's input.
#include "kernel.h"

// Traversal: the nearest circle that each ray hits, in a bounding volume hierarchy.
KERNEL(traverse_bvh) {
  uint state = get_lane() ^ in[0], stack[16], depth = 0, node = 0, nearest = ~0u;
  float x = draw(state), y = draw(state), dx = draw(state) - 0.5f, dy = draw(state) - 0.5f;
  float inverse_x = reciprocal(dx), inverse_y = reciprocal(dy), limit = 1e9f;
  for (;;) {
    const uint *box = in + 6 * node;
    float x0 = (as_float(box[0]) - x) * inverse_x, x1 = (as_float(box[2]) - x) * inverse_x;
    float y0 = (as_float(box[1]) - y) * inverse_y, y1 = (as_float(box[3]) - y) * inverse_y;
    float entry = maximum(minimum(x0, x1), minimum(y0, y1));
    float exit = minimum(maximum(x0, x1), maximum(y0, y1));
    if (entry <= exit && exit > 0 && entry < limit) {
      uint first = box[4], count = box[5];
      if (count == 0) {
        stack[depth++] = first + 1;
        node = first;
        continue;
      }
      for (uint i = 0; i < count; i++) {
        float cx = as_float(in[first + 2 * i]) - x, cy = as_float(in[first + 2 * i + 1]) - y;
        float a = dx * dx + dy * dy, b = cx * dx + cy * dy;
        float discriminant = b * b - a * (cx * cx + cy * cy - 1e-4f);
        if (discriminant > 0) {
          float t = (b - square_root(discriminant)) * reciprocal(a);
          if (t > 0 && t < limit) limit = t, nearest = first + 2 * i;
        }
      }
    }
    if (depth == 0) break;
    node = stack[--depth];
  }
  out[get_lane()] = nearest;
}

// Traversal: `n` lookups in a binary search tree.
KERNEL(search_tree) {
  uint sum = 0;
  for (uint query = 0; query < n; query++) {
    uint key = hash(get_lane() * n + query) % 1024, node = 1;
    while (node) {
      uint other = in[4 * node];
      if (key == other) {
        sum += in[4 * node + 3];
        break;
      }
      node = key < other ? in[4 * node + 1] : in[4 * node + 2];
    }
  }
  out[get_lane()] = sum;
}

// Traversal: the product of a sparse matrix in CSR format and a vector.
KERNEL(multiply_sparse) {
  for (uint row = get_lane(); row < n; row += 64) {
    float sum = 0;
    for (uint i = in[row]; i < in[row + 1]; i += 2) sum += as_float(in[i]) * as_float(in[in[i + 1]]);
    out[row] = as_uint(sum);
  }
}

// Hashing: `n` lookups in a table with linear probing.
KERNEL(probe_table) {
  uint sum = 0, misses = 0;
  for (uint query = 0; query < n; query++) {
    uint key = 1 + hash(get_lane() * n + query) % 1500, slot = hash(key) % 1024;
    bool is_found = false;
    for (uint probe = 0; probe < 1024; probe++) {
      uint other = in[2 * slot];
      if (other == key) {
        is_found = true;
        break;
      }
      if (other == 0) break;
      slot = (slot + 1) % 1024;
    }
    if (is_found) sum += in[2 * slot + 1];
    else misses++;
  }
  out[get_lane()] = sum ^ misses;
}

// Hashing: a multiplicative hash of strings of any length, a word at a time.
KERNEL(hash_strings) {
  for (uint index = get_lane(); index < n; index += 64) {
    uint start = in[2 * index], length = in[2 * index + 1], digest = length;
    for (uint i = 0; i < length / 4; i++) {
      uint word = in[start + i] * 0x9e3779b1u;
      digest ^= (word << 15 | word >> 17) * 0x85ebca77u;
      digest = (digest << 13 | digest >> 19) * 5 + 0x27d4eb2fu;
    }
    uint last = in[start + length / 4], tail = 0;
    switch (length % 4) {
    case 3: tail ^= last & 0xff0000; [[fallthrough]];
    case 2: tail ^= last & 0xff00; [[fallthrough]];
    case 1: tail ^= last & 0xff; digest ^= tail * 0x9e3779b1u;
    }
    out[index] = hash(digest);
  }
}

#ifdef __HIP__
// Sorting: a bitonic network on `n` keys in workgroup memory.
KERNEL(sort_bitonic) {
  SHARED uint keys[32];
  uint lane = get_lane();
  if (lane < n) keys[lane] = in[lane];
  barrier();
  for (uint size = 2; size <= n; size *= 2)
    for (uint stride = size / 2; stride; stride /= 2) {
      uint partner = lane ^ stride;
      if (lane < n && partner > lane) {
        uint a = keys[lane], b = keys[partner];
        if ((lane & size) == 0 ? a > b : a < b) keys[lane] = b, keys[partner] = a;
      }
      barrier();
    }
  if (lane < n) out[lane] = keys[lane];
}
#endif

// Sorting: an insertion sort of `n` keys in each lane.
KERNEL(sort_by_insertion) {
  uint *keys = out + get_lane() * n;
  for (uint i = 0; i < n; i++) {
    uint key = in[get_lane() * n + i], j = i;
    for (; j > 0 && keys[j - 1] > key; j--) keys[j] = keys[j - 1];
    keys[j] = key;
  }
}

// Sorting: the intersection of two sorted lists of `n` keys in each lane.
KERNEL(intersect_lists) {
  const uint *left = in + 2 * n * get_lane(), *right = left + n;
  uint i = 0, j = 0, count = 0, sum = 0;
  while (i < n && j < n) {
    uint a = left[i], b = right[j];
    if (a < b) i++;
    else if (b < a) j++;
    else count++, sum += a * count, i++, j++;
  }
  out[get_lane()] = sum;
}

// Parsing: the sum of the signed decimal fields in a line of `n` characters.
KERNEL(parse_numbers) {
  const uchar *text = (const uchar *)in + get_lane() * n;
  int sum = 0, value = 0, sign = 1, fields = 0;
  for (uint i = 0; i < n; i++) {
    uint character = text[i];
    if (character >= '0' && character <= '9') value = value * 10 + (character - '0');
    else if (character == '-') sign = -1;
    else if (character == ',') sum += sign * value, value = 0, sign = 1, fields++;
    else if (character == '\n') break;
    else if (character != ' ') { fields = -1; break; }
  }
  out[get_lane()] = sum * 64 + fields;
}

// Parsing: UTF-8 to code points.
KERNEL(decode_utf8) {
  const uchar *text = (const uchar *)in + get_lane() * n;
  uint count = 0;
  for (uint i = 0; i < n;) {
    uint point = text[i++], remaining;
    if (point < 0x80) remaining = 0;
    else if ((point & 0xe0) == 0xc0) remaining = 1, point &= 0x1f;
    else if ((point & 0xf0) == 0xe0) remaining = 2, point &= 0x0f;
    else if ((point & 0xf8) == 0xf0) remaining = 3, point &= 0x07;
    else remaining = 0, point = 0xfffd;
    for (; remaining && i < n; remaining--) {
      uint next = text[i];
      if ((next & 0xc0) != 0x80) { point = 0xfffd; break; }
      point = point << 6 | (next & 0x3f), i++;
    }
    out[get_lane() * n + count++] = point;
  }
}

// Sampling: `n` gamma variates by rejection, with normal variates from a sum of uniform ones.
KERNEL(sample_gamma) {
  uint state = hash(get_lane() ^ in[0]);
  float sum = 0, d = 1.0f + (get_lane() & 7) * 0.1f, c = reciprocal(square_root(9 * d));
  for (uint i = 0; i < n; i++)
    for (;;) {
      float x = (draw(state) + draw(state) + draw(state) - 1.5f) * 2, v = 1 + c * x;
      if (v <= 0) continue;
      v = v * v * v;
      float u = draw(state);
      if (u < 1 - 0.0331f * x * x * x * x ||
          0.693147f * binary_log(u) < 0.5f * x * x + d * (1 - v + 0.693147f * binary_log(v))) {
        sum += d * v;
        break;
      }
    }
  out[get_lane()] = as_uint(sum);
}

// Monte Carlo: `n` photons in a slab, each of which is absorbed, reflected or transmitted.
KERNEL(transport_photons) {
  uint state = hash(get_lane() ^ in[0]), reflected = 0, transmitted = 0;
  float absorbed = 0;
  for (uint photon = 0; photon < n; photon++) {
    float depth = 0, direction = 1, weight = 1;
    for (;;) {
      depth -= direction * 0.693147f * binary_log(draw(state));
      if (depth < 0) { reflected++; break; }
      if (depth > 6) { transmitted++; break; }
      float albedo = depth < 2 ? 0.95f : 0.8f;
      absorbed += weight * (1 - albedo), weight *= albedo;
      if (weight < 0.1f) {
        if (draw(state) > 0.25f) break;
        weight *= 4;
      }
      float t = 0.75f * reciprocal(0.5f + draw(state)), cosine = 1.25f - t * t;
      float sines = square_root(maximum((1 - cosine * cosine) * (1 - direction * direction), 0));
      direction = direction * cosine + sines * (2 * draw(state) - 1);
    }
  }
  out[get_lane()] = as_uint(absorbed) ^ reflected << 8 ^ transmitted;
}

// Monte Carlo: `n` particle histories, each with a geometric number of costly collisions.
KERNEL(tally_histories) {
  uint state = hash(get_lane() ^ in[0]), sum = 0;
  for (uint history = 0; history < n; history++) {
    uint energy = state = hash(state + 1);
    do {
      for (int term = 0; term < 10; term++) energy = hash(energy + term);
      sum += energy;
      state = hash(state + 1);
    } while (state % 8 != 0);
  }
  out[get_lane()] = sum;
}

// Iteration: the escape times of `n` points of the Mandelbrot set.
KERNEL(iterate_mandelbrot) {
  for (uint pixel = get_lane(); pixel < n; pixel += 64) {
    float cx = (pixel % 32) * 0.08f - 2, cy = (pixel / 32) * 0.15f, x = 0, y = 0;
    uint count = 0;
    while (count < 48 && x * x + y * y < 4) {
      float next = x * x - y * y + cx;
      y = 2 * x * y + cy, x = next, count++;
    }
    out[pixel] = count == 48 ? 0 : count * 5;
  }
}

// Traversal: `n` rays through a grid of 32 by 32 cells, to the first solid one.
KERNEL(traverse_grid) {
  uint state = get_lane() ^ in[0], sum = 0;
  for (uint ray = 0; ray < n; ray++) {
    float dx = draw(state) - 0.5f, dy = draw(state) - 0.5f;
    float delta_x = absolute(reciprocal(dx)), delta_y = absolute(reciprocal(dy));
    float next_x = 0.5f * delta_x, next_y = 0.5f * delta_y;
    int x = 16, y = 16, step_x = dx < 0 ? -1 : 1, step_y = dy < 0 ? -1 : 1;
    for (;;) {
      if (next_x < next_y) {
        x += step_x, next_x += delta_x;
        if (x < 0 || x >= 32) break;
      } else {
        y += step_y, next_y += delta_y;
        if (y < 0 || y >= 32) break;
      }
      if (in[32 * y + x] % 8 == 0) { sum += 32 * y + x; break; }
    }
  }
  out[get_lane()] = sum;
}

// Traversal: sphere tracing of `n` rays in a scene of spheres and a plane.
KERNEL(march_rays) {
  for (uint pixel = get_lane(); pixel < n; pixel += 64) {
    uint state = pixel ^ in[0], shade = 0;
    float dx = draw(state) - 0.5f, dy = draw(state) - 0.6f, t = 0;
    float dz = reciprocal(square_root(dx * dx + dy * dy + 1));
    dx *= dz, dy *= dz;
    for (uint step = 0; step < 64; step++) {
      float x = t * dx, y = t * dy, z = t * dz, distance = y + 1;
      for (int i = 0; i < 5; i++) {
        float a = x - (i - 2) * 0.9f, b = y - (i % 2) * 0.5f, c = z - 3 - i * 0.3f;
        distance = minimum(distance, square_root(a * a + b * b + c * c) - 0.5f);
      }
      if (distance < 0.01f) { shade = 255 - step; break; }
      t += distance;
      if (t > 12) break;
    }
    out[pixel] = shade;
  }
}

// Hashing: `n` lookups in a cuckoo table with three candidate slots.
KERNEL(probe_cuckoo) {
  uint sum = 0;
  for (uint query = 0; query < n; query++) {
    uint key = 1 + hash(get_lane() * n + query) % 900, value = 0;
    for (uint way = 0; way < 3; way++) {
      uint slot = hash(key + way * 7919) % 1024;
      if (in[2 * slot] == key) { value = in[2 * slot + 1]; break; }
      if (in[2 * slot] == 0) break;
    }
    sum = value ? sum * 31 + value : sum + 1;
  }
  out[get_lane()] = sum;
}

// Sorting: the 15 smallest of `n` keys in each lane, in a binary heap.
KERNEL(select_smallest) {
  uint *heap = out + get_lane() * 16;
  for (uint i = 0; i < 15; i++) heap[i] = ~0u;
  for (uint i = 0; i < n; i++) {
    uint key = in[get_lane() * n + i], parent = 0;
    if (key >= heap[0]) continue;
    for (uint child; (child = 2 * parent + 1) < 15; parent = child) {
      if (child + 1 < 15 && heap[child + 1] > heap[child]) child++;
      if (heap[child] <= key) break;
      heap[parent] = heap[child];
    }
    heap[parent] = key;
  }
}

// Parsing: the token count and the nesting depth of `n` characters of JSON.
KERNEL(scan_json) {
  const uchar *text = (const uchar *)in + get_lane() * n;
  uint tokens = 0, depth = 0, max_depth = 0;
  enum { VALUE, STRING, ESCAPE, NUMBER } state = VALUE;
  for (uint i = 0; i < n; i++) {
    uint character = text[i];
    if (state == ESCAPE) state = STRING;
    else if (state == STRING) {
      if (character == '\\') state = ESCAPE;
      else if (character == '"') state = VALUE;
    } else if (character >= '0' && character <= '9') {
      if (state != NUMBER) tokens++;
      state = NUMBER;
    } else {
      state = VALUE;
      switch (character) {
      case '"': state = STRING, tokens++; break;
      case '[': case '{': if (++depth > max_depth) max_depth = depth; break;
      case ']': case '}': depth--; break;
      case ',': case ':': tokens++; break;
      }
    }
  }
  out[get_lane()] = tokens << 16 | max_depth << 8 | depth;
}

// Sampling: `n` draws from a piecewise linear distribution, by a binary search of 256 sorted keys.
KERNEL(sample_distribution) {
  uint state = hash(get_lane() ^ in[0]);
  float sum = 0;
  for (uint i = 0; i < n; i++) {
    uint target = (state = hash(state + 1)) % 512, low = 0, high = 256;
    while (low < high) {
      uint middle = (low + high) / 2;
      if (in[middle] <= target) low = middle + 1;
      else high = middle;
    }
    if (low == 0) continue;
    if (low == 256) sum += 256;
    else sum += low + (target - in[low - 1]) * reciprocal(in[low] - in[low - 1]);
  }
  out[get_lane()] = as_uint(sum);
}

// Monte Carlo: `n` walks on spheres, for Laplace's equation in a square with a circular hole.
KERNEL(walk_on_spheres) {
  uint state = hash(get_lane() ^ in[0]);
  float sum = 0;
  for (uint walk = 0; walk < n; walk++) {
    float x = 0.6f, y = (get_lane() % 32) * 0.04f - 0.6f;
    for (;;) {
      float to_wall = 1 - maximum(absolute(x), absolute(y));
      float to_hole = square_root(x * x + y * y) - 0.3f, radius = minimum(to_wall, to_hole);
      if (radius < 0.005f) {
        if (to_hole < to_wall) sum += 1;
        else if (x > 0) sum += 0.5f * y;
        break;
      }
      float a = draw(state) - 0.5f, b = draw(state) - 0.5f;
      float scale = radius * reciprocal(square_root(a * a + b * b + 1e-12f));
      x += a * scale, y += b * scale;
    }
  }
  out[get_lane()] = as_uint(sum);
}

// Hashing: `n` insertions into each lane's set of 32 slots, with quadratic probing.
KERNEL(insert_keys) {
  uint *table = out + 64 + get_lane() * 32, duplicates = 0, failures = 0;
  for (uint i = 0; i < n; i++) {
    uint key = 1 + in[get_lane() * n + i] % 60, slot = hash(key), probe = 0;
    for (; probe < 6; slot += ++probe) {
      uint occupant = table[slot % 32];
      if (occupant == key) { duplicates++; break; }
      if (!occupant) { table[slot % 32] = key; break; }
    }
    if (probe == 6) failures++;
  }
  out[get_lane()] = duplicates << 16 | failures;
}
