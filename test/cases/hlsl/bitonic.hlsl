// Sorts the 64 words of each group in shared memory.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

groupshared uint keys[64];

void order(inout uint low, inout uint high) {
  if (low > high) {
    uint held = low;
    low = high;
    high = held;
  }
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {
  keys[lane] = Buf[id.x];
  for (uint run = 2; run <= 64; run <<= 1) {
    for (uint gap = run >> 1; gap > 0; gap >>= 1) {
      GroupMemoryBarrierWithGroupSync();
      uint partner = lane ^ gap;
      if (partner < lane)
        continue;
      if ((lane & run) == 0)
        order(keys[lane], keys[partner]);
      else
        order(keys[partner], keys[lane]);
    }
  }
  GroupMemoryBarrierWithGroupSync();
  Buf[id.x] = keys[lane];
}
