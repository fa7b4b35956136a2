// Gives each lane the number of lanes in its wave that have the same key, a key at a time.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint key = Buf[id.x] % 5 + 1, peers = 0;
  for (;;) {
    uint largest = WaveActiveMax(peers ? 0 : key);
    if (largest == 0)
      break;
    if (key == largest)
      peers = WaveActiveSum(1u);
  }
  Buf[id.x] = peers;
}
