super::snapshot_tests! { Cpp:
    switch_falls_through:
        "int f(int a) {\n  switch (a) {\n  case 1: a = 2;\n  default: a++; break;\n  case 3: return 0;\n  }\n  return a;\n}",
    goto_forward_and_backward: "int f(int a) {\nagain:\n  if (a) goto done;\n  a = 1;\n  goto again;\ndone:\n  return a;\n}",
    for_and_do: "void f() {\n  for (int i = 0; i < 3; ++i) { if (i) continue; break; }\n  do g(); while (h);\n}",
    range_for_and_bindings: "void f(Map m) {\n  for (auto& [k, v] : m) g(k, v);\n}",
    short_circuits: "int f(int a, int b) {\n  if (a || (b = 1) && g()) return b;\n  return a ? b : 0;\n}",
    references: "int f(int a) {\n  int& r = a;\n  r = 2;\n  return a;\n}",
    shadowing: "int f(int a) {\n  { int a = 1; g(a); }\n  if (int a = 2; a) g(a);\n  return a;\n}",
    lambdas: "int f(int a, int b) {\n  auto g = [a, &b](int c) mutable { a = b = c; };\n  return a + b;\n}",
    member_initializers: "C::C(int n) : n(n), m{n, 1} {\n  Lock l(m);\n  this->n += n;\n}",
    try_and_catch: "void f(int a) {\n  try { a = g(); throw a; }\n  catch (const E& e) { h(e); }\n  catch (...) { h(a); }\n}",
    conditional_compilation: "int f() {\n#ifdef A\n  int a = 1;\n#else\n  return 0;\n#endif\n  return a;\n}",
    incomplete_code: "int f(int a){ if (a) { foo(a.",
}
