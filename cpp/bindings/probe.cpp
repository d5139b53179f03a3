// Says which instruction set this CPU has. It is compiled for the oldest, and is the only native
// code that runs before one is chosen. CMake runs it too, as a program, to find the host's.

#ifndef LINEAL_PROBE_PROGRAM
#include <Python.h>
#endif

namespace {

/// The x86-64 level, with 2 counted as 1. It is 1 on any other architecture.
int cpu_level() {
#ifdef __x86_64__
  const bool v3 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                  __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd");
  if (v3) return v4 ? 4 : 3;
#endif
  return 1;
}

}  // namespace

#ifdef LINEAL_PROBE_PROGRAM
int main() { return cpu_level(); }
#else
PyMODINIT_FUNC PyInit__probe() {  // NOLINT(bugprone-reserved-identifier): Python sets the name.
  static PyModuleDef definition{
      PyModuleDef_HEAD_INIT, "_probe", nullptr, -1, nullptr, nullptr, nullptr, nullptr, nullptr};
  PyObject* module = PyModule_Create(&definition);
  if (module != nullptr && PyModule_AddIntConstant(module, "level", cpu_level()) != 0)
    Py_CLEAR(module);
  return module;
}
#endif
