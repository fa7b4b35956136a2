// Squares the 8 by 8 matrix in words 64 to 127, in tiles of shared memory.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

groupshared uint left[8][4];
groupshared uint right[4][8];

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint lane : SV_GroupIndex) {
  uint row = lane / 8, column = lane % 8, sum = 0;
  [loop] for (uint tile = 0; tile < 8; tile += 4) {
    if (column < 4)
      left[row][column] = Buf[64 + row * 8 + tile + column];
    if (row < 4)
      right[row][column] = Buf[64 + (tile + row) * 8 + column];
    GroupMemoryBarrierWithGroupSync();
    for (uint k = 0; k < 4; ++k)
      sum += left[row][k] * right[k][column];
    GroupMemoryBarrierWithGroupSync();
  }
  Buf[id.x] = sum;
}
