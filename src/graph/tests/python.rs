super::snapshot_tests! { Python:
    branches_and_early_return: "def f(a):\n  if a < 0:\n    return\n  elif a:\n    a = 1\n  return a",
    loop_else_break_continue:
        "def f(xs):\n  r = 0\n  for x in xs:\n    if x: continue\n    r += x\n    if r: break\n  else:\n    r = 1\n  return r",
    while_else: "def f(n):\n  while n:\n    n -= 1\n  else:\n    g(n)\n  while True:\n    break",
    try_except_else: "def f():\n  try:\n    x = g()\n  except E as e:\n    x = e\n  else:\n    h(x)\n  return x",
    finally_on_every_exit_path:
        "def f(a):\n  while a:\n    try:\n      if a: break\n      return 1\n    finally:\n      a = 0\n  return a",
    with_and_assert: "def f(p):\n  with open(p) as h, lock:\n    assert h, 'why'",
    match_captures_and_guards:
        "def f(v):\n  match v:\n    case P(x=a) | [a, *_] if a: r = a\n    case K.B as b: r = b\n    case _: r = 0\n  return r",
    comprehension_has_its_own_scope: "def f(x):\n  ys = [x for x in x if x]\n  return x",
    walrus_escapes_a_comprehension: "def f(xs):\n  any((y := x) for x in xs)\n  return y",
    unpacking: "def f(a, b):\n  a, (b, *c) = b, a\n  return a, c",
    members_and_subscripts: "def f(self, k):\n  self.n = 0\n  k[0] = self.n\n  return k",
    closures: "def f(a, b):\n  def g():\n    nonlocal a\n    a = b = c\n  c = 1\n  return a, b",
    short_circuits: "def f(a, b):\n  if a and (b or g()):\n    return a or b\n  return f'{a}' if b else 0",
    incomplete_code: "def f(a):\n  if a:\n    foo(a.\n  return a\n\ndef g(): pass",
}
