"""A module to try things on. It has the slack that front ends leave, and needs no JAX."""

EXAMPLE = """HloModule kernel_smoother

add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}

weights {
  points = f32[256,3] parameter(0)
  rows = f32[256,256,3] broadcast(points), dimensions={0,2}
  columns = f32[256,256,3] broadcast(points), dimensions={1,2}
  gaps = f32[256,256,3] subtract(rows, columns)
  same_gaps = f32[256,256,3] subtract(rows, columns)
  squares = f32[256,256,3] multiply(gaps, same_gaps)
  zero = f32[] constant(0)
  distances = f32[256,256] reduce(squares, zero), dimensions={2}, to_apply=add
  negated = f32[256,256] negate(distances)
  ROOT near = f32[256,256] exponential(negated)
}

ENTRY main {
  points = f32[256,3] parameter(0)
  values = f32[256] parameter(1)
  zero = f32[] constant(0)
  one = f32[] constant(1)
  ones = f32[256] broadcast(one), dimensions={}
  scaled = f32[256] multiply(values, ones)
  spread = f32[256,256] broadcast(scaled), dimensions={1}
  near = f32[256,256] call(points), to_apply=weights
  weighted = f32[256,256] multiply(near, spread)
  sums = f32[256] reduce(weighted, zero), dimensions={1}, to_apply=add
  totals = f32[256] reduce(near, zero), dimensions={1}, to_apply=add
  unused = f32[256] negate(totals)
  ROOT smoothed = f32[256] divide(sums, totals)
}
"""
