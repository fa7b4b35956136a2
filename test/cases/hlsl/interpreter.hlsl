// Runs the program in words 64 to 127 on a stack machine, from a different offset in each lane.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint stack[4];
  uint top = 0, acc = Buf[id.x], pc = id.x;
  for (uint fuel = 0; fuel < 40; ++fuel) {
    uint word = Buf[64 + (pc++ & 63)];
    switch (word & 7) {
    case 0:
      if (top == 4) {
        Buf[id.x] = ~acc;
        return;
      }
      stack[top++] = acc;
      break;
    case 1:
      if (top == 0)
        continue;
      acc += stack[--top];
      break;
    case 2:
      acc *= 3; // Falls through.
    case 3:
      acc += word >> 3;
      break;
    case 4:
    case 5:
      if (acc & 1)
        pc += word >> 3;
      break;
    case 6:
      if (acc % 5 == 0)
        fuel = 40; // Falls through.
    default:
      acc ^= acc >> 3;
    }
    acc++;
  }
  Buf[id.x] = acc;
}
