// The CRC-32 of a lane's word, four bits at a time from a constant table.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

static const uint TABLE[16] = {
    0x00000000, 0x1db71064, 0x3b6e20c8, 0x26d930ac, 0x76dc4190, 0x6b6b51f4, 0x4db26158, 0x5005713c,
    0xedb88320, 0xf00f9344, 0xd6d6a3e8, 0xcb61b38c, 0x9b64c2b0, 0x86d3d2d4, 0xa00ae278, 0xbdbdf21c};

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint crc = ~Buf[id.x];
  for (uint nibble = 0; nibble < 8; ++nibble)
    crc = TABLE[crc & 15] ^ crc >> 4;
  Buf[id.x] = ~crc;
}
