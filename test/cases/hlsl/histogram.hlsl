// Counts the low and the high digits of a word separately, and hashes both counts.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint low[4] = {0, 0, 0, 0}, high[4] = {1, 2, 3, 4};
  for (uint rest = Buf[id.x]; rest != 0; rest >>= 3) {
    if (rest & 4)
      high[rest & 3]++;
    else
      low[rest & 3]++;
  }
  uint hash = 0;
  for (uint digit = 0; digit < 4; ++digit) {
    hash = hash << 5 | hash >> 27;
    hash += high[digit] > low[digit] ? high[digit] - low[digit] : 0;
    hash ^= low[digit];
  }
  Buf[id.x] = hash;
}
