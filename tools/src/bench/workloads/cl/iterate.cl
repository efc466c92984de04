// No compiler shortens this.
kernel void iterate(global uint *values, int rounds) {
    uint x = get_global_id(0);
    for (int round = 0; round < rounds; round++) x = (x ^ x >> 15) * 2654435761u + round;
    values[get_global_id(0)] = x;
}
