// Counts the steps until a point of an 8 by 8 grid escapes.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

float2 square(float2 z) { return float2(z.x * z.x - z.y * z.y, 2 * z.x * z.y); }

uint escape_time(float2 c, uint limit) {
  float2 z = c;
  for (uint step = 0; step < limit; ++step) {
    if (dot(z, z) > 4)
      return step;
    z = square(z) + c;
  }
  return limit;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  float2 c = float2(id.x % 8, id.x / 8) * 0.375 - float2(2, 1.25);
  Buf[id.x] = escape_time(c, 4 + Buf[id.x] % 8);
}
