system:
  command: "{python} prices.py {cache_size} {batch} {digits} {currency}"
  profile: true
options: {cache_size: [256, 8], batch: [500, 100], digits: [2, 4], currency: [EUR, USD]}
objectives: {wall_time: minimize}
configurations:
  fast: {}
  slow: {cache_size: 8, batch: 100, digits: 4, currency: USD}
ask: why wall_time at slow versus fast
