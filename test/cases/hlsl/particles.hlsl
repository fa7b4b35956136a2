// Moves 16 particles of 8 words each for a few steps, and bounces them off the walls of a box.
struct Particle {
  int position[3];
  int velocity[3];
  uint bounces;
  float heat;
};

[[vk::binding(0)]] RWStructuredBuffer<Particle> Particles;

[numthreads(16, 1, 1)]
void main(uint3 id : SV_DispatchThreadID) {
  Particle p = Particles[id.x];
  uint steps = p.bounces % 5;
  p.bounces = 0;
  [loop] for (uint axis = 0; axis < 3; ++axis) {
    p.position[axis] %= 50;
    p.velocity[axis] = p.velocity[axis] % 64 / 2;
    for (uint step = 0; step < steps; ++step) {
      p.position[axis] += p.velocity[axis];
      if (p.position[axis] < -50 || p.position[axis] > 50) {
        p.velocity[axis] = -p.velocity[axis];
        p.bounces++;
      }
    }
  }
  p.heat = p.velocity[steps % 3] * 0.5;
  Particles[id.x] = p;
}
