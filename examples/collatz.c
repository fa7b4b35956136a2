// Replaces each number by its count of Collatz steps to 1, or by -1 past `limit` steps.
// The loop has two entries and two exits, so no structured language can express it as it is.
unsigned long get_global_id(unsigned dimension);

void collatz(int *numbers, int limit) {
  int *slot = numbers + get_global_id(0), n = *slot, steps = 0;
  if (n % 2 == 0) goto even;
odd:
  if (n == 1) { *slot = steps; return; }
  n = 3 * n + 1, steps++;
even:
  n /= 2;
  if (++steps > limit) { *slot = -1; return; }
  if (n % 2) goto odd;
  goto even;
}
