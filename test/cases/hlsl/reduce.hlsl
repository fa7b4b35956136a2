// Gives each lane the largest word of its group. The loop's body ends in a divergent if.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

groupshared uint best[64];

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {
  best[lane] = Buf[id.x];
  [loop] for (uint stride = 32; stride > 0; stride >>= 1) {
    GroupMemoryBarrierWithGroupSync();
    if (lane < stride && best[lane + stride] > best[lane])
      best[lane] = best[lane + stride];
  }
  GroupMemoryBarrierWithGroupSync();
  Buf[id.x] = best[0];
}
