// Divergent kernels that only evaluate a finished change. Never use them to choose between changes.
#include "kernel.h"

// Traversal: the longest prefix of each of `n` addresses in a binary trie of routes.
KERNEL(match_prefixes) {
  uint sum = 0;
  for (uint query = 0; query < n; query++) {
    uint address = hash(get_lane() * n + query), node = 0, route = 0;
    for (uint depth = 0; depth < 20; depth++, address <<= 1) {
      uint entry = in[3 * node + 2];
      if (entry == ~0u) { route = 0; break; }
      if (entry) route = entry;
      node = in[3 * node + (address >> 31)];
      if (!node) break;
    }
    sum = sum * 5 + route;
  }
  out[get_lane()] = sum;
}

// Traversal: whether each of `n` pairs of nodes has a common ancestor in a forest, and how far up.
KERNEL(find_common_ancestors) {
  uint connected = 0, distance = 0;
  for (uint query = 0; query < n; query++) {
    uint key = hash(get_lane() * n + query), a = key % 512, b = (key >> 16) % 512, steps = 0;
    for (;; steps++) {
      if (a == b) { connected++, distance += steps; break; }
      if (a < b) { uint other = a; a = b, b = other; }
      if (in[a] == a) break;
      a = in[a];
    }
  }
  out[get_lane()] = connected << 16 | distance;
}

// Sorting: the median of `n` keys in each lane, by quickselect.
KERNEL(select_median) {
  uint *keys = out + 64 + get_lane() * n;
  for (uint i = 0; i < n; i++) keys[i] = in[get_lane() * n + i];
  int low = 0, high = n - 1, rank = n / 2;
  while (low < high) {
    uint pivot = keys[rank];
    int i = low, j = high;
    do {
      while (keys[i] < pivot) i++;
      while (pivot < keys[j]) j--;
      if (i <= j) { uint key = keys[i]; keys[i++] = keys[j], keys[j--] = key; }
    } while (i <= j);
    if (j < rank) low = i;
    if (rank < i) high = j;
  }
  out[get_lane()] = keys[rank];
}

// Parsing: the sum of the LEB128 integers in `n` bytes, up to a truncated or overlong one.
KERNEL(decode_varints) {
  const uchar *bytes = (const uchar *)in + get_lane() * n;
  uint sum = 0, status = 0;
  for (uint offset = 0; offset < n && !status;) {
    uint value = 0;
    for (uint shift = 0;; shift += 7) {
      if (offset == n) { status = 1; break; }
      if (shift > 28) { status = 2; break; }
      uint byte = bytes[offset++];
      value |= (byte & 127) << shift;
      if (byte < 128) { sum += value & 1 ? ~(value >> 1) : value >> 1; break; }
    }
  }
  out[get_lane()] = sum * 4 + status;
}

// Parsing: the matches of a pattern with wildcards in a line of `n` characters.
KERNEL(count_matches) {
  const uchar *pattern = (const uchar *)in, *text = pattern + 8 + get_lane() * n;
  uint count = 0, first = ~0u;
  for (uint start = 0; start < n && text[start] != '\n'; start++) {
    uint i = 0;
    for (; pattern[i] && start + i < n; i++)
      if (pattern[i] != '?' && pattern[i] != text[start + i]) break;
    if (pattern[i]) continue;
    if (!count++) first = start;
    start += i - 1;
  }
  out[get_lane()] = count << 16 ^ first;
}

// Sampling: `n` points of a mixture of three lobes in the unit disk, by rejection.
KERNEL(sample_lobes) {
  uint state = hash(get_lane() ^ in[0]);
  float sum = 0;
  for (uint i = 0; i < n; i++) {
    float x, y;
    for (;;) {
      x = 2 * draw(state) - 1, y = 2 * draw(state) - 1;
      if (x * x + y * y > 1) continue;
      float density = 0;
      for (int lobe = 0; lobe < 3; lobe++) {
        float dx = x - 0.4f * (lobe - 1), dy = y - 0.3f * (lobe % 2);
        density += reciprocal(1 + 30 * (dx * dx + dy * dy));
      }
      if (1.4f * draw(state) < density) break;
    }
    sum += x * y;
  }
  out[get_lane()] = as_uint(sum);
}

// Monte Carlo: `n` price paths with stochastic volatility, for an option with two barriers.
KERNEL(price_barrier_option) {
  uint state = hash(get_lane() ^ in[0]);
  float payoff = 0;
  for (uint path = 0; path < n; path++) {
    float price = 1, variance = 0.04f;
    for (uint day = 1;; day++) {
      float first = draw(state) + draw(state) - 1, second = draw(state) + draw(state) - 1;
      price += price * square_root(variance) * 0.5f * first;
      variance = maximum(variance + 0.1f * (0.04f - variance) + 0.02f * second, 0.001f);
      if (price < 0.9f) break;
      if (price > 1.15f) { payoff += 0.05f; break; }
      if (day == 48) { payoff += maximum(price - 1, 0); break; }
    }
  }
  out[get_lane()] = as_uint(payoff);
}

// Monte Carlo: `n` epidemics by Gillespie's algorithm, each until it ends or reaches a time limit.
KERNEL(simulate_epidemics) {
  uint state = hash(get_lane() ^ in[0]), total = 0, unfinished = 0;
  for (uint run = 0; run < n; run++) {
    uint susceptible = 30, infected = 1;
    float time = 0;
    while (infected) {
      float infection = 0.04f * susceptible * infected, rate = infection + infected;
      time -= 0.693f * binary_log(draw(state)) * reciprocal(rate);
      if (time > 6) { unfinished++; break; }
      if (draw(state) * rate < infection) susceptible--, infected++;
      else infected--;
    }
    total += 30 - susceptible;
  }
  out[get_lane()] = unfinished << 16 | total;
}
