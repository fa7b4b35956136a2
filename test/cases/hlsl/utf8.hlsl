// Counts the characters in a lane's four bytes of UTF-8, or gives 100 plus the offset of an invalid byte.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

uint trailing(uint lead) {
  switch (lead >> 4) {
  case 8: case 9: case 10: case 11:
    return 9;
  case 12: case 13:
    return 1;
  case 14:
    return 2;
  case 15:
    return 3;
  default:
    return 0;
  }
}

uint characters(uint text) {
  uint count = 0;
  for (uint at = 0; at < 4; ++count) {
    uint more = trailing(text >> 8 * at & 255);
    if (at + more >= 4)
      return 100 + at;
    for (++at; more > 0; --more, ++at)
      if ((text >> 8 * at & 0xc0) != 0x80)
        return 100 + at;
  }
  return count;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  Buf[id.x] = characters(Buf[id.x]);
}
