// Replaces each of eight words by the sum of the words up to it.
[[vk::binding(0)]] RWStructuredBuffer<uint> Words;

groupshared uint sums[8];

[numthreads(8, 1, 1)]
void main(uint lane : SV_GroupIndex) {
  sums[lane] = Words[lane];
  for (uint gap = 1; gap < 8; gap *= 2) {
    GroupMemoryBarrierWithGroupSync();
    uint before = lane >= gap ? sums[lane - gap] : 0;
    GroupMemoryBarrierWithGroupSync();
    sums[lane] += before;
  }
  Words[lane] = sums[lane];
}
