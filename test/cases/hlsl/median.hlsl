// A median filter of width 5 over words 64 to 127, by insertion sort of a local array.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint window[5];
  uint size = 0;
  [unroll] for (int offset = -2; offset <= 2; ++offset) {
    int at = int(id.x) + offset;
    if (at < 0 || at >= 64)
      continue;
    uint value = Buf[64 + at];
    uint place = size++;
    for (; place > 0 && window[place - 1] > value; --place)
      window[place] = window[place - 1];
    window[place] = value;
  }
  Buf[id.x] = window[size / 2];
}
