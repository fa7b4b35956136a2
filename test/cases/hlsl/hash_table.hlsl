// Looks a key up by linear probing in words 64 to 127, where 0 is free and 1 is deleted.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

static const uint MISSING = 0xffffffff;
static uint probes = 0;

uint mix(uint key) {
  key *= 0x9e3779b1;
  return key >> 26;
}

bool find(uint key, out uint slot) {
  slot = mix(key);
  do {
    uint held = Buf[64 + slot] % 24;
    probes++;
    if (held == 0)
      break;
    if (held != 1 && held == key)
      return true;
    slot = (slot + 1) & 63;
  } while (probes < 64);
  return false;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint slot;
  Buf[id.x] = find(Buf[id.x] % 24, slot) ? slot + 64 * probes : MISSING;
}
