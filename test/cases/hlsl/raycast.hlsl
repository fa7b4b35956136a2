// Steps a ray through the 8 by 8 map in words 64 to 127, and reports what it hits.
[[vk::binding(0)]] RWStructuredBuffer<uint> Buf;

struct Hit {
  bool found;
  uint cell;
  uint steps;
};

Hit cast(int x, int y, int dx, int dy) {
  Hit hit = {false, 0, 0};
  int wide = dx < 0 ? -dx : dx, tall = dy < 0 ? -dy : dy;
  int error = wide - tall;
  while (x >= 0 && x < 8 && y >= 0 && y < 8) {
    hit.cell = y * 8 + x;
    if (Buf[64 + hit.cell] % 7 == 0) {
      hit.found = true;
      return hit;
    }
    if (error > 0) {
      x += dx < 0 ? -1 : 1;
      error -= 2 * tall;
    } else {
      y += dy < 0 ? -1 : 1;
      error += 2 * wide;
    }
    hit.steps++;
  }
  return hit;
}

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  uint aim = Buf[id.x];
  Hit hit = cast(id.x % 8, id.x / 8, int(aim & 15) - 8, int(aim >> 4 & 15) - 8);
  Buf[id.x] = hit.found ? hit.cell + 100 * hit.steps : 9999;
}
